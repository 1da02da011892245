"""OpenAI's Chat Completions `messages`. The format's name is `openai`."""

from collections.abc import Iterable
from typing import Any

from turnkeep.formats import _openai_read, _openai_write
from turnkeep.v1.message_pb2 import Message

__all__ = ["from_turnkeep", "to_turnkeep"]


def to_turnkeep(messages: Iterable[object]) -> list[Message]:
    """Converts dicts or the SDK's message objects, one message for each.

    `from_turnkeep` gives a dict back exactly. An SDK object comes back as a dict without its null
    and empty fields, which some providers refuse in a request. Empty reasoning text stays, since
    others demand it back.

    Raises:
        InvalidInputError: Names the index and the field of a message that is malformed.
    """
    return _openai_read.read(messages)


def from_turnkeep(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """Converts messages, whichever format wrote them.

    Those of other formats are reshaped into what Chat Completions accepts: adjacent calls merge,
    each result follows its call as a message of its own, and what it cannot express is left out.
    """
    return _openai_write.write(messages)
