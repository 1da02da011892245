"""Agent Framework's messages, as its `to_dict` spells them, to Turnkeep's and back.

A part's hints are `arguments` (`json` or `null`) and `result` (`text`, `json` or `null`, for one
without items).
"""

from collections.abc import Container, Iterable, Sequence

from turnkeep._errors import InvalidInputError
from turnkeep.formats._shared import Json, dump_json, load_json, media_from_uri, media_to_uri
from turnkeep.formats._slots import UNKNOWN_MEDIA_TYPE, Slots, converting, present, take
from turnkeep.v1.message_pb2 import Message, Part, Reasoning, ToolCall, ToolResult

SLOTS = Slots("agent_framework", spelling=["id", "status", "hosted", "merge_mode"])
# How the framework marks a refusal, and what it stores in place of an exception's text.
_REFUSAL = {"core": {"model_output_kind": "refusal"}, "model_output_kind": "refusal"}
_FAILURE = "FunctionInvocationError"


def read(messages: Sequence[object]) -> list[Message]:
    checked = [_checked(each, f"messages[{index}]") for index, each in enumerate(messages)]
    contents = [content for fields in checked for content in fields["contents"]]
    answered = {each.get("call_id") for each in contents if each["type"] == "function_result"}
    converted = []
    for index, fields in enumerate(checked):
        with converting(fields, f"messages[{index}]"):
            fields.pop("type", None)
            parts = [_read_part(each, answered) for each in fields.pop("contents")]
            named: Json = {"id": take(fields, "message_id"), "author_name": take(fields, "author_name")}
            converted.append(SLOTS.message(fields, role=take(fields, "role"), parts=parts, **named))
    return converted


def _checked(message: object, where: str) -> Json:
    if not isinstance(message, dict) or not isinstance(message.get("role"), str):
        raise InvalidInputError(f"{where} must be an object whose role is a string.")
    _check_contents(message.get("contents"), f"{where}.contents")
    return _tidy(message)


def _check_contents(contents: object, where: str) -> None:
    if not isinstance(contents, list):
        raise InvalidInputError(f"{where} must be an array.")
    for index, content in enumerate(contents):
        if not isinstance(content, dict) or not isinstance(content.get("type"), str):
            raise InvalidInputError(f"{where}[{index}] must be an object with a type.")
        if isinstance(content.get("call_id"), dict | list):
            raise InvalidInputError(f"{where}[{index}].call_id must be a string.")
        if content["type"] == "function_result" and "items" in content:
            _check_contents(content["items"], f"{where}[{index}].items")


def _tidy(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if (key, value) != ("additional_properties", {})}


def _read_part(given: Json, answered: Container[object] = ()) -> Part:
    fields = _tidy(given)
    match fields.pop("type", None):
        case "text" if (
            isinstance(fields.get("text"), str) and fields.get("additional_properties") == _REFUSAL
        ):
            del fields["additional_properties"]
            return SLOTS.part(fields, refusal=fields.pop("text"))
        case "text" if isinstance(fields.get("text"), str):
            return SLOTS.part(fields, text=fields.pop("text"))
        case "text_reasoning":
            reasoning = Reasoning(text=take(fields, "text"), protected_data=take(fields, "protected_data"))
            return SLOTS.part(fields, reasoning=reasoning)
        case "data" | "uri" if uri := take(fields, "uri"):
            media = media_from_uri(uri, take(fields, "media_type"))
            media.name = take(fields, "name")
            part = SLOTS.part(fields, media=media)
            if write_part(part) == _tidy(given):
                return part
        # An informational call needs no result, but a window would leave it out as unfinished.
        case "function_call" if not fields.get("informational_only") or fields.get("call_id") in answered:
            return _read_call(fields)
        case "function_result":
            return _read_result(fields)
    return SLOTS.opaque(given)


def _read_call(fields: Json) -> Part:
    given = fields.pop("arguments", None)
    spelling = None if isinstance(given, str) else "null" if given is None else "json"
    arguments = dump_json({} if given is None else given) if spelling else given
    call = ToolCall(id=take(fields, "call_id"), name=take(fields, "name"), arguments=arguments)
    return SLOTS.part(fields, present(arguments=spelling), tool_call=call)


def _read_result(fields: Json) -> Part:
    failed = "exception" in fields
    if fields.get("exception") == _FAILURE:
        del fields["exception"]
    spelling = None
    if "items" in fields:
        parts = [_read_output(each) for each in fields.pop("items")]
        if fields.get("result") == _joined(parts):
            del fields["result"]
        else:
            fields.setdefault("result", None)
    else:
        value = fields.pop("result", None)
        spelling = "null" if value is None else "text" if isinstance(value, str) else "json"
        parts = [] if value is None else [Part(text=value if spelling == "text" else dump_json(value))]
    result = ToolResult(call_id=take(fields, "call_id"), parts=parts, is_error=failed)
    return SLOTS.part(fields, present(result=spelling), tool_result=result)


def _read_output(given: Json) -> Part:
    part = _read_part(given)
    return part if part.WhichOneof("content") in ("text", "media") else SLOTS.opaque(given)


def _joined(parts: Iterable[Part]) -> str:
    return "\n".join(part.text for part in parts if part.text)


def write_part(part: Part) -> Json | None:
    written: Json
    match part.WhichOneof("content"):
        case "text":
            written = {"type": "text", "text": part.text}
        case "refusal":
            written = {"type": "text", "text": part.refusal, "additional_properties": _REFUSAL}
        case "reasoning":
            thought = part.reasoning
            written = present(type="text_reasoning", text=thought.text, protected_data=thought.protected_data)
        case "media":
            uri = media_to_uri(part.media)
            written = present(
                type="data" if uri.startswith("data:") else "uri", uri=uri, name=part.media.name
            )
            written["media_type"] = part.media.media_type or UNKNOWN_MEDIA_TYPE
        case "tool_call":
            call = part.tool_call
            arguments = _spelled(call.arguments, SLOTS.hint(part, "arguments"))
            written = {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}
        case "tool_result":
            return _write_result(part)
        case _:
            return SLOTS.unwrap(part)
    return SLOTS.restore(written, part)


def _spelled(text: str, spelling: object) -> object:
    if spelling == "null" and text in ("", "{}"):
        return None
    value = load_json(text) if spelling == "json" else None
    return text if value is None else value


def _write_result(part: Part) -> Json:
    result, spelling = part.tool_result, SLOTS.hint(part, "result")
    written: Json = {"type": "function_result", "call_id": result.call_id}
    if spelling:
        written["result"] = _spelled(_joined(result.parts), spelling)
    else:
        written["items"] = [item for each in result.parts if (item := write_part(each))]
    defaults = {"result": _joined(result.parts), "exception": _FAILURE if result.is_error else None}
    return defaults | SLOTS.restore(written, part)
