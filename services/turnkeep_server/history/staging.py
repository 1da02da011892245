"""Builds a large session in bounded pieces, so that it holds up no store and still appears all at once.

The pieces go under the session's own key, as a session that expires soon and that no reader is shown. So any
store sweeps and erases them as it does a session. The last change makes the session an ordinary one.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import Context
from dataclasses import replace
from secrets import token_hex

from turnkeep.v1.history_pb2 import Session
from turnkeep_server.history import etags
from turnkeep_server.history.places import STAGED_US
from turnkeep_server.history.stores.interface import Change, HistoryStore, Query, Record, SessionKey, Snapshot
from turnkeep_server.runtime.call import now_us, seconds_left
from turnkeep_server.runtime.checks import MIB
from turnkeep_server.runtime.errors import CallError

PIECE_BYTES = 2 * MIB
PIECE_ITEMS = 1000

_MARK = "staged-"  # Starts the revision of a session that is being built.
_KEPT_US = 5 * 60 * 10**6  # How long pieces outlive the latest one, if their server dies.
_STALLED_SECONDS = 2.0
_HEAD_ONLY = Query()


class Sessions:
    """A store's sessions without those that are being built. An ordinary write to its name displaces one."""

    def __init__(self, store: HistoryStore) -> None:
        self.store = store

    def read(self, key: SessionKey, query: Query) -> Snapshot | None:
        snapshot = self.store.read(key, query)
        return None if snapshot is None or _is_staged(snapshot) else snapshot

    def commit(self, key: SessionKey, change: Change) -> bool:
        if self.store.commit(key, change):
            return True
        if change.expected_revision is None and (revision := self._staged_revision(key)):
            return self.store.delete(key, revision) and self.store.commit(key, change)
        return False

    def wait_for_builder(self, key: SessionKey) -> None:
        """Returns once nobody is building this session, or they stalled and their pieces are removed."""
        seen, since = None, 0.0
        while revision := self._staged_revision(key):
            if revision != seen:
                seen, since = revision, time.monotonic()
            elif time.monotonic() - since > _STALLED_SECONDS:
                self.store.delete(key, revision)
            time.sleep(seconds_left(0.05))

    def _staged_revision(self, key: SessionKey) -> str | None:
        snapshot = self.store.read(key, _HEAD_ONLY)
        return snapshot.revision if snapshot and _is_staged(snapshot) else None


def _is_staged(snapshot: Snapshot) -> bool:
    return str(snapshot.revision).startswith(_MARK)


class Displaced(Exception):
    """Another write took the session's name, or an erasure took its pieces."""


class Staging:
    """Gathers a new session's messages and state. One that fits in a piece is written only by `finish`."""

    def __init__(self, sessions: Sessions, key: SessionKey) -> None:
        self._sessions = sessions
        self._key = key
        self._revision: str | None = None
        self.records: list[Record] = []
        self.state: dict[str, str] = {}
        self._size = 0

    @property
    def begun(self) -> bool:
        """Whether the store has any of it. Until then `records` and `state` hold it all."""
        return self._revision is not None

    def add(self, records: Sequence[Record], state: Mapping[str, str]) -> None:
        for record in records:
            self._make_room(len(record.data))
            self.records.append(record)
        for key, text in state.items():
            self._make_room(len(key) + len(text))
            self.state[key] = text

    def finish(self, change: Change) -> None:
        """Takes the change that would create the session without its messages and state."""
        self._commit(
            replace(change, expected_revision=self._revision, add=self.records, set_state=self.state)
        )
        self._revision = None

    def abandon(self) -> None:
        if self._revision:
            # Outside the call, whose deadline may have passed. What this misses, the sweep takes.
            with suppress(CallError):
                Context().run(self._sessions.store.delete, self._key, self._revision)

    def _make_room(self, size: int) -> None:
        items = len(self.records) + len(self.state)
        if items and (items >= PIECE_ITEMS or self._size + size > PIECE_BYTES):
            self._write_piece()
        self._size += size

    def _write_piece(self) -> None:
        seconds_left(0)
        expire_us = now_us() + _KEPT_US
        head = Session(user_id=self._key.user_id, session_id=self._key.session_id, etag=etags.ABSENT)
        head.last_message_time.FromMicroseconds(STAGED_US)
        head.expire_time.FromMicroseconds(expire_us)
        change = Change(
            expected_revision=self._revision,
            revision=_MARK + token_hex(12),
            head=head.SerializeToString(),
            last_message_us=STAGED_US,
            expire_us=expire_us,
            add=self.records,
            set_state=self.state,
            staged=True,
        )
        self._commit(change)
        self._revision = change.revision
        self.records, self.state, self._size = [], {}, 0

    def _commit(self, change: Change) -> None:
        if not self._sessions.store.commit(self._key, change):
            raise Displaced


@contextmanager
def staging(sessions: Sessions, key: SessionKey) -> Iterator[Staging]:
    """Removes the pieces unless the session was finished."""
    pieces = Staging(sessions, key)
    try:
        yield pieces
    finally:
        pieces.abandon()
