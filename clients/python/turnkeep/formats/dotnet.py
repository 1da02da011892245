"""The JSON of Microsoft.Extensions.AI's `List<ChatMessage>`. The format's name is `dotnet`."""

from collections.abc import Iterable
from typing import Any

from turnkeep.formats import _dotnet_read, _dotnet_write
from turnkeep.formats._openai_read import as_list
from turnkeep.v1.message_pb2 import Message

__all__ = ["from_turnkeep", "to_turnkeep"]


def to_turnkeep(messages: Iterable[object]) -> list[Message]:
    """Converts parsed JSON, one message for each, in PascalCase or camelCase and with or without nulls.

    Raises:
        InvalidInputError: Names the index and the field of a message that is malformed.
    """
    return [_dotnet_read.read_message(each, f"messages[{i}]") for i, each in enumerate(as_list(messages))]


def from_turnkeep(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """Converts messages to what `JsonSerializer` writes with default options: PascalCase, with nulls.

    Keep the keys in order, since .NET needs `$type` first. Other formats' adjacent calls merge into one
    message, and what .NET cannot express is left out.
    """
    return _dotnet_write.write(messages)
