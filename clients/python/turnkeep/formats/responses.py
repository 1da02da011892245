"""The items of OpenAI's Responses API. The format's name is `openai_agents`, as for the Agents SDK."""

from collections.abc import Iterable
from typing import Any

from turnkeep.formats._openai_write import is_custom_call
from turnkeep.formats._responses_items import plain_item, to_items, to_message
from turnkeep.formats._shared import Json, dump_json
from turnkeep.v1.message_pb2 import Message, Part

__all__ = ["from_turnkeep", "to_turnkeep"]

# Built-in tools that the caller runs. Each call is answered by an item of its type with `_output` added.
_CALLERS_CALLS = ("computer_call", "shell_call", "local_shell_call", "apply_patch_call", "tool_search_call")
_CALLERS_OUTPUTS = (*(f"{kind}_output" for kind in _CALLERS_CALLS), "tool_search_output")


def to_turnkeep(items: Iterable[object]) -> list[Message]:
    """Converts dicts or the SDK's item objects, one message for each. `from_turnkeep` gives them back.

    Raises:
        InvalidInputError: Names the index of an item that is not a JSON object.
    """
    return [_read(plain_item(item), f"input[{index}]") for index, item in enumerate(items)]


def _read(item: Any, where: str) -> Message:
    message = to_message(item, where)
    call_id = item.get("call_id") or item.get("id")
    if isinstance(call_id, str) and item.get("execution") != "server":
        if item.get("type") in _CALLERS_CALLS:
            arguments = dump_json(item.get("action") or item.get("operation") or item.get("arguments") or {})
            message.parts.add(tool_call={"id": call_id, "name": item["type"], "arguments": arguments})
        elif item.get("type") in _CALLERS_OUTPUTS:
            output = [Part(text=item["output"])] if isinstance(item.get("output"), str) else []
            message.parts.add(tool_result={"call_id": call_id, "parts": output})
    return message


def from_turnkeep(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """Converts messages, whichever format wrote them.

    One of another format can become several items, and what the API cannot express is left out.
    """
    written: list[Json] = []
    custom_calls: set[str] = set()
    for message in messages:
        for part in message.parts:
            if part.HasField("tool_call"):
                (custom_calls.add if is_custom_call(part) else custom_calls.discard)(part.tool_call.id)
        for item in to_items(message):
            call_id = item.get("call_id")
            written.append(_as_custom(item) if isinstance(call_id, str) and call_id in custom_calls else item)
    return written


def _as_custom(item: Json) -> Json:
    """Chat Completions has custom tools too, whose input is not JSON."""
    if item.get("type") == "function_call":
        item |= {"type": "custom_tool_call", "input": item.pop("arguments")}
    elif item.get("type") == "function_call_output":
        item["type"] = "custom_tool_call_output"
    return item
