"""What OpenAI requires of `messages`, written without any of Turnkeep's code."""

import re

PART_TYPES = {
    "system": {"text"},
    "developer": {"text"},
    "user": {"text", "image_url", "input_audio", "file"},
    "assistant": {"text", "refusal"},
    "tool": {"text"},
    "function": set(),
}


def assert_valid_request(messages):
    assert isinstance(messages, list), "messages is not a list"
    assert messages, "messages is empty"
    waiting = []
    for index, message in enumerate(messages):
        where = f"messages[{index}]"
        _assert_valid_message(message, where)
        if message["role"] == "tool":
            assert message.get("tool_call_id") in waiting, f"{where} answers no call of the message before it"
            waiting.remove(message["tool_call_id"])
        else:
            assert not waiting, f"{where} comes before the results of {waiting}"
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
    assert not waiting, f"the calls {waiting} have no results"


def _assert_valid_message(message, where):
    role, content = message.get("role"), message.get("content")
    assert role in PART_TYPES, f"{where} has an unknown role"
    if content is None:
        instead = any(message.get(key) for key in ("tool_calls", "function_call", "audio"))
        assert role == "function" or (role == "assistant" and instead), f"{where} has no content"
    elif not isinstance(content, str):
        assert isinstance(content, list), f"{where}.content is neither text nor a list"
        assert content, f"{where}.content is an empty list"
        for part in content:
            assert part.get("type") in PART_TYPES[role], f"{where} may not hold {part.get('type')}"
            expected = str if part["type"] in ("text", "refusal") else dict
            assert isinstance(part.get(part["type"]), expected), f"{where} has a malformed part"
    if "name" in message:
        assert re.fullmatch(r"[^\s<|\\/>]{1,64}", message["name"] or ""), f"{where}.name is not allowed"
    if message.get("tool_calls") is not None:
        assert role == "assistant", f"{where} may not call tools"
        assert message["tool_calls"], f"{where}.tool_calls is an empty list"
        for call in message["tool_calls"]:
            assert isinstance(call.get("id"), str), f"{where} has a call with no id"
            assert call.get("type") in ("function", "custom"), f"{where} has a call of unknown type"
            body = call[call["type"]]
            assert body.get("name"), f"{where} has a call with no name"
            arguments = body.get("arguments" if call["type"] == "function" else "input")
            assert isinstance(arguments, str), f"{where} has a call whose arguments are not text"
