"""A call reads or rewrites a session's whole file, and one call runs at a time."""

import errno
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from turnkeep_server.history.decoding import is_damage
from turnkeep_server.history.stores.files.folder import Folder, sync_folder
from turnkeep_server.history.stores.files.session_file import SessionFile
from turnkeep_server.history.stores.interface import Change, Position, Query, SessionKey, Snapshot
from turnkeep_server.runtime.call import now_us
from turnkeep_server.runtime.errors import (
    CallError,
    StartupError,
    store_damaged,
    store_full,
    store_unavailable,
)
from turnkeep_server.runtime.locks import holding
from turnkeep_server.runtime.logs import log

_BUSY = store_unavailable("the folder is busy")
_LONGEST_WAIT = 60.0
_LARGE_BYTES = 1 << 18


class FileHistoryStore:
    def __init__(self, folder: Path) -> None:
        self._folder = Folder(folder)
        self._lock = threading.Lock()
        self._expiries: dict[Path, int] = {}
        # In memory until they are whole: a file that grew piece by piece would be rewritten for each.
        self._staged: dict[Path, SessionFile] = {}
        # The last large file that was read, and its signature, so that paging through it decodes it once.
        self._last_large: tuple[object, SessionFile] | None = None
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            sync_folder(folder.parent)
            self._ownership = FileLock(folder / "turnkeep.lock", thread_local=False)
            self._ownership.acquire(timeout=0)
            self._folder.remove_unfinished()
            for path in self._folder.files():
                try:
                    self._load(path)
                except CallError as error:
                    log.error("store.file_unreadable", problem=str(error))
        except Timeout:
            raise StartupError(
                f"Another process is using {folder}: a file store serves one at a time."
            ) from None
        except OSError as error:
            raise StartupError(f"Cannot open {folder}: {error.strerror}.") from None

    def read(self, key: SessionKey, query: Query) -> Snapshot | None:
        with self._exclusive():
            file = self._load(self._folder.path_of(key))
            return file.answer(query) if file else None

    def commit(self, key: SessionKey, change: Change) -> bool:
        path = self._folder.path_of(key)
        with self._exclusive():
            file = self._load(path)
            if (file.revision if file else None) != change.expected_revision:
                return False
            if file and change.receipt and change.receipt[0] in file.receipts:
                return False
            file = (file or SessionFile(key.tenant)).changed(change)
            if change.staged:
                if path.exists():
                    self._remove([path])
                self._staged[path] = file
            else:
                self._last_large = None
                self._folder.replace(path, file.encode())
                self._staged.pop(path, None)
            self._note_expiry(path, file)
            return True

    def delete(self, key: SessionKey, expected_revision: str | None) -> bool:
        path = self._folder.path_of(key)
        with self._exclusive():
            try:
                file = self._load(path)
                if file is None or expected_revision not in (None, file.revision):
                    return False
            except CallError as error:
                if expected_revision is not None or not is_damage(error):
                    raise
            self._remove([path])
            return True

    def delete_user(self, tenant: str, user_id: str) -> int:
        with self._exclusive():
            paths = [*self._folder.files_to_erase(tenant, user_id), *self._staged_of(tenant, user_id)]
            live = [path for path in paths if not self._has_expired(path)]
            self._remove(paths)
            return len(live)

    def list_heads(
        self, tenant: str, user_id: str | None, below: Position | None, limit: int
    ) -> list[bytes | CallError]:
        heads: dict[Position, bytes] = {}
        damaged: list[CallError] = []
        with self._exclusive():
            for path in [*self._folder.files(tenant, user_id), *self._staged_of(tenant, user_id)]:
                try:
                    if file := self._load(path):
                        position = Position(file.head.last_message_time.ToMicroseconds(), path.stem[-32:])
                        heads[position] = file.head.SerializeToString()
                except CallError as error:
                    if not is_damage(error):
                        raise
                    damaged.append(error)
        positions = [each for each in sorted(heads, reverse=True) if below is None or each < below]
        return [*damaged, *(heads[each] for each in positions[:limit])]

    def ping(self) -> None:
        if not os.access(self._folder.path, os.W_OK):
            raise store_unavailable("its folder is missing or cannot be written")

    def sweep(self) -> None:
        with self._exclusive():
            for path in list(filter(self._has_expired, self._expiries)):
                del self._expiries[path]
                # Read again, so that a file that was edited or damaged since is left alone.
                with suppress(CallError):
                    self._load(path)
                if self._has_expired(path):
                    self._remove([path])

    def close(self) -> None:
        self._ownership.release()

    def _staged_of(self, tenant: str, user_id: str | None) -> list[Path]:
        return [
            path
            for path, file in self._staged.items()
            if file.tenant == tenant and user_id in (None, file.head.user_id)
        ]

    def _load(self, path: Path) -> SessionFile | None:
        try:
            file = self._staged.get(path) or self._decode(path)
        except FileNotFoundError:
            return None
        self._note_expiry(path, file)
        return None if self._has_expired(path) else file

    def _decode(self, path: Path) -> SessionFile:
        status = path.stat()
        signature = path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if self._last_large and self._last_large[0] == signature:
            return self._last_large[1]
        file = SessionFile.decode(path.read_bytes(), str(path))
        if path != self._folder.path_of(SessionKey(file.tenant, file.head.user_id, file.head.session_id)):
            raise store_damaged(f"The file {path}")
        if status.st_size >= _LARGE_BYTES:
            self._last_large = signature, file
        return file

    def _note_expiry(self, path: Path, file: SessionFile) -> None:
        if file.head.HasField("expire_time"):
            self._expiries[path] = file.head.expire_time.ToMicroseconds()
        else:
            self._expiries.pop(path, None)

    def _has_expired(self, path: Path) -> bool:
        return path in self._expiries and self._expiries[path] <= now_us()

    def _remove(self, paths: list[Path]) -> None:
        self._last_large = None
        self._folder.remove([path for path in paths if self._staged.pop(path, None) is None])
        for path in paths:
            self._expiries.pop(path, None)

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        try:
            with holding(self._lock, _LONGEST_WAIT, _BUSY):
                # A vanished folder must not read as "no such session".
                self.ping()
                yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise store_full() from None
            raise store_unavailable("a file cannot be read or written") from None
