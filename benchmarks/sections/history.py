"""One turn of a conversation, in sessions of several lengths."""

import itertools

from benchmarks.calls import TurnkeepHistory
from benchmarks.findings import Findings
from benchmarks.history_stores import HISTORY_STORES, POSTGRES, history_on
from benchmarks.peers import lineup
from benchmarks.rig import Rig
from benchmarks.rows import FLOOR, history_row, turnkeep_on
from benchmarks.services import STORES
from benchmarks.timing import interleave
from benchmarks.work import WINDOW, Calls, Contender, Turns


def measure(rig: Rig) -> Findings:
    plan = rig.plan
    found = Findings(
        "History turn",
        f"One caller reads the last {WINDOW} messages and appends two, and every window is checked. The "
        f"peers run inside their caller's process, on Turnkeep's Redis (`appendfsync {plan.appendfsync}`). "
        "SQLite and PostgreSQL sync every append to disk.",
    )
    short, middle, long = plan.lengths
    contenders: dict[str, Contender] = {FLOOR: Calls(rig.empty_rpc)}
    peers = lineup.AGENT_FRAMEWORK, lineup.AGENTS_SDK
    for peer, length in [*itertools.product(peers, plan.lengths), (lineup.AGENT_FRAMEWORK_TRIMMED, middle)]:
        contenders |= rig.peers.history(peer, length, rig.history("Redis").store_url)
    with history_on(POSTGRES, plan.appendfsync) as postgres:
        services = {store: rig.history(store) for store in STORES} | {POSTGRES: postgres}
        for (store, service), length in itertools.product(services.items(), plan.lengths):
            history = TurnkeepHistory(service.client)
            contenders[history_row(turnkeep_on(store), length)] = Turns(history, length, rig.corpus.unseen)
        found.timings = interleave(contenders, range(plan.turns), plan.turns_a_round)

    for length in plan.lengths:
        ours = history_row(turnkeep_on("Redis"), length)
        found.target(f"Against two empty RPCs, at {length:,}", found.ratio(ours, FLOOR, FLOOR), "≤", 2.25)
        found.note_wins(
            ours, *(history_row(peer, length) for peer in (*peers, lineup.AGENT_FRAMEWORK_TRIMMED))
        )
        cost = found.ratio(*(history_row(turnkeep_on(store), length) for store in (POSTGRES, "SQLite")))
        found.target(f"PostgreSQL against SQLite, at {length:,}", cost, "≤", 2)
    for store in HISTORY_STORES:
        growth = found.ratio(*(history_row(turnkeep_on(store), length) for length in (long, short)))
        found.target(f"At {long:,} messages against {short:,}, on {store}", growth, "≤", 1.2)
    lead = found.ratio(history_row(lineup.AGENT_FRAMEWORK, middle), history_row(turnkeep_on("Redis"), middle))
    found.target(f"Faster than Agent Framework, at {middle:,}", lead, "≥", 10)
    return found
