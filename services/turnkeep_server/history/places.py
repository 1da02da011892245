"""Walks a store's listing. It holds sessions, then users' states, then sessions that are being built."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from google.protobuf.message import DecodeError

from turnkeep.v1.history_pb2 import Session
from turnkeep_server.history.decoding import head_of
from turnkeep_server.history.stores.interface import HistoryStore, Position, SessionKey
from turnkeep_server.runtime.call import seconds_left
from turnkeep_server.runtime.checks import MAX_IDENTIFIER_BYTES
from turnkeep_server.runtime.errors import CallError, store_damaged

# Stored in place of the time of the last message. A session's is never negative.
USER_STATE_US = -1
STAGED_US = -2
PAST_SESSIONS = Position(0, "")

_LARGEST_BATCH = 1001


def position_of(tenant: str, head: Session) -> Position:
    key = SessionKey(tenant, head.user_id, head.session_id)
    return Position(head.last_message_time.ToMicroseconds(), key.digest)


def is_session(head: Session) -> bool:
    return head.last_message_time.seconds >= 0


def walk(
    store: HistoryStore,
    tenant: str,
    user_id: str | None,
    below: Position | None,
    batch: int,
    on_damage: Callable[[str], object] | None = None,
) -> Iterator[Session]:
    """Yields the heads below a position. Damage raises, unless `on_damage` takes a sentence about it."""
    while True:
        listed = store.list_heads(tenant, user_id, below, batch)
        last = None
        for entry in listed:
            if (head := _readable(entry, on_damage)) is not None:
                yield (last := head)
        if len(listed) < batch:
            return
        seconds_left(0)
        position = position_of(tenant, last) if last else None
        if position and (below is None or position < below):
            below, batch = position, max(batch, min(4 * batch, _LARGEST_BATCH))
        elif position:
            raise store_damaged("The listing of sessions")
        else:
            batch *= 2


def _readable(entry: bytes | CallError, on_damage: Callable[[str], object] | None) -> Session | None:
    try:
        if isinstance(entry, CallError):
            raise entry
        return head_of(entry)
    except CallError as error:
        if on_damage is None:
            raise
        on_damage(f"{_name_in(entry)}{error}")
        return None


def _name_in(entry: bytes | CallError) -> str:
    """The names come first in a head, so they may have been spared."""
    if isinstance(entry, bytes):
        for length in range(min(len(entry), 3 * MAX_IDENTIFIER_BYTES) + 1):
            with suppress(DecodeError):
                if (start := Session.FromString(entry[:length])).session_id:
                    return f"Session {start.session_id!r} of user {start.user_id!r}: "
    return ""
