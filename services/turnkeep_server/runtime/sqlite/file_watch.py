"""Notices that a database's files were removed, replaced or cut short. SQLite would write on regardless."""

import os
import sqlite3
from pathlib import Path

from turnkeep.v1.errors_pb2 import ERROR_REASON_STORE_DAMAGED
from turnkeep_server.runtime.errors import CallError
from turnkeep_server.runtime.sqlite.connections import pragma


class FileWatch:
    def __init__(self, path: Path) -> None:
        """The database must be open, so that its log exists."""
        self._path = path
        # SQLite keeps the log beside the file that a symbolic link leads to.
        self.log = Path(f"{path.resolve()}-wal")
        self._opened = {each: each.stat() for each in (path, self.log)}
        self._last_seen = 0, 0  # The schema's version, and the least length that the file has under it.

    def check_presence(self) -> bool:
        """Raises if a file has gone. False if the database has shrunk, which `check_length` must judge."""
        for path, opened in self._opened.items():
            try:
                found = path.stat()
            except FileNotFoundError:
                raise _lost(path, "removed") from None
            if not os.path.samestat(found, opened):
                raise _lost(path, "replaced")
            if path is self._path:
                size = found.st_size
        return size >= self._last_seen[1]

    def check_length(self, db: sqlite3.Connection) -> None:
        """Needs a transaction. Only VACUUM shortens a database, and it changes the schema's version."""
        earlier_version, least_size = self._last_seen
        version, size = pragma(db, "schema_version"), self._path.stat().st_size
        if version == earlier_version and size < least_size:
            raise _lost(self._path, "cut short")
        self._last_seen = version, min(size, pragma(db, "page_count") * pragma(db, "page_size"))


def _lost(path: Path, fate: str) -> CallError:
    return CallError(
        ERROR_REASON_STORE_DAMAGED,
        f"{path} was {fate} while the server had it open, so writes would be lost. "
        "Export what can still be read, then stop the server and restore it.",
    )
