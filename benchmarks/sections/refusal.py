"""How soon input past a limit is refused."""

import time

from benchmarks.findings import Findings
from benchmarks.rig import Rig
from tests.sidecar.oversized import OVERSIZED
from tests.support.rpcs import Rpc, Rpcs
from tests.support.servers import Server


def measure(rig: Rig) -> Findings:
    found = Findings(
        "Input past a limit",
        f"{len(OVERSIZED)} requests of up to 30 MiB, each past one limit, from sending its bytes to the "
        f"error. A figure is the slowest of {rig.plan.starts} calls.",
    )
    slowest = {}
    with Server("all") as server, Rpcs(server) as rpcs:
        for case in OVERSIZED:
            rpc = rpcs[case.rpc]
            body = rpc.encode(case.request())
            slowest[case.name] = max(_seconds_to_refuse(rpc, body) for _ in range(rig.plan.starts))
    worst = max(slowest, key=slowest.__getitem__)
    found.target(f"The slowest refusal ({worst})", slowest[worst], "≤", 1, "s")
    return found


def _seconds_to_refuse(rpc: Rpc, body: bytes) -> float:
    started = time.perf_counter()
    if rpc(body).reason != "LIMIT_EXCEEDED":
        raise RuntimeError(f"{rpc.name} did not refuse a request for its size.")
    return time.perf_counter() - started
