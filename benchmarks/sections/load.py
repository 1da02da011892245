"""Many callers at once."""

from collections import defaultdict

from benchmarks.findings import Findings
from benchmarks.jobs import CacheJobs, HistoryJobs, in_turn
from benchmarks.rig import Rig
from benchmarks.rows import FLOOR
from benchmarks.timing import Load, apply_load, summarize

_BYSTANDERS = 4
_EXACT = "Exact hits"
_HISTORY = "History calls, windows and appends by turns"
_SEMANTIC_ALONE = "Semantic lookups"
_SEMANTIC = "Semantic lookups, with exact hits beside them"
_ALONE = f"Exact hits by {_BYSTANDERS} callers, alone"
_BESIDE = f"Exact hits by {_BYSTANDERS} more callers, beside those semantic lookups"


def measure(rig: Rig) -> Findings:
    plan = rig.plan
    found = Findings(
        f"{plan.callers} callers at once",
        f"Threads of one process call back to back over one channel, on Redis with {plan.small:,} entries. "
        "They share the machine's cores with the servers. Exact hits count as starved if any is refused, or "
        "if their median is over half that of the semantic lookups around them.",
    )
    cache = CacheJobs(rig, rig.cache("Redis", plan.small).client)
    history = HistoryJobs(rig, rig.history("Redis").client, plan.callers)
    spells = [
        [(FLOOR, rig.empty_rpc, plan.callers)],
        [(_EXACT, cache.exact_hit, plan.callers)],
        [(_HISTORY, in_turn(history.window, history.append), plan.callers)],
        [(_SEMANTIC_ALONE, cache.semantic_lookup, plan.callers)],
        [(_ALONE, cache.exact_hit, _BYSTANDERS)],
        [(_SEMANTIC, cache.semantic_lookup, plan.callers), (_BESIDE, cache.exact_hit, _BYSTANDERS)],
    ]
    loads: dict[str, Load] = defaultdict(Load)
    for groups in spells * plan.load_rounds:
        apply_load(plan.load_seconds, *((loads[row], job, callers) for row, job, callers in groups))
    for row, load in loads.items():
        found.timings[row] = summarize(row, load.samples)
        found.figure(row, load.rate, "a second")

    for row in (_EXACT, _HISTORY):
        share = 100 * loads[row].rate / loads[FLOOR].rate
        found.target(f"{row}, against the empty RPC's rate", share, "≥", 50, "%")
    found.target(_SEMANTIC_ALONE, loads[_SEMANTIC_ALONE].rate, "≥", 300, "a second")
    found.target("Exact hits refused under semantic load", loads[_BESIDE].failures, "=", 0, "")
    found.target("Their time against a semantic lookup's", found.ratio(_BESIDE, _SEMANTIC), "≤", 0.5)
    return found
