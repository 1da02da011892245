"""One service's keys in Redis: their buckets, their format, and whether the server is fit to hold them."""

import itertools
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import structlog
from redis.crc import REDIS_CLUSTER_HASH_SLOTS

from turnkeep.v1.errors_pb2 import ERROR_REASON_FORMAT_TOO_NEW
from turnkeep_server.runtime.errors import CallError, StartupError, store_unavailable
from turnkeep_server.runtime.redis.client import READS, RUNS_WHEN_FULL, Bucket, RedisClient, Script
from turnkeep_server.runtime.redis.errors import NEEDS_CLUSTER_URL, RedisFailure
from turnkeep_server.runtime.redis.node import Command, Word
from turnkeep_server.runtime.redis.url import RedisUrl

BUCKETS = 64  # Stored data depends on this, and on how `_buckets` and `bucket_of` choose.
SWEEP_SECONDS = 0.3  # A sweep starts no more batches after this long.

_HERE = Path(__file__).parent
_FORMAT = Script(RUNS_WHEN_FULL, _HERE / "format.lua")
_FORBIDDEN = Script(READS, _HERE / "forbidden.lua")
_CALLED = re.compile(r"(?:call|in_batches)\('([A-Z]+)'")

_log = structlog.get_logger()

Info = dict[str, str]  # What one primary's INFO says.


def _buckets(stem: str, count: int) -> list[Bucket]:
    """Tags each of `count` equal ranges of slots by the first number in it, so shards get even shares."""
    found: dict[int, Bucket] = {}
    numbers = itertools.count()
    while len(found) < count:
        bucket = Bucket.tagged(stem, str(next(numbers)))
        found.setdefault(bucket.slot * count // REDIS_CLUSTER_HASH_SLOTS, bucket)
    return [found[index] for index in range(count)]


def commands_in(scripts: Iterable[Script]) -> set[str]:
    return {name for script in scripts for name in _CALLED.findall(script.source)}


class Keyspace:
    """Runs nothing until the server has been checked, nor while it holds a newer format."""

    def __init__(
        self, url: RedisUrl, *, prefix: str, service: str, format_version: int, buckets: int, timeout: float
    ) -> None:
        self.client = RedisClient(url, timeout)
        self.stem = f"{prefix}:{service}"
        self.buckets = _buckets(self.stem, buckets)
        self._cluster = url.cluster
        self._service = service
        self._format_version = format_version
        self._meta = Bucket.tagged(self.stem, "meta")
        self._check_server: Callable[[list[Info]], None] = lambda _: None
        self._checked = False
        self.check_on_ping: Callable[[], None] = lambda: None

    def open(self, check_server: Callable[[list[Info]], None]) -> None:
        """Checks the server, now or once it is up. `check_server` refuses it with a `StartupError`."""
        self._check_server = check_server
        try:
            self._check()
        except CallError as error:
            if isinstance(error, RedisFailure) and error.misconfiguration:
                raise StartupError(
                    f"Cannot use the {self._service} store: {error.misconfiguration}."
                ) from None
            if error.reason == ERROR_REASON_FORMAT_TOO_NEW:
                raise StartupError(str(error)) from None
            _log.warning("redis.not_ready", service=self._service, cause=str(error))

    def bucket_of(self, name: str) -> Bucket:
        return self.buckets[zlib.crc32(name.encode()) % len(self.buckets)]

    def run(self, script: Script, bucket: Bucket, *arguments: Word) -> Any:
        self.require_checked()
        return self.client.run(script, bucket, arguments)

    def run_everywhere(self, script: Script, *arguments: Word) -> list[Any]:
        return self.run_each(script, [(bucket, arguments) for bucket in self.buckets])

    def run_each(self, script: Script, calls: Sequence[tuple[Bucket, Command]]) -> list[Any]:
        self.require_checked()
        return self.client.run_each(script, calls)

    def ping(self) -> None:
        self.require_checked()
        self.client.discover()
        self._check_format()
        self.client.ask_primaries(("PING",))
        self.check_on_ping()

    def require_checked(self) -> None:
        if not self._checked:
            try:
                self._check()
            except StartupError as error:
                raise store_unavailable(str(error).removesuffix(".")) from None

    def require_commands(self, names: Iterable[str]) -> None:
        if forbidden := self.client.run(_FORBIDDEN, self.buckets[0], tuple(sorted(names))):
            missing = " ".join(f"+{name.decode().lower()}" for name in forbidden)
            raise StartupError(f"The Redis user of the {self._service} store also needs {missing}.")

    def warn(self, event: str, problem: str) -> None:
        _log.warning(event, service=self._service, problem=problem)

    def _check(self) -> None:
        self.client.discover()
        self.require_commands(commands_in([_FORMAT]))
        infos = self._infos()
        if not self._cluster and any(info.get("cluster_enabled") == "1" for info in infos):
            raise StartupError(f"Cannot use the {self._service} store: {NEEDS_CLUSTER_URL}.")
        self._check_format()
        self._check_server(infos)
        self._checked = True

    def _check_format(self) -> None:
        try:
            self.client.run(_FORMAT, self._meta, (self._format_version,))
        except CallError as error:
            if error.reason == ERROR_REASON_FORMAT_TOO_NEW:
                self._checked = False
            raise

    def _infos(self) -> list[Info]:
        try:
            texts = self.client.ask_primaries(("INFO",))
        except RedisFailure as error:
            if not error.mentions("no permissions", "unknown command"):
                raise
            self.warn("redis.settings_unknown", "Without INFO, eviction and persistence cannot be checked.")
            return []
        return [dict(re.findall(r"^(\w+):(\S*)", text.decode(errors="replace"), re.M)) for text in texts]


def evicts_any_key(infos: list[Info]) -> bool:
    return any(info.get("maxmemory_policy", "").startswith("allkeys") for info in infos)
