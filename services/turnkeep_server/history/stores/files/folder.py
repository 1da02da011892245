"""The folder of session files: which there are, and durable changes to them.

Files are `TENANT-USER-SESSION.json`, all digests: a user's files can be found and erased even when damaged.
"""

import errno
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from turnkeep_server.history.stores.interface import SessionKey, user_digest

_DIGEST = "[0-9a-f]" * 32
_NAME = f"{_DIGEST}-{_DIGEST}-{_DIGEST}"
_OWNER_LENGTH = 65
# Windows cannot open a folder, and some file systems cannot sync one.
_CANNOT_SYNC = (errno.EACCES, errno.EINVAL, errno.ENOTSUP)


class Folder:
    """For one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # So that finding one user's files does not cost a look at everyone's.
        self._names: defaultdict[str, set[str]] = defaultdict(set)
        self._listed_at: int | None = None

    def path_of(self, key: SessionKey) -> Path:
        return self.path / f"{_owner(key.tenant, key.user_id)}-{key.digest}.json"

    def files(self, tenant: str | None = None, user_id: str | None = None) -> list[Path]:
        # Someone has put a file in or taken one out, perhaps to restore it.
        if (changed_at := self._changed_at()) != self._listed_at:
            self._names.clear()
            for path in self.path.glob(f"{_NAME}.json"):
                self._names[path.name[:_OWNER_LENGTH]].add(path.name)
            self._listed_at = changed_at
        if tenant is not None and user_id is not None:
            return [self.path / name for name in self._names.get(_owner(tenant, user_id), ())]
        start = "" if tenant is None else user_digest(tenant, None)
        return [
            self.path / name for owner, own in self._names.items() if owner.startswith(start) for name in own
        ]

    def files_to_erase(self, tenant: str, user_id: str) -> list[Path]:
        """From the disk itself, since a folder's time is too coarse to rest an erasure on."""
        return list(self.path.glob(f"{_owner(tenant, user_id)}-{_DIGEST}.json"))

    def remove_unfinished(self) -> None:
        for leftover in self.path.glob(f"{_NAME}.tmp"):
            leftover.unlink()

    def replace(self, path: Path, chunks: Iterable[bytes]) -> None:
        temporary = path.with_suffix(".tmp")
        with self._changing():
            try:
                temporary.touch(mode=0o600)
                with temporary.open("wb") as file:
                    file.writelines(chunks)
                    file.flush()
                    os.fsync(file.fileno())
                temporary.replace(path)
            finally:
                temporary.unlink(missing_ok=True)
            self._names[path.name[:_OWNER_LENGTH]].add(path.name)

    def remove(self, paths: Iterable[Path]) -> None:
        with self._changing():
            for path in paths:
                path.unlink()
                owner = path.name[:_OWNER_LENGTH]
                self._names[owner].discard(path.name)
                if not self._names[owner]:
                    del self._names[owner]

    @contextmanager
    def _changing(self) -> Iterator[None]:
        current = self._changed_at() == self._listed_at
        yield
        if current:
            self._listed_at = self._changed_at()
        sync_folder(self.path)

    def _changed_at(self) -> int:
        return self.path.stat().st_mtime_ns


def _owner(tenant: str, user_id: str) -> str:
    return f"{user_digest(tenant, None)}-{user_digest(tenant, user_id)}"


def sync_folder(folder: Path) -> None:
    """Makes a new, renamed or removed name durable, where the system has a way to."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_SYNC:
            raise
