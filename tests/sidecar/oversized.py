"""A request past each limit."""

from collections.abc import Callable
from typing import NamedTuple

from tests.sidecar.parts import answer, question, said

_MIB = 1 << 20
_EMPTY_MESSAGE = b"\x1a\x00"  # One more item of `AppendMessagesRequest.messages`.


class Oversized(NamedTuple):
    name: str
    rpc: str
    limit: str  # As the error names it.
    request: Callable[[], object]  # Built on demand, since some are large.


def _append(**fields):
    return {"session_id": "s", "messages": [said("hi")]} | fields


def _state(text):
    return _append(set_state={"key": text})


def _lookup(**fields):
    return {"request": question("Why?", **fields)}


def _names(count):
    return [str(number) for number in range(count)]


OVERSIZED = [
    Oversized("fields", "AppendMessages", "500,000 fields", lambda: _EMPTY_MESSAGE * 15 * _MIB),
    Oversized("identifier", "AppendMessages", "512 bytes", lambda: _append(session_id="é" * 257)),
    Oversized("huge identifier", "GetWindow", "512 bytes", lambda: {"session_id": "s" * 30 * _MIB}),
    Oversized("messages", "AppendMessages", "1,000 items", lambda: _append(messages=[said("hi")] * 1001)),
    Oversized("state keys", "AppendMessages", "1,000 items", lambda: _append(remove_state=_names(1001))),
    Oversized(
        "sequences", "DeleteMessages", "1,000 items", lambda: {"session_id": "s", "sequences": range(1, 1002)}
    ),
    Oversized(
        "parts",
        "AppendMessages",
        "100,000 parts",
        lambda: _append(messages=[{"role": "user", "parts": [{"text": ""}] * 100_001}]),
    ),
    Oversized(
        "labels",
        "AppendMessages",
        "64 items",
        lambda: _append(messages=[said("hi") | {"labels": dict.fromkeys(_names(65), "")}]),
    ),
    Oversized("title", "AppendMessages", "4,096 bytes", lambda: _append(title="t" * 4097)),
    Oversized("ttl", "AppendMessages", "100 years", lambda: _append(ttl={"seconds": 101 * 366 * 86_400})),
    Oversized("depth", "AppendMessages", "100 levels", lambda: _state("[" * 101 + "]" * 101)),
    Oversized("huge depth", "AppendMessages", "100 levels", lambda: _state("[" * 900_000)),
    Oversized("values", "AppendMessages", "1,000,000 JSON values", lambda: _state("[" + "0," * 15 * _MIB)),
    Oversized("options", "Lookup", "1 MiB", lambda: _lookup(options_json=f'{{"a": "{"x" * _MIB}"}}')),
    Oversized("ignored options", "Lookup", "100 items", lambda: _lookup(ignored_options=_names(101))),
    Oversized("conversation", "Lookup", "10,000 items", lambda: _lookup(messages=[said("hi")] * 10_001)),
    Oversized("lease", "Lookup", "10 minutes", lambda: _lookup() | {"lease": {"seconds": 601}}),
    Oversized(
        "tags", "Store", "32 items", lambda: _lookup() | {"response": answer("So."), "tags": _names(33)}
    ),
    Oversized(
        "pairs", "Compare", "100 items", lambda: {"pairs": [{"prompt": "a", "cached_prompt": "b"}] * 101}
    ),
]
