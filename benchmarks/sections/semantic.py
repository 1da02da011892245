"""A prompt that is in the cache in other words."""

import itertools
from functools import partial

from benchmarks import calls
from benchmarks.findings import Findings
from benchmarks.peers import lineup
from benchmarks.rig import Rig
from benchmarks.rows import FLOOR, cache_row, turnkeep_on
from benchmarks.services import STORES
from benchmarks.timing import interleave
from benchmarks.work import Calls, Contender, Hits

_EMBEDDING = "One embedding, in process"


def measure(rig: Rig) -> Findings:
    plan = rig.plan
    paraphrases = rig.corpus.accepted_paraphrases
    prompts = (
        f"The prompts are the data's own {len(paraphrases)} paraphrases that the guard accepts"
        if paraphrases
        else "Without --data each prompt is a stored one with a courtesy added, which the guard reads faster"
    )
    found = Findings(
        "Semantic hit",
        f"One caller, one scope, the default distance and the strict guard. {prompts}. The server's metrics "
        "confirm that it embedded every one. A call counts only if the stored prompt's answer comes back.",
    )
    probes = paraphrases or rig.corpus.rewordings(plan.lookups)
    caches = {
        cache_row(turnkeep_on(store), size): rig.cache(store, size)
        for store, size in itertools.product(STORES, (plan.small, plan.large))
    }
    contenders: dict[str, Contender] = {
        FLOOR: Calls(rig.empty_rpc),
        _EMBEDDING: Calls(lambda probe: rig.vectors.embed(probe.prompt)),
    }
    contenders |= {row: Hits(partial(calls.answer, each.client, exact=False)) for row, each in caches.items()}
    peers = {row: each for peer in lineup.CACHES for row, each in rig.peers.cache(peer, plan.small).items()}
    large_peer = rig.peers.cache(lineup.REDISVL_SAME, plan.large)

    def lookups_not_embedded() -> list[float]:
        return [each.lookups() - each.embeddings() for each in caches.values()]

    before = lookups_not_embedded()
    found.timings = interleave(contenders | peers | large_peer, probes, plan.lookups_a_round // 2)
    if lookups_not_embedded() != before:
        raise RuntimeError("A server answered a timed prompt without embedding it.")

    same_embedder = cache_row(lineup.REDISVL_SAME, plan.small)
    for store in STORES:
        small, large = (cache_row(turnkeep_on(store), size) for size in (plan.small, plan.large))
        floor = found.ratio(small, FLOOR, _EMBEDDING)
        found.target(f"On {store}, against an empty RPC and one embedding", floor, "≤", 1.75)
        found.target(f"On {store}, against {same_embedder}", found.ratio(small, same_embedder), "≤", 1)
        growth = found.ratio(large, small)
        found.target(f"On {store}, at {plan.large:,} entries against {plan.small:,}", growth, "≤", 1.5)
        found.note_wins(small, *peers)
        found.note_wins(large, *large_peer)
    return found
