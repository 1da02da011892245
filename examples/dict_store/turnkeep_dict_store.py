"""A history store in a dict, to show the interface. It keeps nothing past its process, and scans to list.

One lock stands where a real store has a transaction.
"""

import threading
from dataclasses import dataclass, field

from turnkeep_server.stores import (
    RECEIPTS_KEPT,
    Change,
    HistoryStore,
    Position,
    Query,
    Record,
    SessionKey,
    Snapshot,
    StartupError,
    StoreOptions,
    now_us,
    take,
)


def open_store(url: str, options: StoreOptions) -> HistoryStore:
    if url != "dict://":
        raise StartupError("The dict store takes no address: write dict://.")
    return DictStore()


@dataclass
class Stored:
    latest: Change
    records: dict[int, Record] = field(default_factory=dict)
    state: dict[str, str] = field(default_factory=dict)
    summary: bytes = b""
    receipts: dict[str, str] = field(default_factory=dict)

    @property
    def live(self) -> bool:
        return self.latest.expire_us is None or self.latest.expire_us > now_us()


class DictStore:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sessions: dict[SessionKey, Stored] = {}

    def read(self, key: SessionKey, query: Query) -> Snapshot | None:
        with self._lock:
            if (stored := self._find(key)) is None:
                return None
            snapshot = Snapshot(stored.latest.revision, stored.latest.head)
            records = stored.records.values()
            if span := query.messages:
                ordered = reversed(records) if span.newest_first else records
                inside = (each.data for each in ordered if span.after < each.sequence < span.before)
                snapshot.messages, snapshot.more = take(span, inside)
            if query.pinned:
                snapshot.pinned = [each.data for each in records if each.pinned]
            if query.state:
                snapshot.state = dict(stored.state)
            if query.summary:
                snapshot.summary = stored.summary
            if query.sequences:
                first, last = query.sequences
                snapshot.sequences = [number for number in stored.records if first <= number <= last]
            if query.receipt:
                snapshot.receipt = stored.receipts.get(query.receipt)
            return snapshot

    def commit(self, key: SessionKey, change: Change) -> bool:
        with self._lock:
            stored = self._find(key)
            if (stored.latest.revision if stored else None) != change.expected_revision:
                return False
            if stored and change.receipt and change.receipt[0] in stored.receipts:
                return False
            stored = self._sessions[key] = stored or Stored(change)
            stored.latest = change
            for number in change.remove:
                del stored.records[number]
            stored.records |= {record.sequence: record for record in change.add}
            for name in change.remove_state:
                stored.state.pop(name, None)
            stored.state |= change.set_state
            if change.summary is not None:
                stored.summary = change.summary
            if change.receipt:
                stored.receipts = dict([*stored.receipts.items(), change.receipt][-RECEIPTS_KEPT:])
            return True

    def delete(self, key: SessionKey, expected_revision: str | None) -> bool:
        with self._lock:
            stored = self._find(key)
            if stored is None or expected_revision not in (None, stored.latest.revision):
                return False
            del self._sessions[key]
            return True

    def delete_user(self, tenant: str, user_id: str) -> int:
        with self._lock:
            owned = [key for key in self._sessions if (key.tenant, key.user_id) == (tenant, user_id)]
            return sum(self._sessions.pop(key).live for key in owned)

    def list_heads(self, tenant: str, user_id: str | None, below: Position | None, limit: int) -> list[bytes]:
        with self._lock:
            heads = {
                Position(stored.latest.last_message_us, key.digest): stored.latest.head
                for key, stored in self._sessions.items()
                if key.tenant == tenant and user_id in (None, key.user_id) and stored.live
            }
        return [heads[each] for each in sorted(heads, reverse=True) if below is None or each < below][:limit]

    def sweep(self) -> None:
        with self._lock:
            self._sessions = {key: stored for key, stored in self._sessions.items() if stored.live}

    def ping(self) -> None:
        """A dict can always serve."""

    def close(self) -> None:
        self._sessions.clear()

    def _find(self, key: SessionKey) -> Stored | None:
        stored = self._sessions.get(key)
        return stored if stored and stored.live else None
