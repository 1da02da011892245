"""A partition's entries, its vectors, and every index entry that names them are in one bucket."""

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from turnkeep_server.cache.stores import marks
from turnkeep_server.cache.stores.damage import decoding
from turnkeep_server.cache.stores.interface import (
    OPEN_MS,
    Claim,
    Entry,
    EntryKey,
    Probe,
    Record,
    Vector,
    Version,
)
from turnkeep_server.cache.stores.redis import scripts, upkeep
from turnkeep_server.cache.stores.redis.indexes import (
    QueryEngine,
    VectorIndex,
    VectorSets,
    choose_index,
    vector_field,
)
from turnkeep_server.cache.stores.redis.tallies import RedisTallies
from turnkeep_server.runtime.digest import digest
from turnkeep_server.runtime.redis.client import Bucket, Script
from turnkeep_server.runtime.redis.keyspace import BUCKETS, Info, Keyspace, evicts_any_key
from turnkeep_server.runtime.redis.node import Word, pairs
from turnkeep_server.runtime.redis.url import parse_redis_url

_FLOAT32 = np.dtype("<f4")
_MARGIN = 0.01  # Over twice what a vector set's int8 vectors can be off by, as a cosine distance.
_MAX_CANDIDATES = 256
_FAR_ROUNDS = 4  # Searches past dead entries that could not have hit. Beyond that, a miss names no neighbour.
_PLACE = re.compile("([0-9]{15}):([0-9a-f]{32}:[0-9a-f]{32})")


class RedisCacheStore(RedisTallies):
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
        return Probe(_entry(key, row) if row else None, marks.encode_epoch(epoch), lease_left_ms)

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
        for entry in entries:
            with decoding(entry.key):
                if entry.vector is None or entry.vector.shape != vector.shape:
                    raise ValueError
        if len(entries) > limit:
            entries.sort(key=lambda entry: 0.0 if entry.vector is None else -float(entry.vector @ vector))
        return entries[:limit]

    def put(self, entry: Entry, labels: Sequence[str], ttl_ms: int, epoch: str | None) -> bool:
        key = entry.key
        since, covering = ("", []) if epoch is None else marks.decode_epoch(epoch, key, labels)
        written = self._keys.run(
            scripts.PUT,
            self._keys.bucket_of(key.partition),
            digest(key.tenant),
            key.partition,
            key.prompt_digest,
            since,
            ttl_ms,
            " ".join(labels),
            entry.prompt,
            entry.response,
            entry.stored_us,
            self._vector_field,
            b"" if entry.vector is None else _packed(entry.vector),
            self._checked_index().tag(key.partition),
            " ".join(covering),
            entry.link,
            entry.origin,
        )
        return bool(written)

    def invalidated(self, key: EntryKey, labels: Sequence[str], epoch: str) -> bool:
        since, covering = marks.decode_epoch(epoch, key, labels)
        return bool(self._run_on(key, scripts.INVALIDATED, since, " ".join(covering)))

    def read(self, keys: Sequence[EntryKey], *, answers: bool = True) -> list[Record]:
        rows = self._run_on_many(scripts.READ, [(key, ()) for key in keys], self._vector_field, int(answers))
        return [_record(key, rows[key]) for key in keys if rows[key]]

    def page(self, tenant: str, label: str, after: str, limit: int) -> list[tuple[str, EntryKey]]:
        place = _PLACE.fullmatch(after)
        if after and not place:
            raise ValueError
        start = (int(place[1]), place[2]) if place else ("+inf", "")
        replies = self._keys.run_everywhere(scripts.PAGE, digest(tenant), label, *start, limit)
        places = [f"{expiry:015}:{name.decode()}" for reply in replies for name, expiry in pairs(reply)]
        return [(each, EntryKey(tenant, *each.split(":")[1:])) for each in sorted(places)[::-1][:limit]]

    def add_hits(self, hits: Mapping[Version, int]) -> None:
        self._run_on_many(scripts.ANNOTATE, [(key, (stored, n)) for (key, stored), n in hits.items()], "hits")

    def set_links(self, links: Mapping[Version, str]) -> None:
        changes = [(key, (stored, link)) for (key, stored), link in links.items()]
        self._run_on_many(scripts.ANNOTATE, changes, "link")

    def claim(self, key: EntryKey, holder: str, lease_ms: int) -> Claim:
        return Claim[self._run_on(key, scripts.CLAIM, holder, lease_ms, OPEN_MS).decode()]

    def release(self, key: EntryKey, holder: str) -> bool:
        return bool(self._run_on(key, scripts.RELEASE, holder, OPEN_MS))

    def report(self, key: EntryKey, prompt_digest: str, distance: float) -> bool:
        return bool(self._run_on(key, scripts.REPORT, prompt_digest, repr(float(distance))))

    def invalidate(self, tenant: str, target: str | EntryKey) -> int:
        mark = marks.mark_of(target)
        if isinstance(target, EntryKey):
            return int(self._run_on(target._replace(tenant=tenant), scripts.INVALIDATE, "", 1, mark)[0])
        deleted, buckets = 0, self._keys.buckets
        while buckets:
            arguments = digest(tenant), "", target, scripts.BATCH, mark
            replies = self._keys.run_each(scripts.INVALIDATE, [(bucket, arguments) for bucket in buckets])
            deleted += sum(live for live, _ in replies)
            buckets = [bucket for bucket, (_, remaining) in zip(buckets, replies, strict=True) if remaining]
            mark = ""
        return deleted

    def erase(self, tenant: str, label: str) -> int:
        return self.invalidate(tenant, label)

    def count(self, tenant: str, label: str | None) -> int:
        return sum(self._keys.run_everywhere(scripts.COUNT, digest(tenant), label or ""))

    def ping(self) -> None:
        self._keys.ping()

    def sweep(self) -> None:
        upkeep.sweep(self._keys, self._max_entries)

    def close(self) -> None:
        self._keys.client.close()

    def _run_on(self, key: EntryKey, script: Script, *arguments: Word) -> Any:
        bucket, name = self._keys.bucket_of(key.partition), f"{key.partition}:{key.prompt_digest}"
        return self._keys.run(script, bucket, digest(key.tenant), name, *arguments)

    def _run_on_many(
        self, script: Script, items: Sequence[tuple[EntryKey, Sequence[Word]]], *shared: Word
    ) -> dict[EntryKey, Any]:
        """The script gets `shared` and then each entry's tenant, name and words. It replies for each."""
        by_bucket: defaultdict[Bucket, list[tuple[EntryKey, Sequence[Word]]]] = defaultdict(list)
        for key, words in items:
            named = digest(key.tenant), f"{key.partition}:{key.prompt_digest}", *words
            by_bucket[self._keys.bucket_of(key.partition)].append((key, named))
        batches = [
            (bucket, own[start : start + scripts.BATCH])
            for bucket, own in by_bucket.items()
            for start in range(0, len(own), scripts.BATCH)
        ]
        calls = [(bucket, (*shared, *(w for _, words in batch for w in words))) for bucket, batch in batches]
        replies = itertools.chain.from_iterable(self._keys.run_each(script, calls))
        return dict(zip((key for _, batch in batches for key, _ in batch), replies, strict=True))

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


def _entry(key: EntryKey, row: list[Any], origin: bytes | None = None) -> Entry:
    with decoding(key):
        version, prompt, response, stored_us, reports, link, *vector = row
        if int(version) < 1 or response is None:
            raise ValueError
        reported = (report.partition("=") for report in reports.decode().split())
        return Entry(
            key=key,
            prompt=prompt.decode(),
            response=response,
            vector=np.frombuffer(vector[0], _FLOAT32) if any(vector) else None,
            stored_us=int(stored_us),
            reports={prompt_digest: float(distance) for prompt_digest, _, distance in reported},
            link=(link or b"").decode(),
            origin=(origin or b"").decode(),
        )


def _record(key: EntryKey, row: list[Any]) -> Record:
    with decoding(key):
        *fields, origin, hits, expiry_ms = row
        return Record(_entry(key, fields, origin), expiry_ms * 1000, int(hits or 0))
