"""Wipes what deletions left behind in a database's files: when it is needed, and once for all who wait.

The table `erasure` has one row, which replicas share and a restart keeps: `stained` says that a row
was deleted since the last wipe, `wipes` counts those, and `due_us` is when the next was promised.
"""

import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import NamedTuple

import filelock

from turnkeep_server.runtime.errors import store_damaged
from turnkeep_server.runtime.logs import log
from turnkeep_server.runtime.sqlite.connections import Patience, column, empty_log, unless_busy
from turnkeep_server.runtime.sqlite.unused_bytes import UnknownLayoutError, zero_unused_bytes

_READ_BYTES = 1 << 18


class Stains(NamedTuple):
    stained: bool
    wipes: int
    due_us: int | None


def read_stains(db: sqlite3.Connection) -> Stains:
    return Stains(*db.execute("SELECT stained, wipes, due_us FROM erasure").fetchone() or (True, 0, None))


def create_record(db: sqlite3.Connection, *, stained: bool) -> None:
    db.execute(
        """CREATE TABLE IF NOT EXISTS erasure (
            id INTEGER PRIMARY KEY, stained INTEGER NOT NULL, wipes INTEGER NOT NULL, due_us INTEGER)"""
    )
    db.execute("INSERT OR IGNORE INTO erasure VALUES (1, ?, 0, NULL)", (stained,))


def note_deletions(db: sqlite3.Connection, except_in: Collection[str]) -> None:
    """Makes each deletion on this connection set `stained`, in its own transaction."""
    tables = column(db, "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
    for table in set(tables).difference(except_in):
        db.execute(
            f"""CREATE TEMP TRIGGER "stained_by_{table}" AFTER DELETE ON main."{table}"
            BEGIN UPDATE erasure SET stained = 1 WHERE NOT stained; END"""
        )


class Wiper:
    def __init__(self, path: Path, timeout: float) -> None:
        self._path = path
        self._lock_path = f"{path.resolve()}-wiping"
        self._timeout = timeout
        self._file: FileIO | None = None
        self.last_seconds = 0.0

    def is_wiping(self) -> bool:
        """In this process or another."""
        lock = self._lock()
        if _acquired(lock):
            lock.release()
            return False
        return True

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Waits for other wipes. Meanwhile, writers in every process wait past their timeout."""
        lock = self._lock()
        Patience(float("inf")).until(lambda: _acquired(lock, 0.1), "another erasure is running")
        try:
            yield
        finally:
            lock.release()

    def wipe(self, db: sqlite3.Connection, write_ahead_log: Path) -> None:
        """Takes a connection of its own: its commit then makes all others drop the pages that they hold."""
        started = time.monotonic()

        def lock_with_empty_log() -> bool:
            if not (empty_log(db) and unless_busy(db, "BEGIN IMMEDIATE")):
                return False
            if write_ahead_log.stat().st_size:
                db.rollback()
            return db.in_transaction

        Patience(self._timeout).until(
            lock_with_empty_log, "a long read keeps deleted data in its log; call again"
        )
        # Kept open: closing any descriptor of the file would drop this process's locks on it.
        self._file = self._file or self._path.open("r+b", buffering=0)
        with db, open(self._file.fileno(), "r+b", _READ_BYTES, closefd=False) as file:
            try:
                zero_unused_bytes(file, column(db, "SELECT rootpage FROM sqlite_master WHERE rootpage"))
            except UnknownLayoutError:
                raise store_damaged(f"The database {self._path}") from None
            db.execute("REPLACE INTO erasure VALUES (1, 0, ?, NULL)", (read_stains(db).wipes + 1,))
        self.last_seconds = time.monotonic() - started
        log.info("sqlite.wiped", file=str(self._path), seconds=round(self.last_seconds, 3))

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _lock(self) -> filelock.BaseFileLock:
        return filelock.FileLock(self._lock_path, mode=0o600)


def _acquired(lock: filelock.BaseFileLock, seconds: float = 0) -> bool:
    try:
        lock.acquire(timeout=seconds, poll_interval=0.01)
    except filelock.Timeout:
        return False
    return True
