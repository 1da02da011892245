"""Agent Framework's serialised sessions, from `AgentSession.to_dict` or `FileSessionStore`."""

from typing import Any

from turnkeep._errors import InvalidInputError
from turnkeep._transfer.shapes import is_agent_framework_message

_VERSION = "1.0"
_DEFAULT_PROVIDER = "in_memory"


def is_session(value: object) -> bool:
    return isinstance(value, dict) and value.get("type") == "session" and "messages" not in value


def split(session: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """The conversation, which is in a history provider's state, and the rest of the state."""
    if session.get("version", _VERSION) != _VERSION:
        raise InvalidInputError(f"Only version {_VERSION} of Agent Framework's sessions can be read.")
    if not isinstance(session.get("state"), dict):
        raise InvalidInputError("The session's `state` must be an object.")
    state = dict(session["state"])
    provider = _history_provider(state)
    rest = dict(state.pop(provider))
    messages = rest.pop("messages")
    if rest:
        state[provider] = rest
    if service_session_id := session.get("service_session_id"):
        state.setdefault("service_session_id", service_session_id)
    return messages, state


def _history_provider(state: dict[str, Any]) -> str:
    holders = [
        name
        for name, value in state.items()
        if isinstance(value, dict)
        and isinstance(value.get("messages"), list)
        and any(map(is_agent_framework_message, value["messages"]))
    ]
    if _DEFAULT_PROVIDER in holders:
        return _DEFAULT_PROVIDER
    if len(holders) > 1:
        raise InvalidInputError(
            f"Both {holders[0][:40]!r} and {holders[1][:40]!r} hold messages in this Agent Framework "
            "session. Remove one from its `state`."
        )
    if not holders:
        raise InvalidInputError(
            "This Agent Framework session holds no messages. If a history provider or the model's "
            "service keeps them, import them from there."
        )
    return holders[0]
