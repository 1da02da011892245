"""What the cache in Redis keeps beside its entries: counters, and the evidence for learned reuse.

All of a tenant's are in one bucket.
"""

from collections.abc import Mapping
from typing import Any

from turnkeep_server.cache.stores.damage import decoding
from turnkeep_server.cache.stores.interface import DAYS_KEPT, EVIDENCE_KEPT, EVIDENCE_LIFE_MS
from turnkeep_server.cache.stores.redis import scripts
from turnkeep_server.runtime.digest import digest
from turnkeep_server.runtime.redis.client import Script
from turnkeep_server.runtime.redis.keyspace import Keyspace
from turnkeep_server.runtime.redis.node import Word, pairs

_MAX_COUNTER = 2**63 - 1
_COUNTERS_AT_ONCE = 1000  # At three arguments each, under the 3,999 that some managed services allow.


class RedisTallies:
    _keys: Keyspace

    def add_counters(
        self, tenant: str, amounts: Mapping[str, int], daily: Mapping[tuple[int, str], int] | None = None
    ) -> None:
        rows: list[tuple[Word, str, int]] = [("", name, amount) for name, amount in amounts.items()]
        rows += [(day, name, amount) for (day, name), amount in (daily or {}).items()]
        for start in range(0, len(rows), _COUNTERS_AT_ONCE):
            batch = rows[start : start + _COUNTERS_AT_ONCE]
            words = [word for day, name, amount in batch for word in (day, name, min(amount, _MAX_COUNTER))]
            self._run_for(tenant, scripts.ADD_COUNTERS, DAYS_KEPT, *words)

    def counters(self, tenant: str) -> dict[str, int]:
        (reply,) = self._run_for(tenant, scripts.COUNTERS, "")
        return _counters(reply)

    def daily_counters(self, tenant: str, days: range) -> dict[tuple[int, str], int]:
        replies = zip(days, self._run_for(tenant, scripts.COUNTERS, *days), strict=True)
        return {(day, name): amount for day, reply in replies for name, amount in _counters(reply).items()}

    def add_evidence(self, tenant: str, pool: str, record: bytes) -> None:
        self._run_for(
            tenant, scripts.ADD_EVIDENCE, digest(pool), pool, record, EVIDENCE_KEPT, EVIDENCE_LIFE_MS
        )

    def evidence(self, tenant: str, pool: str, after: int) -> list[tuple[int, bytes]]:
        members = (
            each.partition(b":") for each in self._run_for(tenant, scripts.EVIDENCE, digest(pool), after)
        )
        return [(int(number), record) for number, _, record in members if number.isdigit()]

    def pools(self, tenant: str) -> list[str]:
        names = self._run_for(tenant, scripts.POOLS, EVIDENCE_LIFE_MS)
        return [name.decode(errors="replace") for name in names]

    def _run_for(self, tenant: str, script: Script, *words: Word) -> Any:
        return self._keys.run(script, self._keys.bucket_of(digest(tenant)), digest(tenant), *words)


def _counters(reply: list[bytes]) -> dict[str, int]:
    with decoding("A counter"):
        return {name.decode(): int(amount) for name, amount in pairs(reply)}
