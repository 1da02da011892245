"""A SQLite database for a store: durable, versioned, and shared by threads and processes."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from turnkeep_server.runtime.errors import (
    CallError,
    StartupError,
    format_too_new,
    store_damaged,
    store_full,
    store_unavailable,
)
from turnkeep_server.runtime.locks import holding

_BUSY = store_unavailable("the database is busy")
_SWEEP_ROWS = 500
_SWEEP_BATCHES = 20

# The steps that lead to one format version from the one before it: statements, or functions.
Migration = Sequence[str | Callable[[sqlite3.Connection], None]]


def column(db: sqlite3.Connection, sql: str, *values: object) -> list[Any]:
    return [row[0] for row in db.execute(sql, values)]


class Database:
    """One connection writes and another reads, so that reads do not wait for a sync."""

    def __init__(
        self, path: Path | None, *, application_id: int, migrations: Sequence[Migration], timeout: float
    ) -> None:
        """The first migration creates version 1. A released one never changes."""
        self._path = path
        self._name = f"The database {path or 'in memory'}"
        self._application_id = application_id
        self._version = len(migrations)
        self._timeout = timeout
        try:
            with self._translated():
                self._open(migrations)
        except OSError as error:
            raise StartupError(f"Cannot open {path}: {error.strerror}.") from None
        except CallError as error:
            raise StartupError(f"Cannot open {path}. {error}") from None

    def _open(self, migrations: Sequence[Migration]) -> None:
        if self._path:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Not `open`: closing a second descriptor would drop this process's locks on the file.
            if not self._path.exists():
                self._path.touch(mode=0o600)
        self._writer = self._connect(), threading.Lock()
        # Checked before anything is written, the journal mode included.
        with self._transaction(self._writer, "BEGIN") as db:
            self._is_new(db)
        self._use_write_ahead_log()
        # One transaction: a kill leaves the old version whole, and a second replica finds the work done.
        with self.writing() as db:
            found = 0 if self._is_new(db) else db.execute("PRAGMA user_version").fetchone()[0]
            if found < self._version:
                for step in chain.from_iterable(migrations[found:]):
                    db.execute(step) if isinstance(step, str) else step(db)
                db.execute(f"PRAGMA application_id = {self._application_id}")
                db.execute(f"PRAGMA user_version = {self._version}")
        self._reader = (self._connect(), threading.Lock()) if self._path else self._writer

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(
            self._path or ":memory:", timeout=self._timeout, isolation_level=None, check_same_thread=False
        )
        for pragma in ("synchronous = FULL", "fullfsync = ON", "foreign_keys = ON", "secure_delete = ON"):
            db.execute(f"PRAGMA {pragma}")
        return db

    def _use_write_ahead_log(self) -> None:
        # This one statement ignores the busy timeout, and replicas may start together.
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                self._writer[0].execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _is_new(self, db: sqlite3.Connection) -> bool:
        if db.execute("PRAGMA application_id").fetchone()[0] == self._application_id:
            return False
        if db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise StartupError(f"{self._name} belongs to another service or program: give each its own file.")
        return True

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._transaction(self._reader, "BEGIN")

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        """A transaction that is on disk when the block ends."""
        return self._transaction(self._writer, "BEGIN IMMEDIATE")

    def ping(self) -> None:
        with self.reading():
            pass

    def delete_due(self, table: str, time_column: str, due: int) -> None:
        """Deletes rows whose time has come, in batches so that other writes get their turn."""
        rows = f"SELECT rowid FROM {table} WHERE {time_column} <= ? LIMIT {_SWEEP_ROWS}"
        for _ in range(_SWEEP_BATCHES):
            with self.reading() as db:
                if not column(db, rows, due):
                    return
            with self.writing() as db:
                db.execute(f"DELETE FROM {table} WHERE rowid IN ({rows})", (due,))

    def scrub(self) -> None:
        """Rewrites the files without deleted bytes: `secure_delete` misses copies left by page splits."""
        db, lock = self._writer
        with holding(lock, self._timeout, _BUSY), self._translated():
            db.execute("VACUUM")
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise store_unavailable("a long read keeps deleted data in its log; call again")

    def close(self) -> None:
        for db, lock in (self._reader, self._writer):
            with holding(lock, self._timeout, _BUSY):
                db.close()

    @contextmanager
    def _transaction(
        self, connection: "tuple[sqlite3.Connection, threading.Lock]", begin: str
    ) -> Iterator[sqlite3.Connection]:
        db, lock = connection
        with holding(lock, self._timeout, _BUSY), self._translated():
            db.execute(begin)
            with db:
                # Each time, since a newer replica may migrate the file under this one.
                found = db.execute("PRAGMA user_version").fetchone()[0]
                if found > self._version:
                    raise format_too_new(self._name, found, self._version)
                yield db

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            match getattr(error, "sqlite_errorcode", 0) & 0xFF:
                case sqlite3.SQLITE_FULL:
                    raise store_full() from None
                case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                    raise store_damaged(self._name) from None
                case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                    raise store_unavailable("another process holds the database") from None
                case sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY:
                    raise store_unavailable("its file cannot be read or written") from None
            raise
