"""A new prompt: the lookup that misses, and the store of its answer."""

from benchmarks import calls
from benchmarks.findings import Findings
from benchmarks.rig import Rig, remove_added
from benchmarks.rows import cache_row, turnkeep_on
from benchmarks.services import Service, cache_replica
from benchmarks.timing import interleave
from benchmarks.work import Calls
from turnkeep import CacheClient


def measure(rig: Rig) -> Findings:
    found = Findings(
        "A miss and its store",
        "A claiming lookup of a held-out text, then `Store` with its ticket. A text that happens to hit does "
        "not count. Embeddings are read from `turnkeep_cache_embedding_seconds_count` on every replica.",
    )
    size = rig.plan.small
    on_redis, on_sqlite = rig.cache("Redis", size), rig.cache("SQLite", size)
    _measure(rig, found, cache_row(turnkeep_on("Redis"), size), on_redis)
    with cache_replica(on_redis.store_url) as other:
        _measure(
            rig,
            found,
            f"{cache_row(turnkeep_on('Redis'), size)}, storing at another replica",
            on_redis,
            other,
        )
    _measure(rig, found, cache_row(turnkeep_on("SQLite"), size), on_sqlite)
    return found


def _measure(rig: Rig, found: Findings, row: str, *replicas: Service[CacheClient]) -> None:
    first, last = replicas[0], replicas[-1]

    def counts() -> tuple[float, float]:
        embeddings = sum(each.embeddings() for each in replicas)
        return embeddings - first.lookups(result="semantic_hit"), first.lookups(result="miss")

    work = Calls(lambda _: calls.miss_and_store(first.client, next(rig.new_prompts), store_at=last.client))
    before = counts()
    found.timings |= interleave({row: work}, range(rig.plan.lookups // 2), rig.plan.lookups_a_round)
    embeddings, misses = (now - then for now, then in zip(counts(), before, strict=True))
    found.target(f"Embeddings in all: {row}", embeddings / misses, "=", 1, "")
    remove_added(first)
