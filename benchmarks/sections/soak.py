"""Whether the servers' memory stays flat under steady use."""

from datetime import timedelta

from benchmarks.findings import Findings
from benchmarks.jobs import CacheJobs, HistoryJobs, in_turn
from benchmarks.progress import say
from benchmarks.rig import Rig, remove_added
from benchmarks.sections.memory import CACHE_LIMIT_MB, HISTORY_LIMIT_MB
from benchmarks.timing import Load, apply_load

_CALLERS = 8  # For each service.
_SPELLS = 10
_WARM_UP_SPELLS = 2
_TTL = timedelta(seconds=30)


def measure(rig: Rig) -> Findings:
    plan = rig.plan
    found = Findings(
        "Soak",
        f"For {plan.soak_seconds:g} s on Redis, {_CALLERS} callers read and append history while {_CALLERS} "
        f"mix exact hits, semantic lookups and stored misses. What they write expires after {_TTL.seconds} "
        "s. Flat means that resident memory grows by at most 5% after the first fifth of the time.",
    )
    cache, history = rig.cache("Redis", plan.small), rig.history("Redis")
    lookups = CacheJobs(rig, cache.client, _TTL)
    cache_job = in_turn(lookups.exact_hit, lookups.semantic_lookup, lookups.miss_and_store)
    load = Load()
    history_mb, cache_mb = [], []
    for spell in range(1, _SPELLS + 1):
        turns = HistoryJobs(rig, history.client, _CALLERS, _TTL)
        history_job = in_turn(turns.window, turns.append)
        apply_load(plan.soak_seconds / _SPELLS, (load, history_job, _CALLERS), (load, cache_job, _CALLERS))
        history_mb.append(history.resident_mb())
        cache_mb.append(cache.resident_mb())
        say(f"  {spell} of {_SPELLS}: history {history_mb[-1]:.1f} MB, the cache {cache_mb[-1]:.1f} MB")
    remove_added(cache)

    found.figure("Jobs done", load.done)
    found.figure("Jobs refused", load.failures)
    for name, sizes, limit in ("History", history_mb, HISTORY_LIMIT_MB), ("Cache", cache_mb, CACHE_LIMIT_MB):
        found.target(f"{name}, at its highest", max(sizes), "≤", limit, "MB")
        found.target(f"{name}, growth", 100 * (sizes[-1] / sizes[_WARM_UP_SPELLS - 1] - 1), "≤", 5, "%")
    return found
