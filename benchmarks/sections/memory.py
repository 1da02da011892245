"""What the servers and Redis hold, and how soon a server is ready."""

import statistics
import time

from benchmarks.findings import Findings
from benchmarks.jobs import CacheJobs, HistoryJobs, in_turn
from benchmarks.rig import Rig
from benchmarks.services import STORES
from benchmarks.timing import Load, apply_load
from benchmarks.work import answer_to
from tests.support.redis_servers import RedisServer
from tests.support.servers import Server

HISTORY_LIMIT_MB = 150
CACHE_LIMIT_MB = 300


def measure(rig: Rig) -> Findings:
    plan = rig.plan
    found = Findings(
        "Memory and start",
        f"Resident memory is read after {plan.callers} callers have used the server. Redis's is its "
        "`used_memory` with the full cache loaded from a dump, less an empty server's and the bytes of every "
        f"prompt and answer. Ready is the median of {plan.starts} starts on Redis, from the command to the "
        "log line; for the cache, the one that says its embedder has loaded from disk.",
    )
    found.target("Redis, an entry beyond its text", _bytes_an_entry(rig) / 1000, "≤", 5, "KB")
    for store in STORES:
        history, cache = rig.history(store), rig.cache(store, plan.large)
        turns, lookups = HistoryJobs(rig, history.client, plan.callers), CacheJobs(rig, cache.client)
        for job in in_turn(turns.window, turns.append), in_turn(lookups.exact_hit, lookups.semantic_lookup):
            apply_load(2 * plan.load_seconds, (Load(), job, plan.callers))
        for name, megabytes, limit in (
            (f"History on {store}", history.resident_mb(), HISTORY_LIMIT_MB),
            (f"The cache on {store}, {plan.large:,} entries", cache.resident_mb(), CACHE_LIMIT_MB),
        ):
            found.target(name, megabytes, "≤", limit, "MB")
    for name, service in ("history", rig.history("Redis")), ("cache", rig.cache("Redis", plan.large)):
        seconds = statistics.median(_seconds_to_ready(name, service.store_url) for _ in range(plan.starts))
        found.target(f"Ready: {name}", seconds, "≤", 3, "s")
    return found


def _bytes_an_entry(rig: Rig) -> float:
    prompts = rig.corpus.stored(rig.plan.large)
    text = sum(len((prompt + answer_to(prompt)).encode()) for prompt in prompts)
    with RedisServer() as empty:
        held = _bytes_used(rig.cache("Redis", rig.plan.large).redis) - _bytes_used(empty)
    return (held - text) / len(prompts)


def _bytes_used(redis: RedisServer) -> int:
    memory = redis.client.info("memory")
    return int(memory["used_memory"] - memory["mem_clients_normal"])


def _seconds_to_ready(service: str, store_url: str) -> float:
    started = time.perf_counter()
    with Server(service, store=store_url):
        return time.perf_counter() - started
