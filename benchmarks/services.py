"""Turnkeep's servers under test, on default settings, and what can be read off them."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Literal, TypeVar

import psutil

from benchmarks import snapshots
from benchmarks.corpus import Corpus
from tests.sidecar.parts import metric
from tests.support.redis_servers import RedisServer
from tests.support.servers import Server
from turnkeep import CacheClient, HistoryClient

Store = Literal["Redis", "SQLite"]
STORES: tuple[Store, Store] = "Redis", "SQLite"
Client = TypeVar("Client", CacheClient, HistoryClient)


@dataclass(frozen=True)
class Service(Generic[Client]):
    client: Client
    server: Server
    redis: RedisServer | None

    @property
    def store_url(self) -> str:
        return str(self.server.flags["store"])

    def resident_mb(self) -> float:
        return psutil.Process(self.server.process.pid).memory_info().rss / 1e6

    def embeddings(self) -> float:
        return metric(self.server, "turnkeep_cache_embedding_seconds_count")

    def lookups(self, **labels: str) -> float:
        return metric(self.server, "turnkeep_cache_lookups_total", **labels)


@contextmanager
def cache_replica(url: str, redis: RedisServer | None = None) -> Iterator[Service[CacheClient]]:
    with Server("cache", store=url, metrics_listen="127.0.0.1:0") as server:
        yield Service(server.cache(timeout=60), server, redis)


@contextmanager
def full_cache(store: Store, corpus: Corpus, size: int) -> Iterator[Service[CacheClient]]:
    if store == "Redis":
        dump = snapshots.redis_dump(corpus, size)
        # This Redis never saves, so it can read the kept file in place.
        with (
            RedisServer(dir=dump.parent, dbfilename=dump.name) as redis,
            cache_replica(redis.url, redis) as service,
        ):
            yield service
    else:
        with on_a_copy_of(snapshots.sqlite_file(corpus, size)) as service:
            yield service


@contextmanager
def on_a_copy_of(sqlite_file: Path) -> Iterator[Service[CacheClient]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        cache_replica(f"sqlite:///{shutil.copy(sqlite_file, folder)}") as service,
    ):
        yield service


@contextmanager
def empty_history(store: Store, appendfsync: str) -> Iterator[Service[HistoryClient]]:
    if store == "Redis":
        # A rewrite of the log would take a core from whichever contender happened to be running.
        with (
            RedisServer(appendonly="yes", appendfsync=appendfsync, auto_aof_rewrite_percentage=0) as redis,
            Server("history", store=redis.url) as server,
        ):
            yield Service(server.history(timeout=60), server, redis)
    else:
        with Server("history", store="sqlite:///history.db") as server:
            yield Service(server.history(timeout=60), server, None)
