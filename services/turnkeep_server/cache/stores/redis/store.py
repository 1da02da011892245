"""A partition's entries, its vectors, and every index entry that names them are in one bucket."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from turnkeep_server.cache.stores.interface import OPEN_MS, Claim, Entry, EntryKey, Probe, Vector
from turnkeep_server.cache.stores.redis import scripts, upkeep
from turnkeep_server.cache.stores.redis.indexes import (
    QueryEngine,
    VectorIndex,
    VectorSets,
    choose_index,
    vector_field,
)
from turnkeep_server.runtime.digest import digest
from turnkeep_server.runtime.redis.client import Script
from turnkeep_server.runtime.redis.keyspace import BUCKETS, Info, Keyspace, evicts_any_key
from turnkeep_server.runtime.redis.node import Word, pairs
from turnkeep_server.runtime.redis.url import parse_redis_url

_FLOAT32 = np.dtype("<f4")
_MARGIN = 0.01  # Over twice what a vector set's int8 vectors can be off by, as a cosine distance.
_MAX_CANDIDATES = 256
_FAR_ROUNDS = 4  # Searches past dead entries that could not have hit. Beyond that, a miss names no neighbour.
_MAX_COUNTER = 2**63 - 1


class RedisCacheStore:
    def __init__(
        self,
        url: str,
        *,
        prefix: str,
        timeout: float,
        index: str,
        embedder_digest: str,
        dimensions: int,
        max_entries: int,
    ) -> None:
        self._url = parse_redis_url(url)
        self._keys = Keyspace(
            self._url,
            prefix=prefix,
            service="cache",
            format_version=scripts.FORMAT,
            buckets=BUCKETS if self._url.cluster else 1,
            timeout=timeout,
        )
        self._max_entries = max_entries
        self._vector_field = vector_field(embedder_digest)
        self._index_choice = index
        self._query_engine = QueryEngine(self._keys, embedder_digest, dimensions)
        self._index: VectorIndex = VectorSets()  # Until the server has been checked.
        self._keys.open(self._check_server)

    def probe(self, key: EntryKey, *, for_ticket: bool = False) -> Probe:
        row, epoch, lease_left_ms = self._run_on(key, scripts.PROBE, int(for_ticket), OPEN_MS)
        return Probe(_entry(key, row) if row else None, epoch.decode(), lease_left_ms)

    def nearest(
        self, tenant: str, partition: str, vector: Vector, limit: int, max_distance: float
    ) -> list[Entry]:
        # Twice as many as are wanted, since the index may rank near ties in another order.
        wanted = count = 2 * limit
        search = digest(tenant), partition, self._vector_field, wanted, float(max_distance), _MARGIN
        bucket, packed = self._keys.bucket_of(partition), _packed(vector)
        for rounds in itertools.count(1):
            candidates = self._checked_index().candidates(partition, packed, count)
            if candidates is None:
                return []
            rows, dead_up_to = self._keys.run(scripts.NEIGHBOURS, bucket, *search, count, *candidates)
            if not dead_up_to or (rounds >= _FAR_ROUNDS and float(dead_up_to) > max_distance + _MARGIN):
                break
            count = max(wanted, min(4 * count, _MAX_CANDIDATES))
        entries = [_entry(EntryKey(tenant, partition, prompt.decode()), row) for prompt, row in rows]
        if len(entries) > limit:
            entries.sort(key=lambda entry: 0.0 if entry.vector is None else -float(entry.vector @ vector))
        return entries[:limit]

    def put(self, entry: Entry, labels: Sequence[str], ttl_ms: int, epoch: str | None) -> bool:
        key = entry.key
        written = self._keys.run(
            scripts.PUT,
            self._keys.bucket_of(key.partition),
            digest(key.tenant),
            key.partition,
            key.prompt_digest,
            epoch or "",
            ttl_ms,
            " ".join(labels),
            entry.prompt,
            entry.response,
            entry.stored_us,
            self._vector_field,
            b"" if entry.vector is None else _packed(entry.vector),
            self._checked_index().tag(key.partition),
        )
        return bool(written)

    def claim(self, key: EntryKey, holder: str, lease_ms: int) -> Claim:
        return Claim[self._run_on(key, scripts.CLAIM, holder, lease_ms, OPEN_MS).decode()]

    def release(self, key: EntryKey, holder: str) -> bool:
        return bool(self._run_on(key, scripts.RELEASE, holder, OPEN_MS))

    def report(self, key: EntryKey, prompt_digest: str, distance: float) -> bool:
        return bool(self._run_on(key, scripts.REPORT, prompt_digest, repr(float(distance))))

    def invalidate(self, tenant: str, target: str | EntryKey) -> int:
        if isinstance(target, EntryKey):
            return int(self._run_on(target._replace(tenant=tenant), scripts.INVALIDATE, "", 1, 1)[0])
        deleted, buckets, ends_epoch = 0, self._keys.buckets, True
        while buckets:
            arguments = digest(tenant), "", target, scripts.BATCH, int(ends_epoch)
            replies = self._keys.run_each(scripts.INVALIDATE, [(bucket, arguments) for bucket in buckets])
            deleted += sum(live for live, _ in replies)
            buckets = [bucket for bucket, (_, remaining) in zip(buckets, replies, strict=True) if remaining]
            ends_epoch = False
        return deleted

    def erase(self, tenant: str, label: str) -> int:
        return self.invalidate(tenant, label)

    def count(self, tenant: str, label: str | None) -> int:
        return sum(self._keys.run_everywhere(scripts.COUNT, digest(tenant), label or ""))

    def add_counters(self, tenant: str, amounts: Mapping[str, int]) -> None:
        if words := [word for name, amount in amounts.items() for word in (name, min(amount, _MAX_COUNTER))]:
            self._counters(tenant, *words)

    def counters(self, tenant: str) -> dict[str, int]:
        return {name.decode(): int(amount) for name, amount in pairs(self._counters(tenant))}

    def ping(self) -> None:
        self._keys.ping()

    def sweep(self) -> None:
        upkeep.sweep(self._keys, self._max_entries)

    def close(self) -> None:
        self._keys.client.close()

    def _run_on(self, key: EntryKey, script: Script, *arguments: Word) -> Any:
        bucket, name = self._keys.bucket_of(key.partition), f"{key.partition}:{key.prompt_digest}"
        return self._keys.run(script, bucket, digest(key.tenant), name, *arguments)

    def _counters(self, tenant: str, *words: Word) -> Any:
        return self._keys.run(scripts.COUNTERS, self._keys.bucket_of(digest(tenant)), digest(tenant), *words)

    def _checked_index(self) -> VectorIndex:
        self._keys.require_checked()
        return self._index

    def _check_server(self, infos: list[Info]) -> None:
        self._index = choose_index(self._index_choice, self._keys, self._url, self._query_engine)
        if evicts_any_key(infos):
            self._keys.warn(
                "redis.may_evict",
                "A full Redis may delete the indexes by which Invalidate finds entries: "
                "set maxmemory-policy to noeviction or volatile-ttl.",
            )


def _packed(vector: Vector) -> bytes:
    return vector.astype(_FLOAT32, copy=False).tobytes()


def _entry(key: EntryKey, row: list[bytes]) -> Entry:
    _, prompt, response, stored_us, reports, *vector = row
    reported = (report.partition("=") for report in reports.decode().split())
    return Entry(
        key=key,
        prompt=prompt.decode(),
        response=response,
        vector=np.frombuffer(vector[0], _FLOAT32) if vector else None,
        stored_us=int(stored_us),
        reports={prompt_digest: float(distance) for prompt_digest, _, distance in reported},
    )
