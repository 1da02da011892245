"""Several large tenants on one SQLite cache."""

from benchmarks import calls, services, snapshots
from benchmarks.findings import Findings
from benchmarks.jobs import CacheJobs, in_turn
from benchmarks.rig import Rig
from benchmarks.timing import Load, apply_load, interleave, summarize
from benchmarks.work import Calls

_ONE = "Semantic lookups by one tenant"
_ALL = "Semantic lookups by all, taking turns"
_IDLE = "Another tenant's exact hits, alone"
_BESIDE = "The same, beside those lookups"


def measure(rig: Rig) -> Findings:
    plan = rig.plan
    count, size = plan.tenants
    found = Findings(
        "Large tenants on SQLite",
        f"{count} tenants hold {size:,} entries each, in one scope. One caller makes semantic lookups back "
        "to back, with prompts that the server has not embedded. A second makes exact hits, as a small "
        "tenant.",
    )
    names = [f"tenant-{number}" for number in range(count)]
    with services.on_a_copy_of(snapshots.sqlite_file(rig.corpus, size, names)) as service:
        lookups = [CacheJobs(rig, service.client.with_options(tenant=name)).semantic_lookup for name in names]
        for look_up in lookups:
            look_up(0)  # Loads that tenant's vectors.
        contenders = {_ONE: Calls(lookups[0]), _ALL: Calls(in_turn(*lookups))}
        found.timings = interleave(contenders, range(plan.lookups), plan.lookups_a_round)

        small, prompt = service.client.with_options(tenant="small"), rig.corpus.stored(1)[0]
        calls.miss_and_store(small, prompt)

        def exact_hit(_: int) -> None:
            if calls.answer(small, prompt, exact=True) is None:
                raise RuntimeError("A stored prompt was no exact hit.")

        idle, beside = Load(), Load()
        spells = [[(idle, exact_hit, 1)], [(beside, exact_hit, 1), (Load(), in_turn(*lookups), 1)]]
        for groups in spells * plan.load_rounds:
            apply_load(plan.load_seconds, *groups)
        found.timings |= {_IDLE: summarize(_IDLE, idle.samples), _BESIDE: summarize(_BESIDE, beside.samples)}
        found.figure("Resident", service.resident_mb(), "MB")
    found.target("Taking turns, against one tenant", found.ratio(_ALL, _ONE), "≤", 2)
    found.target("Exact hits beside them, against idle", found.ratio(_BESIDE, _IDLE), "≤", 2)
    return found
