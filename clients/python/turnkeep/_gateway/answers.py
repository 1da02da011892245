"""A completion as the services keep it, and back."""

from typing import Any

from openai.types.chat import ChatCompletion

from turnkeep._errors import InvalidInputError, TurnkeepError
from turnkeep._transport import build
from turnkeep.formats._openai_read import read
from turnkeep.formats._openai_write import FORMAT, Json, is_empty, write
from turnkeep.formats._shared import read_fields, write_fields
from turnkeep.v1.cache_pb2 import CachedResponse, Usage
from turnkeep.v1.message_pb2 import Message

_LAST_TIMESTAMP = 253402300799


def checked(response: object) -> ChatCompletion:
    # The SDK returns the text of a response that is not JSON, such as a proxy's login page.
    if not isinstance(response, ChatCompletion):
        raise TurnkeepError("The provider's response is not a chat completion. Check the client's base URL.")
    return response


def _take_apart(completion: ChatCompletion) -> tuple[Json, Json, Json]:
    """The first choice's message, the rest of that choice, and the rest of the completion."""
    rest: Json = completion.to_dict(warnings=False)
    match rest.pop("choices", None):
        case [{"message": dict()} as first, *_]:
            choice: Json = dict(first)
            message = choice.pop("message")
            return message | {"role": message.get("role") or "assistant"}, choice, rest
    raise InvalidInputError("The provider's response holds no message.")


def _read(message: Json) -> Message:
    try:
        return read([message])[0]
    except InvalidInputError as error:
        raise InvalidInputError(str(error).replace("messages[0]", "The provider's message", 1)) from None


def for_history(completion: ChatCompletion) -> Message:
    message = _take_apart(completion)[0]
    return _read({key: value for key, value in message.items() if key == "content" or not is_empty(value)})


def for_cache(completion: ChatCompletion) -> CachedResponse:
    message, choice, rest = _take_apart(completion)
    usage = _object(rest.get("usage"))
    response = build(
        CachedResponse,
        messages=[_read(message)],
        model=str(rest.get("model") or ""),
        id=str(rest.get("id") or ""),
        finish_reason=str(choice.get("finish_reason") or ""),
        provider_fields=build(write_fields, FORMAT, rest | {"choices": [choice]}),
    )
    if created := _count(rest.get("created")):
        response.create_time.seconds = created
    if usage:
        tokens = _count(usage.get("prompt_tokens")), _count(usage.get("completion_tokens"))
        response.usage.CopyFrom(Usage(input_tokens=tokens[0], output_tokens=tokens[1]))
    return response


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _count(value: object) -> int:
    """Compatible providers leave numbers out, or give times in milliseconds."""
    return value if type(value) is int and 0 <= value <= _LAST_TIMESTAMP else 0


def from_cache(response: CachedResponse) -> ChatCompletion:
    """Any client may have stored it, with or without OpenAI's own fields."""
    rest = read_fields(response.provider_fields, FORMAT)
    choices: Any = rest.get("choices")
    choice = _object(choices[0]) if choices and isinstance(choices, list) else {}
    choice = {"index": 0} | choice | {"finish_reason": response.finish_reason, "message": _message(response)}
    fields: Json = {
        "id": response.id,
        "object": "chat.completion",
        "created": response.create_time.seconds,
        "model": response.model,
    }
    if response.HasField("usage"):
        read_tokens, written_tokens = response.usage.input_tokens, response.usage.output_tokens
        fields["usage"] = {
            "prompt_tokens": read_tokens,
            "completion_tokens": written_tokens,
            "total_tokens": read_tokens + written_tokens,
        }
    return construct(fields | rest | {"choices": [choice]})


def _message(response: CachedResponse) -> Json:
    written = write(response.messages)
    text = "".join(part.text for message in response.messages for part in message.parts)
    return (written[-1] if written else {}) | {"role": "assistant", "content": text}


def construct(fields: Json) -> ChatCompletion:
    # Without validation, as the SDK does it: vendors have finish reasons of their own.
    return ChatCompletion.construct(
        None, **{key: each for key, each in fields.items() if key != "_fields_set"}
    )
