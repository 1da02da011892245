"""A token estimate that needs no tokenizer and errs on the high side."""

import string
from collections.abc import Iterator, Sequence

from turnkeep.v1.message_pb2 import Message, Part

_MESSAGE_TOKENS = 4
_MEDIA_TOKENS = 2000
_ASCII = bytes(range(128))
_COSTLY = (string.digits + string.punctuation).encode()


def estimate_tokens(message: Message) -> int:
    pieces = [message.author_name, *message.provider_fields.values(), *_pieces(message.parts)]
    data = "".join(filter(None, pieces)).encode()
    other = len(data.translate(None, _ASCII))
    costly = len(data) - len(data.translate(None, _COSTLY))
    sixths = 2 * (len(data) - other) + 4 * other + 3 * costly
    return _MESSAGE_TOKENS + -(-sixths // 6) + _MEDIA_TOKENS * pieces.count(None)


def _pieces(parts: Sequence[Part]) -> Iterator[str | None]:
    """The text that a model would read, and None for each media part."""
    for part in parts:
        yield from part.provider_fields.values()
        match part.WhichOneof("content"):
            case "text":
                yield part.text
            case "refusal":
                yield part.refusal
            case "tool_call":
                yield from (part.tool_call.id, part.tool_call.name, part.tool_call.arguments)
            case "tool_result":
                yield part.tool_result.call_id
                yield from _pieces(part.tool_result.parts)
            case "reasoning":
                yield from (part.reasoning.text, part.reasoning.protected_data)
            case "opaque":
                yield part.opaque.json
            case _:
                yield None
