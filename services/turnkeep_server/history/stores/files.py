"""History as one JSON file a session, for small setups that people want to read.

Files are `TENANT-USER-SESSION.json`, all digests: a user's files can be found and erased even when damaged.
"""

import errno
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from turnkeep_server.history.stores.interface import (
    RECEIPTS_KEPT,
    Change,
    Position,
    Query,
    SessionKey,
    Snapshot,
    take,
)
from turnkeep_server.history.stores.session_file import SessionFile
from turnkeep_server.runtime.call import now_us
from turnkeep_server.runtime.digest import digest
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
_DIGEST = "[0-9a-f]" * 32


class FileHistoryStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._expiries: dict[Path, int] = {}
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _sync_folder(folder.parent)
            self._ownership = FileLock(folder / "turnkeep.lock", thread_local=False)
            self._ownership.acquire(timeout=0)
            for leftover in folder.glob(f"{_DIGEST}-{_DIGEST}-{_DIGEST}.tmp"):
                leftover.unlink()
            for path in self._files():
                try:
                    self._note_expiry(path, self._load_any(path))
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
            file = self._load(self._path(key))
        if file is None:
            return None
        snapshot = Snapshot(file.revision, file.head.SerializeToString())
        if span := query.messages:
            inside = [record.data for record in file.records if span.after < record.sequence < span.before]
            snapshot.messages, snapshot.more = take(span, reversed(inside) if span.newest_first else inside)
        if query.pinned:
            snapshot.pinned = [record.data for record in file.records if record.pinned]
        if query.sequences:
            first, last = query.sequences
            snapshot.sequences = [each.sequence for each in file.records if first <= each.sequence <= last]
        snapshot.state = file.state if query.state else {}
        snapshot.summary = file.summary if query.summary else b""
        snapshot.receipt = file.receipts.get(query.receipt or "")
        return snapshot

    def commit(self, key: SessionKey, change: Change) -> bool:
        path = self._path(key)
        with self._exclusive():
            file = self._load(path)
            if (file.revision if file else None) != change.expected_revision:
                return False
            file = file or SessionFile(key.tenant)
            _apply(change, file)
            self._replace(path, file.encode())
            self._note_expiry(path, file)
            return True

    def delete(self, key: SessionKey, expected_revision: str) -> bool:
        path = self._path(key)
        with self._exclusive():
            file = self._load(path)
            if file is None or file.revision != expected_revision:
                return False
            self._remove([path])
            return True

    def delete_user(self, tenant: str, user_id: str) -> int:
        with self._exclusive():
            paths = self._files(tenant, user_id)
            live = [path for path in paths if not self._has_expired(path)]
            self._remove(paths)
            return len(live)

    def list_heads(self, tenant: str, user_id: str | None, below: Position | None, limit: int) -> list[bytes]:
        heads = {}
        with self._exclusive():
            for path in self._files(tenant, user_id):
                if file := self._load(path):
                    position = Position(file.head.last_message_time.ToMicroseconds(), path.stem[-32:])
                    heads[position] = file.head.SerializeToString()
        return [heads[each] for each in sorted(heads, reverse=True) if below is None or each < below][:limit]

    def ping(self) -> None:
        if not os.access(self._folder, os.W_OK):
            raise store_unavailable("its folder is missing or cannot be written")

    def sweep(self) -> None:
        with self._exclusive():
            for path in list(filter(self._has_expired, self._expiries)):
                del self._expiries[path]
                # Read again, so that a file that was edited or damaged since is left alone.
                with suppress(CallError, FileNotFoundError):
                    self._note_expiry(path, self._load_any(path))
                if self._has_expired(path):
                    self._remove([path])

    def close(self) -> None:
        self._ownership.release()

    def _path(self, key: SessionKey) -> Path:
        return self._folder / f"{digest(key.tenant)}-{digest(key.tenant, key.user_id)}-{key.digest}.json"

    def _files(self, tenant: str | None = None, user_id: str | None = None) -> list[Path]:
        owner = _DIGEST if tenant is None or user_id is None else digest(tenant, user_id)
        return list(
            self._folder.glob(f"{_DIGEST if tenant is None else digest(tenant)}-{owner}-{_DIGEST}.json")
        )

    def _load_any(self, path: Path) -> SessionFile:
        file = SessionFile.decode(path.read_bytes(), str(path))
        if path != self._path(SessionKey(file.tenant, file.head.user_id, file.head.session_id)):
            raise store_damaged(f"The file {path}")
        return file

    def _load(self, path: Path) -> SessionFile | None:
        if not path.exists():
            return None
        file = self._load_any(path)
        self._note_expiry(path, file)
        return None if self._has_expired(path) else file

    def _note_expiry(self, path: Path, file: SessionFile) -> None:
        if file.head.HasField("expire_time"):
            self._expiries[path] = file.head.expire_time.ToMicroseconds()
        else:
            self._expiries.pop(path, None)

    def _has_expired(self, path: Path) -> bool:
        return path in self._expiries and self._expiries[path] <= now_us()

    def _replace(self, path: Path, data: bytes) -> None:
        temporary = path.with_suffix(".tmp")
        try:
            temporary.touch(mode=0o600)
            with temporary.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
        _sync_folder(self._folder)

    def _remove(self, paths: list[Path]) -> None:
        for path in paths:
            path.unlink()
            self._expiries.pop(path, None)
        _sync_folder(self._folder)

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


def _apply(change: Change, file: SessionFile) -> None:
    file.revision = change.revision
    file.head.ParseFromString(change.head)
    removed = set(change.remove)
    file.records = [*(record for record in file.records if record.sequence not in removed), *change.add]
    for key in change.remove_state:
        file.state.pop(key, None)
    file.state.update(change.set_state)
    if change.summary is not None:
        file.summary = change.summary
    if change.receipt:
        file.receipts = dict([*file.receipts.items(), change.receipt][-RECEIPTS_KEPT:])


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
