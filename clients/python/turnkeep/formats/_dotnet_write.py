"""Turnkeep's messages to .NET's.

A message's hints are `offset`, its time's minutes east of UTC, and `role`, if that had capitals. A part's
are `arguments` (`null`) and `result` (`json` or `contents`).
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta, timezone

from turnkeep.formats._dotnet_spelling import expand
from turnkeep.formats._shared import Json, load_json, media_to_uri
from turnkeep.formats._slots import UNKNOWN_MEDIA_TYPE, Slots, present
from turnkeep.v1.message_pb2 import Message, Part

SLOTS = Slots("dotnet", spelling=["InformationalOnly"])
REFUSAL_CODE = "Refusal"
MAX_OFFSET_MINUTES = 14 * 60


def write(messages: Iterable[Message]) -> list[Json]:
    written = []
    for message in SLOTS.reshape(messages):
        contents = _contents(message.parts)
        if message.parts and not contents:
            continue
        fields = {"Role": _role(message), "Contents": contents}
        fields |= present(AuthorName=message.author_name, CreatedAt=_time(message), MessageId=message.id)
        # Carried fields are anyone's text, and may be nested deeper than Python can follow.
        try:
            written.append(expand(SLOTS.restore(fields, message)))
        except RecursionError:
            written.append(SLOTS.restore(fields, message))
    return written


def _role(message: Message) -> str:
    spelled = SLOTS.hint(message, "role")
    return spelled if isinstance(spelled, str) and spelled.lower() == message.role else message.role


def _time(message: Message) -> str | None:
    if not message.HasField("create_time"):
        return None
    time = message.create_time.ToDatetime(timezone(timedelta())).replace(microsecond=0)
    minutes = SLOTS.hint(message, "offset")
    if type(minutes) is int and abs(minutes) <= MAX_OFFSET_MINUTES:
        with suppress(OverflowError):
            time = time.astimezone(timezone(timedelta(minutes=minutes)))
    fraction = f".{message.create_time.nanos // 100:07}".rstrip("0").rstrip(".")
    text = time.isoformat()
    return text[:-6] + fraction + text[-6:]


def _contents(parts: Iterable[Part]) -> list[Json]:
    return [content for part in parts if (content := _content(part)) is not None]


def _content(part: Part) -> Json | None:
    written: Json
    match part.WhichOneof("content"):
        case "text":
            written = {"$type": "text", "Text": part.text}
        case "refusal":
            written = {"$type": "error", "Message": part.refusal, "ErrorCode": REFUSAL_CODE}
        case "reasoning":
            written = {"$type": "reasoning", "Text": part.reasoning.text}
            written |= present(ProtectedData=part.reasoning.protected_data)
        case "media" if part.media.HasField("data") or part.media.uri.startswith("data:"):
            written = {"$type": "data", "Uri": media_to_uri(part.media)} | present(Name=part.media.name)
        case "media":
            media_type = part.media.media_type or UNKNOWN_MEDIA_TYPE
            written = {"$type": "uri", "Uri": part.media.uri, "MediaType": media_type}
        case "tool_call":
            call = part.tool_call
            arguments = load_json(call.arguments)
            if not isinstance(arguments, dict) or (not arguments and SLOTS.hint(part, "arguments")):
                arguments = None
            written = {"$type": "functionCall", "Name": call.name, "Arguments": arguments, "CallId": call.id}
            return {"InformationalOnly": False} | SLOTS.restore(written, part)
        case "tool_result":
            written = {"$type": "functionResult", "Result": _result(part), "CallId": part.tool_result.call_id}
        case _:
            return SLOTS.unwrap(part)
    return SLOTS.restore(written, part)


def _result(part: Part) -> object:
    parts, spelling = part.tool_result.parts, SLOTS.hint(part, "result")
    if spelling == "contents" or any(each.HasField("media") for each in parts):
        return expand(_contents(parts), "Contents")
    texts = [each.text for each in parts if each.HasField("text")]
    value = load_json(texts[0]) if spelling == "json" and len(texts) == 1 else None
    return value if value is not None or not texts else "\n".join(texts)
