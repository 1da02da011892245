"""Decodes what a store returned. Whatever does not decode is damage, not a fault of the server."""

from typing import TypeVar

from google.protobuf.message import DecodeError

from turnkeep.v1.errors_pb2 import ERROR_REASON_STORE_DAMAGED
from turnkeep.v1.history_pb2 import Session, Summary
from turnkeep.v1.message_pb2 import Message
from turnkeep_server.history.stores.interface import MAX_SEQUENCE, Snapshot, Span
from turnkeep_server.runtime.errors import CallError, store_damaged

Stored = TypeVar("Stored", Session, Summary, Message)

_TIME_SECONDS = range(-62_135_596_800, 253_402_300_800)  # The years 1 to 9999.
_NANOS = range(10**9)


def is_damage(error: CallError) -> bool:
    return error.reason == ERROR_REASON_STORE_DAMAGED


def damaged() -> CallError:
    return store_damaged("A session's record")


def _parse(kind: type[Stored], data: bytes) -> Stored:
    try:
        return kind.FromString(data)
    except (DecodeError, TypeError):
        raise damaged() from None


def head_of(data: bytes) -> Session:
    head = _parse(Session, data)
    if not head.etag or head.last_sequence < 0:
        raise damaged()
    for time in (head.last_message_time, head.expire_time, head.ttl):
        if time.seconds not in _TIME_SECONDS or time.nanos not in _NANOS:
            raise damaged()
    return head


def message_of(data: bytes) -> Message:
    message = _parse(Message, data)
    if not 0 < message.sequence <= MAX_SEQUENCE:
        raise damaged()
    return message


def messages_of(snapshot: Snapshot, span: Span) -> list[Message]:
    """Checks their order, since a reader goes on from the last one's number."""
    try:
        messages = list(map(Message.FromString, snapshot.messages))
    except (DecodeError, TypeError):
        raise damaged() from None
    previous = span.after
    for message in reversed(messages) if span.newest_first else messages:
        sequence = message.sequence
        if not previous < sequence < span.before:
            raise damaged()
        previous = sequence
    return messages


def summary_of(snapshot: Snapshot) -> Summary | None:
    return _parse(Summary, snapshot.summary) if snapshot.summary else None


def state_of(snapshot: Snapshot) -> dict[str, str]:
    if not all(type(key) is str and type(value) is str for key, value in snapshot.state.items()):
        raise damaged()
    return snapshot.state


def whole_session(snapshot: Snapshot) -> Session:
    """The head, with whatever state and summary were read."""
    session = head_of(snapshot.head)
    session.state.update(state_of(snapshot))
    if summary := summary_of(snapshot):
        session.summary.CopyFrom(summary)
    return session
