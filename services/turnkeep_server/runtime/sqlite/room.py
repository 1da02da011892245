"""Keeps enough of the disk back that a full store can still be emptied.

Even a deletion needs room, for its write-ahead log. So a file beside the database holds some, and
gives it up only for the length of a write that does not make the database longer.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from turnkeep_server.runtime.errors import store_full
from turnkeep_server.runtime.sqlite.connections import empty_log, pragma

MAX_RESERVE_BYTES = 8 << 20
_PLENTY_BYTES = 4 << 30  # No transaction takes so much, so above this none is measured.


class Room:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.reserve = path.with_name(f"{path.name}-reserve")
        self.reserve_bytes = min(MAX_RESERVE_BYTES, shutil.disk_usage(path.parent).total // 16)

    def is_plentiful(self) -> bool:
        # Some file systems report no size at all.
        return not self.reserve_bytes or self._free() > _PLENTY_BYTES

    def is_short(self) -> bool:
        return self._free() < 2 * self.reserve_bytes

    def release_reserve(self) -> None:
        with suppress(FileNotFoundError):
            os.truncate(self.reserve, 0)

    def take_reserve(self) -> None:
        """Takes as much of it as the disk has."""
        held = self._held()
        wanted = min(self.reserve_bytes - held, self._free())
        with (
            suppress(OSError),
            open(self.reserve, "ab", opener=_open_privately) as file,
        ):
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), held, wanted)
            else:
                file.write(os.urandom(max(wanted, 0)))

    def top_up(self) -> None:
        if self._held() < self.reserve_bytes and not self.is_short():
            self.take_reserve()

    @contextmanager
    def lent_if_short(self, db: sqlite3.Connection) -> Iterator[None]:
        """Goes around a write transaction."""
        short, failed = self.is_short(), True
        if short:
            self._make_room(db)
        try:
            yield
            failed = False
        finally:
            # A transaction that was rolled back leaves its log as long as it made it.
            if short or failed or self.is_short():
                self._make_room(db)
                self.take_reserve()

    @contextmanager
    def limiting_growth(self, db: sqlite3.Connection) -> Iterator[None]:
        """Goes inside a write transaction, and fails it if the file would grow into the reserve."""
        pages, free_pages = pragma(db, "page_count"), pragma(db, "freelist_count")
        yield
        added = pragma(db, "page_count") - pages
        if added > max(pragma(db, "freelist_count") - free_pages, 0):
            page_bytes = pragma(db, "page_size")
            # New pages are written twice: to the log, and later to the file. Some are in neither yet.
            for_the_log = min(added * page_bytes, -pragma(db, "cache_size") * 1024)
            for_the_file = (pages + added) * page_bytes - self._path.stat().st_size
            if self._free() + self._held() - for_the_log - for_the_file < self.reserve_bytes * 3 // 2:
                raise store_full()

    def can_shrink_file(self, db: sqlite3.Connection) -> bool:
        """Whether the disk is short, and the file so empty that a copy of its data fits in what is left."""
        page_bytes = pragma(db, "page_size")
        unused = pragma(db, "freelist_count") * page_bytes
        used = pragma(db, "page_count") * page_bytes - unused
        return self.is_short() and 2 * used < min(unused, self._free() + self._held())

    def _make_room(self, db: sqlite3.Connection) -> None:
        self.release_reserve()
        # Its failure must not be taken for that of a write, which may well have been committed.
        with suppress(sqlite3.DatabaseError):
            empty_log(db)

    def _free(self) -> int:
        return shutil.disk_usage(self._path.parent).free

    def _held(self) -> int:
        try:
            return self.reserve.stat().st_size
        except FileNotFoundError:
            return 0


def _open_privately(name: str, _flags: int) -> int:
    # Readable and not appending, which glibc needs where it has to emulate `posix_fallocate`.
    return os.open(name, os.O_RDWR | os.O_CREAT, 0o600)
