"""Checks on the fields of history requests."""

from collections.abc import Mapping, Sequence
from typing import Any

from turnkeep.v1.history_pb2 import GetWindowRequest, Summary
from turnkeep_server.history.stores.interface import SessionKey
from turnkeep_server.runtime.call import Call
from turnkeep_server.runtime.checks import (
    MAX_MAP_ENTRIES,
    check_at_least,
    check_count,
    check_identifier,
    check_message,
    milliseconds,
    parse_json,
)
from turnkeep_server.runtime.errors import invalid, over_limit

MAX_BATCH = 1000  # Messages, state keys, sequence numbers or call ids in one request.
MAX_TITLE_BYTES = 4096


def session_key(call: Call, named: Any, prefix: str = "") -> SessionKey:
    key = SessionKey(call.tenant, named.user_id, named.session_id)
    check_identifier(f"{prefix}user_id", key.user_id)
    check_identifier(f"{prefix}session_id", key.session_id, required=True)
    return key


def user_state_key(call: Call, user_id: str, field: str = "user_id") -> SessionKey:
    """A user's state is stored as a session of theirs, under the one name that no session can have."""
    check_identifier(field, user_id, required=True)
    return SessionKey(call.tenant, user_id, "")


def check_labels(field: str, labels: Mapping[str, str]) -> None:
    check_count(field, labels, MAX_MAP_ENTRIES)
    for key, value in labels.items():
        check_identifier(f"{field} key", key, required=True)
        check_identifier(f"{field} value", value)


def check_removed_keys(what: str, removed: Sequence[str], values: Mapping[str, str]) -> None:
    """For the pair of fields `remove_WHAT` and `set_WHAT`."""
    check_count(f"remove_{what}", removed, MAX_BATCH)
    for key in removed:
        check_identifier(f"remove_{what} key", key, required=True)
        if key in values:
            raise invalid(f"remove_{what}", f"names a key that is also in set_{what}: choose one")


def check_title(field: str, title: str) -> None:
    if len(title.encode()) > MAX_TITLE_BYTES:
        raise over_limit(field, f"{MAX_TITLE_BYTES:,} bytes")


def check_state(field: str, state: Mapping[str, str]) -> None:
    for key, text in state.items():
        check_identifier(f"{field} key", key, required=True)
        parse_json(f"{field} value", text)


def check_state_changes(request: Any) -> None:
    if request.set_state:
        check_count("set_state", request.set_state, MAX_BATCH)
        check_state("set_state", request.set_state)
    if request.remove_state:
        check_removed_keys("state", request.remove_state, request.set_state)


def check_session_changes(request: Any) -> int | None:
    """Checks the title, TTL and state of an append or update. Returns the new TTL in milliseconds, if any."""
    check_title("title", request.title)
    check_state_changes(request)
    return milliseconds("ttl", request.ttl, zero_allowed=True) if request.HasField("ttl") else None


def check_summary(field: str, summary: Summary) -> None:
    """Also clears the fields that only the server sets."""
    check_at_least(f"{field}.through_sequence", summary.through_sequence, 1)
    check_message(f"{field}.message", summary.message)
    parts = summary.message.parts
    if not all(part.HasField("text") for part in parts) or not any(part.text.strip() for part in parts):
        raise invalid(f"{field}.message", "must hold text, and only text")
    if summary.message.role == "tool":
        raise invalid(f"{field}.message.role", "may not be tool, since it answers no call")
    summary.message.ClearField("sequence")
    summary.message.ClearField("append_time")


def check_window(request: GetWindowRequest) -> None:
    check_at_least("max_messages", request.max_messages, 0)
    check_at_least("max_tokens", request.max_tokens, 0)
    check_at_least("max_bytes", request.max_bytes, 0)
    if request.HasField("before_sequence"):
        check_at_least("before_sequence", request.before_sequence, 1)
    check_identifier("role", request.role)
    check_identifier("author_name", request.author_name)
    check_count("pending_call_ids", request.pending_call_ids, MAX_BATCH)
