"""Processor time for each kind of call, from which to size a deployment."""

import psutil

from benchmarks.findings import Findings
from benchmarks.jobs import CacheJobs, HistoryJobs
from benchmarks.rig import Rig, remove_added
from benchmarks.timing import Load, apply_load

_CALLERS = 8


def measure(rig: Rig) -> Findings:
    plan = rig.plan
    found = Findings(
        "Processor time a call",
        f"User and system time of each process while {_CALLERS} callers repeat one kind of call, divided by "
        f"the calls. The cache holds {plan.small:,} entries in one scope, on a Redis without persistence; "
        f"history's Redis has `appendfsync {plan.appendfsync}`.",
    )
    cache, history = rig.cache("Redis", plan.small), rig.history("Redis")
    cache_jobs, history_jobs = CacheJobs(rig, cache.client), HistoryJobs(rig, history.client, _CALLERS)
    for name, service, job in (
        ("Window", history, history_jobs.window),
        ("Append", history, history_jobs.append),
        ("Exact hit", cache, cache_jobs.exact_hit),
        ("Semantic lookup", cache, cache_jobs.semantic_lookup),
        ("Miss and store", cache, cache_jobs.miss_and_store),
    ):
        assert service.redis
        pids = {"server": service.server.process.pid, "Redis": service.redis.process.pid, "client": None}
        before = {part: _seconds_used(pid) for part, pid in pids.items()}
        load = Load()
        apply_load(plan.load_seconds * plan.load_rounds, (load, job, _CALLERS))
        for part, pid in pids.items():
            found.figure(f"{name}: {part}", 1000 * (_seconds_used(pid) - before[part]) / load.done, "ms")
    remove_added(cache)
    return found


def _seconds_used(pid: int | None) -> float:
    times = psutil.Process(pid).cpu_times()
    return times.user + times.system
