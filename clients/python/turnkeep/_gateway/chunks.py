"""Chunks into a completion, and a completion into chunks."""

from collections.abc import Iterator
from typing import Any

from openai.types.chat import ChatCompletion, ChatCompletionChunk

from turnkeep._gateway.answers import construct
from turnkeep.formats._openai_write import Json

# Some providers repeat these in every chunk.
_WHOLE_VALUES = ("role", "id", "type", "name", "finish_reason")


class _Pieces(list[str]):
    pass


class Accumulator:
    """Adds up the first choice. The SDK's own raises on `length`, and repeats a repeated role."""

    def __init__(self) -> None:
        self._head: Json = {}
        self._choice: Json = {}
        self._calls: list[Json] = []
        self._call_at: dict[object, Json] = {}

    @property
    def finished(self) -> bool:
        return bool(self._choice.get("finish_reason"))

    def add(self, chunk: ChatCompletionChunk) -> None:
        fields: Json = chunk.to_dict(warnings=False)
        for choice in fields.pop("choices", None) or ():
            if not choice.get("index"):
                delta = choice.pop("delta", None) or {}
                for call in delta.pop("tool_calls", None) or ():
                    self._add_call(call)
                _add(self._choice, choice | {"message": delta})
        self._head |= {key: value for key, value in fields.items() if value and key != "obfuscation"}

    def _add_call(self, piece: Json) -> None:
        index = piece.pop("index", None)
        call = self._call_at.get(index)
        # Some providers give every call the same index, or none.
        if call is None or (piece.get("id") and call.get("id") not in (None, "", piece["id"])):
            call = self._call_at[index] = {"type": "function"}
            self._calls.append(call)
        _add(call, piece)

    def completion(self) -> ChatCompletion:
        choice = _joined(self._choice)
        message = {"role": "assistant", "content": None} | choice.get("message", {})
        if self._calls:
            message["tool_calls"] = [_whole_call(_joined(call)) for call in self._calls]
        choices = [choice | {"index": 0, "message": message}]
        return construct(self._head | {"object": "chat.completion", "choices": choices})


def _whole_call(call: Json) -> Json:
    if isinstance(function := call.get("function"), dict):
        function["arguments"] = function.get("arguments") or ""
    return call


def _add(total: Json, piece: Json) -> None:
    for key, value in piece.items():
        before = total.get(key)
        if value is None or key in _WHOLE_VALUES:
            total[key] = value or before
        elif isinstance(value, str):
            total[key] = before if isinstance(before, _Pieces) else _Pieces()
            total[key].append(value)
        elif isinstance(value, dict):
            total[key] = before if isinstance(before, dict) else {}
            _add(total[key], value)
        elif isinstance(value, list) and type(before) is list:
            before.extend(value)
        else:
            total[key] = value


def _joined(value: Any) -> Any:
    if isinstance(value, _Pieces):
        # Makes an emoji whole again whose two halves came in two chunks.
        return "".join(value).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return {key: _joined(each) for key, each in value.items()} if isinstance(value, dict) else value


def replay(completion: ChatCompletion, with_usage: bool) -> Iterator[ChatCompletionChunk]:
    head: Any = completion.to_dict(warnings=False) | {"object": "chat.completion.chunk"}
    choice, usage = head.pop("choices")[0], head.pop("usage", None)
    delta = choice.pop("message")
    yield ChatCompletionChunk.construct(**head, choices=[choice | {"delta": delta, "finish_reason": None}])
    last = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    yield ChatCompletionChunk.construct(**head, choices=[last])
    if with_usage and usage:
        yield ChatCompletionChunk.construct(**head, choices=[], usage=usage)
