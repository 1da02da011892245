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
    found = Findings(
        "Semantic hit",
        "One caller, one scope, the default distance and the strict guard. Each prompt is a stored one with "
        "a courtesy added, such as “Thanks!”, and the server's metrics confirm that it embedded every one. "
        "A call counts only if the stored prompt's answer comes back.",
    )
    plan = rig.plan
    probes = rig.corpus.rewordings(plan.lookups)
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
    found.timings = interleave(contenders | peers | large_peer, probes, plan.lookups_a_round)
    if lookups_not_embedded() != before:
        raise RuntimeError("A server answered a timed prompt without embedding it.")

    small, large = cache_row(turnkeep_on("Redis"), plan.small), cache_row(turnkeep_on("Redis"), plan.large)
    if paraphrases := rig.corpus.paraphrases:
        look_up = Calls(lambda probe: calls.answer(caches[small].client, probe.prompt, exact=False))
        row = f"{small}: the data's own paraphrases, hit or refused (timed afterwards)"
        found.timings |= interleave({row: look_up}, paraphrases, plan.lookups_a_round)

    found.target("Against an empty RPC and one embedding", found.ratio(small, FLOOR, _EMBEDDING), "≤", 1.75)
    for peer in (lineup.REDISVL_SHIPPED, lineup.GPTCACHE_SHIPPED):
        found.target(f"Faster than {peer}", found.ratio(cache_row(peer, plan.small), small), "≥", 3)
    found.target(f"At {plan.large:,} entries against {plan.small:,}", found.ratio(large, small), "≤", 1.5)
    rival = cache_row(lineup.REDISVL_SAME, plan.large)
    found.target(f"Faster than {rival}", found.ratio(rival, large), "≥", 1.5)
    found.note_wins(small, *peers)
    found.note_wins(large, *large_peer)
    return found
