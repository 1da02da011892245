"""Connections to one database, and the waits for them."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from turnkeep_server.runtime.call import seconds_left
from turnkeep_server.runtime.errors import store_unavailable
from turnkeep_server.runtime.sqlite.errors import code_of

# A wait is cut into slices, so that it can end with its caller or outlast an erasure.
_SLICE_SECONDS = 0.1
_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",
    "foreign_keys = ON",
    "secure_delete = ON",
    # Otherwise a statement's undo log, users' text included, goes to the system's temporary folder.
    "temp_store = MEMORY",
    f"journal_size_limit = {8 << 20}",
)


def column(db: sqlite3.Connection, sql: str, *values: object) -> list[Any]:
    return [row[0] for row in db.execute(sql, values)]


def pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])


def connect(path: Path | None, timeout: float) -> sqlite3.Connection:
    db = sqlite3.connect(path or ":memory:", timeout=timeout, isolation_level=None, check_same_thread=False)
    for each in _PRAGMAS:
        db.execute(f"PRAGMA {each}")
    return db


def wait_in_slices(db: sqlite3.Connection) -> None:
    """From now on its statements give up soon, and are for `Patience` to repeat."""
    db.execute(f"PRAGMA busy_timeout = {int(_SLICE_SECONDS * 1000)}")


def unless_busy(db: sqlite3.Connection, sql: str) -> bool:
    try:
        db.execute(sql)
    except sqlite3.OperationalError as error:
        if code_of(error) != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True


def empty_log(db: sqlite3.Connection) -> bool:
    """Moves the write-ahead log into the file. False if another connection is in the way."""
    return not pragma(db, "wal_checkpoint(TRUNCATE)")


class Patience:
    """Repeats an attempt for the store's timeout, not counting time for which there is an excuse."""

    def __init__(self, timeout: float, excused: Callable[[], bool] = lambda: False) -> None:
        self._timeout = timeout
        self._excused = excused

    def until(self, attempt: Callable[[], bool], cause: str) -> None:
        give_up = time.monotonic() + self._timeout
        while not attempt():
            seconds_left(0)
            if self._excused():
                give_up = time.monotonic() + self._timeout
            elif time.monotonic() > give_up:
                raise store_unavailable(cause)
            time.sleep(0.001)  # SQLite refuses some statements without waiting.


class Pool:
    """Lends each of its connections to one thread at a time."""

    def __init__(self, connections: list[sqlite3.Connection], patience: Patience) -> None:
        self._size = len(connections)
        self._idle = connections
        self._free = threading.Lock() if self._size == 1 else threading.Semaphore(self._size)
        self._patience = patience

    @contextmanager
    def borrowed(self) -> Iterator[sqlite3.Connection]:
        self._wait()
        db = self._idle.pop()  # The one used last has the warmest page cache.
        try:
            seconds_left(0)  # The caller may have left during the wait.
            yield db
        finally:
            self._idle.append(db)
            self._free.release()

    def close(self) -> None:
        for _ in range(self._size):
            self._wait()
        for db in self._idle:
            db.close()
            self._free.release()

    def _wait(self) -> None:
        self._patience.until(lambda: self._free.acquire(timeout=_SLICE_SECONDS), "the database is busy")
