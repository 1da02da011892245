"""Turnkeep's messages to OpenAI's.

Without hints the result is the plainest valid spelling. A message's hints are `content` (`list`,
`null` or `missing`), `empty` (its null and empty fields), `verbatim` (its role and name go out even
if OpenAI would refuse them) and `in_place` (it is neither merged nor moved). A part's are `empty`
and `type`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from turnkeep.formats._shared import ROLES, Json, load_json, media_to_uri, read_fields, to_base64
from turnkeep.v1.message_pb2 import Media, Message, Part

FORMAT = "openai"
AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}
_NOT_IN_NAMES = re.compile(r"[\s<|\\/>]")
_LONGEST_NAME = 64


def is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


def says_something(key: str, value: object) -> bool:
    """Whether a field is worth sending. Some providers demand their reasoning back, even if empty."""
    return key == "content" or not is_empty(value) or (value == "" and is_reasoning_field(key))


def is_reasoning_field(key: str) -> bool:
    return key.startswith(("reasoning", "thinking"))


def legal_name(name: str) -> str:
    return _NOT_IN_NAMES.sub("_", name)[:_LONGEST_NAME]


def write(messages: Iterable[Message], *, keep_places: bool = True) -> list[Json]:
    # A block is a message and the results of its calls.
    blocks: list[list[Json]] = []
    block_of_call: dict[str, list[Json]] = {}
    for message in messages:
        hints = read_fields(message.format_hints, FORMAT)
        movable = not (keep_places and hints.get("in_place"))
        for piece in _pieces(message, hints):
            if movable and piece["role"] == "tool" and piece["tool_call_id"] in block_of_call:
                block_of_call[piece["tool_call_id"]].append(piece)
                continue
            if movable and piece.get("tool_calls") and blocks and blocks[-1][-1].get("tool_calls"):
                _merge(blocks[-1][-1], piece)
            else:
                blocks.append([piece])
            block_of_call.update((call["id"], blocks[-1]) for call in piece.get("tool_calls") or ())
    return [piece for block in blocks for piece in block]


def write_request(messages: Iterable[Message]) -> list[Json]:
    """As `write`, but what a provider accepts comes before what was first written."""
    return [sendable(message) for message in write(messages, keep_places=False)]


def sendable(message: Json) -> Json:
    """Without what answers carry and requests may not."""
    kept = {key: value for key, value in message.items() if says_something(key, value)}
    for key in ("annotations", "channel"):
        kept.pop(key, None)
    if isinstance(audio := kept.get("audio"), dict) and "id" in audio:
        kept["audio"] = {"id": audio["id"]}
    if kept.get("content") == [] or (
        kept.get("content") is None and not kept.keys() & {"tool_calls", "function_call", "audio"}
    ):
        kept["content"] = ""
    return kept


def _merge(first: Json, second: Json) -> None:
    first["tool_calls"] += second["tool_calls"]
    if first.get("content") and second.get("content"):
        first["content"] = _as_list(first["content"]) + _as_list(second["content"])
    elif second.get("content"):
        first["content"] = second["content"]


def _as_list(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _pieces(message: Message, hints: Json) -> Iterator[Json]:
    runs = groupby(message.parts, lambda part: part.HasField("tool_result"))
    for are_results, parts in runs if message.parts else [(False, iter(()))]:
        if are_results:
            yield from (_result(message, part, hints) for part in parts)
        elif piece := _spoken(message, list(parts), hints):
            yield piece


def _result(message: Message, part: Part, hints: Json) -> Json:
    piece: Json = {"role": "tool", "tool_call_id": part.tool_result.call_id}
    piece |= _content(_content_parts(part.tool_result.parts, "tool"), hints, otherwise="")
    if message.author_name and hints.get("verbatim"):
        piece["name"] = message.author_name
    return _with_extras(piece, message)


def _spoken(message: Message, parts: list[Part], hints: Json) -> Json | None:
    calls = [write_call(part) for part in parts if part.HasField("tool_call")]
    role = message.role if message.role in ROLES or hints.get("verbatim") else "user"
    role = "assistant" if calls else role
    content = _content_parts(parts, role)
    refusal = "".join(part.refusal for part in parts if not _type_hint(part)) if role == "assistant" else ""
    if role == "tool" or not (
        content or calls or refusal or hints.get("content") in ("list", "null", "missing")
    ):
        return None
    piece: Json = {"role": role} | _content(content, hints, otherwise=None if calls else "")
    if message.author_name:
        piece["name"] = message.author_name if hints.get("verbatim") else legal_name(message.author_name)
    if refusal:
        piece["refusal"] = refusal
    if calls:
        piece["tool_calls"] = calls
    return _with_extras(piece, message)


def _content(parts: list[Json], hints: Json, otherwise: str | None) -> Json:
    spelling = hints.get("content")
    if spelling == "list":
        return {"content": parts}
    if len(parts) == 1 and parts[0].keys() == {"type", "text"} and isinstance(parts[0]["text"], str):
        return {"content": parts[0]["text"]}
    if parts:
        return {"content": parts}
    return {} if spelling == "missing" else {"content": None if spelling == "null" else otherwise}


def _content_parts(parts: Sequence[Part], role: str) -> list[Json]:
    return [written for part in parts if (written := write_part(part, role))]


def _type_hint(part: Part) -> object:
    return read_fields(part.format_hints, FORMAT).get("type")


def is_custom_call(part: Part) -> bool:
    return _type_hint(part) == "custom"


def write_part(part: Part, role: str) -> Json | None:
    written: Json | None = None
    match part.WhichOneof("content"):
        case "text":
            written = {"type": "text", "text": part.text}
        case "refusal" if _type_hint(part):
            written = {"type": "refusal", "refusal": part.refusal}
        case "media":
            written = _media(part.media, _type_hint(part) or media_spelling(part.media, role))
        case "opaque" if part.opaque.format == FORMAT:
            value = load_json(part.opaque.json)
            return value if isinstance(value, dict) and isinstance(value.get("type"), str) else None
    return written and _with_extras(written, part)


def media_spelling(media: Media, role: str) -> str | None:
    """The type of content part that can hold it, if any."""
    if role != "user":
        return None
    if media.media_type.startswith("image/") or (media.HasField("uri") and not media.media_type):
        return "image_url"
    if media.HasField("uri"):
        return None
    if media.media_type in AUDIO_FORMATS:
        return "input_audio"
    return None if media.media_type.startswith(("audio/", "video/")) else "file"


def _media(media: Media, kind: object) -> Json | None:
    if kind == "image_url":
        return {"type": kind, kind: {"url": media_to_uri(media)}}
    if kind == "input_audio" and media.media_type in AUDIO_FORMATS:
        return {
            "type": kind,
            kind: {"data": to_base64(media.data), "format": AUDIO_FORMATS[media.media_type]},
        }
    if kind == "file":
        name = {"filename": media.name} if media.name else {}
        return {"type": kind, kind: {"file_data": media_to_uri(media), **name}}
    return None


def write_call(part: Part) -> Json:
    call, spelling = part.tool_call, _type_hint(part)
    kind, arguments = ("custom", "input") if spelling == "custom" else ("function", "arguments")
    written: Json = {"id": call.id, "type": kind, kind: {"name": call.name, arguments: call.arguments}}
    if spelling == "missing":
        del written["type"]
    return _with_extras(written, part)


def _with_extras(written: Json, source: Message | Part) -> Json:
    """Adds provider fields and empty fields, which can neither replace nor pose as what has a slot."""
    for key, value in read_fields(source.provider_fields, FORMAT).items():
        if isinstance(value, dict) and isinstance(written.get(key), dict):
            written[key] = value | written[key]
        elif isinstance(source, Part) or key not in ("content", "tool_calls", "name"):
            written.setdefault(key, value)
    empty = read_fields(source.format_hints, FORMAT).get("empty")
    for key, value in empty.items() if isinstance(empty, dict) else ():
        if is_empty(value) and (isinstance(source, Part) or key != "content"):
            written.setdefault(key, value)
    return written
