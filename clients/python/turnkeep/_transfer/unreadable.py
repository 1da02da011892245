"""Finds what an import keeps, but the gateway could not put before a model."""

from collections.abc import Iterable, Iterator

from turnkeep.formats._openai_write import FORMAT, write_part
from turnkeep.formats._shared import ROLES, load_json, read_fields
from turnkeep.v1.message_pb2 import Message, Part

# Bookkeeping, which no model was given in the first place.
_NOT_CONTENT = ("usage", "function_approval_request", "function_approval_response")
_OPENAI_PARTS = ("file", "image_url", "input_audio")
_LONGEST_NAME = 40


def find_unreadable(messages: Iterable[Message]) -> Iterator[str]:
    """Yields the kind of each such thing, in a few words."""
    waiting: list[str] = []
    for message in messages:
        # `function` is how OpenAI's tool results were once spelled.
        if message.role not in (*ROLES, "function"):
            yield f"role {message.role[:_LONGEST_NAME]!r}"
        if not message.parts and (keys := _stray_keys(message)):
            yield f"message with {keys[0][:_LONGEST_NAME]!r} in place of content"
        if message.role == "tool" and any(part.text for part in message.parts):
            yield "tool message that names no call"
        yield from _in_parts(message.parts, message.role if message.role in ROLES else "user")
        for part in message.parts:
            if part.HasField("tool_call"):
                waiting.append(part.tool_call.id)
            elif part.HasField("tool_result") and part.tool_result.call_id in waiting:
                waiting.remove(part.tool_result.call_id)
            elif part.HasField("tool_result"):
                yield "tool result without its call"
    yield from ("tool call without a result" for _ in waiting)


def _stray_keys(message: Message) -> list[str]:
    fields = read_fields(message.provider_fields, FORMAT)
    return [] if fields.keys() & {"function_call", "audio"} else list(fields)


def _in_parts(parts: Iterable[Part], role: str) -> Iterator[str]:
    for part in parts:
        match part.WhichOneof("content"):
            case "tool_result":
                yield from _in_parts(part.tool_result.parts, "tool")
            case "media" if write_part(part, role) is None:
                yield f"{part.media.media_type[:_LONGEST_NAME] or 'media'} from the {role}"
            case "opaque":
                value = load_json(part.opaque.json)
                kind = value.get("$type", value.get("type")) if isinstance(value, dict) else None
                valid = part.opaque.format == FORMAT and kind in _OPENAI_PARTS and kind in value
                if not valid and kind not in _NOT_CONTENT:
                    yield f"content of type {str(kind)[:_LONGEST_NAME]!r}" if kind else "untyped content"
