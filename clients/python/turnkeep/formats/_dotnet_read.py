""".NET's messages to Turnkeep's. `_dotnet_write` describes the hints."""

import re
from datetime import datetime, timedelta

from google.protobuf.timestamp_pb2 import Timestamp

from turnkeep._errors import InvalidInputError
from turnkeep.formats._dotnet_spelling import condense
from turnkeep.formats._dotnet_write import MAX_OFFSET_MINUTES, REFUSAL_CODE, SLOTS
from turnkeep.formats._shared import ROLES, Json, dump_json, media_from_uri
from turnkeep.formats._slots import converting, present, take
from turnkeep.v1.message_pb2 import Media, Message, Part, Reasoning, ToolCall, ToolResult

_TIME = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)", re.ASCII)
_RESULT_CONTENTS = ("text", "data", "uri")


def read_message(given: object, where: str) -> Message:
    if not isinstance(given, dict):
        raise InvalidInputError(f"{where} must be an object with a Role, not {type(given).__name__}.")
    with converting(given, where):
        camel = "Role" not in given
        fields = condense(given, camel)
        spelled = _text(fields, "Role", where)
        if not spelled:
            raise InvalidInputError(f"{where}.Role must not be empty.")
        # .NET compares roles without regard to case.
        role = spelled.lower() if spelled.lower() in ROLES else spelled
        contents = fields.pop("Contents", None)
        if not isinstance(contents, list):
            raise InvalidInputError(f"{where}.Contents must be an array.")
        parts = [_part(each, f"{where}.Contents[{index}]", camel) for index, each in enumerate(contents)]
        time, offset = _time(fields.pop("CreatedAt"), where) if "CreatedAt" in fields else (None, 0)
        named = {"id": take(fields, "MessageId"), "author_name": take(fields, "AuthorName")}
        hints = present(offset=offset, role=role != spelled and spelled)
        return SLOTS.message(fields, hints, role=role, parts=parts, create_time=time, **named)


def _text(fields: Json, key: str, where: str) -> str:
    if not isinstance(fields.get(key), str):
        raise InvalidInputError(f"{where}.{key} must be a string.")
    return str(fields.pop(key))


def _time(value: object, where: str) -> tuple[Timestamp, int]:
    try:
        if match := _TIME.fullmatch(str(value)):
            moment = datetime.fromisoformat(match[1] + match[3])
            minutes = (moment.utcoffset() or timedelta()) // timedelta(minutes=1)
            time = Timestamp()
            time.FromDatetime(moment)
            time.nanos = int((match[2] or "").ljust(9, "0"))
            if abs(minutes) <= MAX_OFFSET_MINUTES:
                return time, minutes
    except (ValueError, OverflowError):
        pass
    raise InvalidInputError(
        f"{where}.CreatedAt must be a time with an offset, like 2026-05-01T12:00:00+00:00."
    )


def _part(given: object, where: str, camel: bool) -> Part:
    if not isinstance(given, dict):
        raise InvalidInputError(f"{where} must be an object, not {type(given).__name__}.")
    fields = dict(given)
    match fields.pop("$type", None):
        case "text":
            return SLOTS.part(fields, text=_text(fields, "Text", where))
        case "reasoning":
            text = _text(fields, "Text", where) if "Text" in fields else ""
            return SLOTS.part(
                fields, reasoning=Reasoning(text=text, protected_data=take(fields, "ProtectedData"))
            )
        case "error" if fields.get("ErrorCode") == REFUSAL_CODE:
            del fields["ErrorCode"]
            return SLOTS.part(fields, refusal=_text(fields, "Message", where))
        case "data":
            return SLOTS.part(fields, media=_data(fields, where))
        case "uri" if fields.get("MediaType") and not str(fields.get("Uri") or "data:").startswith("data:"):
            media = Media(uri=_text(fields, "Uri", where), media_type=_text(fields, "MediaType", where))
            return SLOTS.part(fields, media=media)
        case "functionCall":
            return _call(fields, where)
        case "functionResult":
            return _result(fields, where, camel)
        case None if fields.keys() - {"Annotations", "AdditionalProperties"}:
            raise InvalidInputError(f"{where} has no $type, so .NET would read it as empty.")
    return SLOTS.opaque(given)


def _data(fields: Json, where: str) -> Media:
    uri = _text(fields, "Uri", where)
    if not uri.startswith("data:"):
        raise InvalidInputError(f"{where}.Uri must be a data: URI.")
    media = media_from_uri(uri, re.split("[;,]", uri.removeprefix("data:"), maxsplit=1)[0])
    media.name = take(fields, "Name")
    return media


def _call(fields: Json, where: str) -> Part:
    arguments = fields.pop("Arguments", None)
    if not isinstance(arguments, dict | None):
        raise InvalidInputError(f"{where}.Arguments must be an object or null.")
    if fields.get("InformationalOnly") is False:
        del fields["InformationalOnly"]
    call = ToolCall(
        id=_text(fields, "CallId", where),
        name=_text(fields, "Name", where),
        arguments=dump_json(arguments or {}),
    )
    return SLOTS.part(fields, {"arguments": "null"} if arguments is None else {}, tool_call=call)


def _result(fields: Json, where: str, camel: bool) -> Part:
    value = fields.pop("Result", None)
    spelling = None
    if value is None or isinstance(value, str):
        parts = [] if value is None else [Part(text=value)]
    elif parts := _result_contents(value, camel):
        spelling = "contents"
    else:
        parts, spelling = [Part(text=dump_json(value))], "json"
    result = ToolResult(call_id=_text(fields, "CallId", where), parts=parts)
    return SLOTS.part(fields, present(result=spelling), tool_result=result)


def _result_contents(value: object, camel: bool) -> list[Part]:
    """A tool may return a list of AIContent, which is how it returns an image."""
    if not isinstance(value, list):
        return []
    if not all(isinstance(each, dict) and each.get("$type") in _RESULT_CONTENTS for each in value):
        return []
    try:
        return [_part(each, "", camel) for each in condense(value, camel, "Contents")]
    except InvalidInputError:
        return []
