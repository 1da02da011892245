"""The arguments that Turnkeep adds to a call, and their checks."""

import enum
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Final, Literal

# The SDK's own, since a call's arguments are typed as both its and ours.
from typing_extensions import TypedDict

from turnkeep._errors import InvalidInputError
from turnkeep._gateway.windows import Reducer, SummarizingWindow, Window


class _Shared(enum.Enum):
    SHARED_SCOPE = enum.auto()


SHARED_SCOPE: Final = _Shared.SHARED_SCOPE
"""The scope of answers that anyone in the tenant may be given."""

Scope = str | _Shared | None


@dataclass(frozen=True, kw_only=True)
class ChatRequest:
    """What the `scope` and `should_bypass` callables decide on.

    `messages` is all that the provider would get, window included, and `options` the rest of the body.
    """

    model: str
    messages: Sequence[Mapping[str, Any]]
    options: Mapping[str, Any]
    user_id: str | None
    session_id: str | None


class Settings(TypedDict, total=False):
    """What can be set on the gateway, and again on a call."""

    window: Window | SummarizingWindow | Reducer | None
    session_ttl: float | timedelta | None
    keep_partial: bool
    scope: Scope | Callable[[ChatRequest], Scope | Awaitable[Scope]]
    should_bypass: Callable[[ChatRequest], bool | Awaitable[bool]] | None
    cache_name: str
    max_distance: float | None
    guard: Literal["strict", "lenient", "off"]
    cache_ttl: float | timedelta | None
    tags: Sequence[str]
    ignored_options: Sequence[str]
    cache_streams: bool
    cache_lease: float | timedelta
    fail_open: bool


class CallSettings(Settings, total=False):
    session_id: str | None
    user_id: str | None
    tenant: str
    cache: bool | Literal["refresh"]
    replace_from: int | None
    etag: str | None


_NONE = type(None)
_DURATION = (int, float, timedelta)
_TYPES: dict[str, tuple[type, ...]] = {
    "session_id": (str, _NONE),
    "user_id": (str, _NONE),
    "etag": (str, _NONE),
    "tenant": (str,),
    "cache_name": (str,),
    "replace_from": (int, _NONE),
    "max_distance": (int, float, _NONE),
    "session_ttl": (*_DURATION, _NONE),
    "cache_ttl": (*_DURATION, _NONE),
    "cache_lease": _DURATION,
}
_LONGEST = timedelta(days=36500)


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """A copy in one spelling: durations as `timedelta`, names as lists, a reducer as a `Window`."""
    return {name: _checked(name, value) for name, value in given.items()}


def _checked(name: str, value: Any) -> Any:
    if name in _TYPES and (isinstance(value, bool) or not isinstance(value, _TYPES[name])):
        raise InvalidInputError(f"{name} must be {_TYPES[name][0].__name__}, not {type(value).__name__}.")
    match name:
        case "session_id" | "etag" if value == "":
            raise InvalidInputError(f"{name} is empty: give one, or leave it out.")
        case "cache" if value != "refresh" and not isinstance(value, bool):
            raise InvalidInputError("On a call, cache must be True, False or 'refresh'.")
        case "guard" if value not in ("strict", "lenient", "off"):
            raise InvalidInputError("guard must be 'strict', 'lenient' or 'off'.")
        case "max_distance" if value is not None and not 0 <= value <= 2:
            raise InvalidInputError("max_distance must be from 0 to 2.")
        case "session_ttl" | "cache_ttl" | "cache_lease" if value is not None:
            seconds = value.total_seconds() if isinstance(value, timedelta) else value
            if not 0 <= seconds <= _LONGEST.total_seconds():
                raise InvalidInputError(f"{name} must be from 0 seconds to 100 years.")
            return timedelta(seconds=seconds)
        case "tags" | "ignored_options":
            names = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else None
            if names is None or not all(isinstance(each, str) for each in names):
                raise InvalidInputError(f"{name} must be a list of strings.")
            return names
        case "window" if not isinstance(value, Window | SummarizingWindow):
            if not (value is None or callable(value)):
                raise InvalidInputError("window must be a Window, a SummarizingWindow or a callable.")
            return Window(reducer=value)
    return value
