"""Heads that a window has just read, so that the append which follows need not read them again."""

import threading

from cachetools import TTLCache

from turnkeep_server.history.stores.interface import SessionKey, Snapshot

_KEPT_BYTES = 8 << 20
_ENTRY_BYTES = 600  # What Python needs beside the head.
_KEPT_SECONDS = 120


class RecentHeads:
    """Only a guess: a change that was made from a stale head is refused by the store."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._heads: TTLCache[SessionKey, Snapshot] = TTLCache(
            _KEPT_BYTES, _KEPT_SECONDS, getsizeof=lambda snapshot: len(snapshot.head) + _ENTRY_BYTES
        )

    def keep(self, key: SessionKey, snapshot: Snapshot) -> None:
        if type(snapshot.head) is bytes and len(snapshot.head) < _KEPT_BYTES // 2:
            with self._lock:
                self._heads[key] = Snapshot(snapshot.revision, snapshot.head)

    def take(self, key: SessionKey) -> Snapshot | None:
        with self._lock:
            return self._heads.pop(key, None)

    def forget_user(self, tenant: str, user_id: str) -> None:
        with self._lock:
            for key in [key for key in self._heads if key[:2] == (tenant, user_id)]:
                self._heads.pop(key, None)

    def sweep(self) -> None:
        with self._lock:
            self._heads.expire()
