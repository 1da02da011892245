"""A prompt that is in the cache word for word."""

import uuid
from functools import partial

from benchmarks import calls
from benchmarks.findings import Findings
from benchmarks.peers import lineup
from benchmarks.rig import Rig
from benchmarks.rows import FLOOR, cache_row, turnkeep_on
from benchmarks.services import STORES
from benchmarks.timing import interleave
from benchmarks.work import ANSWER_CHARACTERS, Calls, Contender, Hits, answer_to
from tests.support.provider import Provider
from turnkeep import Gateway

_GATEWAY = "Gateway, without history"
_GATEWAY_SCOPE = "gateway"


def measure(rig: Rig) -> Findings:
    found = Findings(
        "Exact hit",
        f"One caller. An answer has {ANSWER_CHARACTERS} characters, and a call counts only if the right one "
        "comes back. The peers run inside their caller's process and embed every prompt. As shipped, that "
        "is all-MiniLM-L6-v2 on sentence-transformers; all caches are filled with the same int8 model's "
        "vectors. The gateway's rows are a whole `chat.completions.create`, on Redis.",
    )
    plan = rig.plan
    contenders: dict[str, Contender] = {FLOOR: Calls(rig.empty_rpc)}
    for store in STORES:
        look_up = partial(calls.answer, rig.cache(store, plan.small).client, exact=True)
        contenders[cache_row(turnkeep_on(store), plan.small)] = Hits(look_up)
    peers = {row: each for peer in lineup.CACHES for row, each in rig.peers.cache(peer, plan.small).items()}
    cache, history = rig.cache("Redis", plan.small).client, rig.history("Redis").client
    with (
        Provider() as provider,
        provider.client() as client,
        Gateway(client, history=history, cache=cache, scope=_GATEWAY_SCOPE) as gateway,
    ):
        prompt = rig.corpus.stored(1)[0]
        provider.script(answer_to(prompt))
        _hits(gateway, prompt)
        contenders[_GATEWAY] = Calls(lambda _: _hits(gateway, prompt))
        contenders["Gateway, with a new session's window and append"] = Calls(
            lambda _: _hits(gateway, prompt, session_id=uuid.uuid4().hex)
        )
        found.timings = interleave(contenders | peers, rig.corpus.repeats(plan.lookups), plan.lookups_a_round)
    cache.invalidate(scope=_GATEWAY_SCOPE)

    ours = cache_row(turnkeep_on("Redis"), plan.small)
    found.target("Against an empty RPC", found.ratio(ours, FLOOR), "≤", 2)
    found.target("The gateway's call against an empty RPC", found.ratio(_GATEWAY, FLOOR), "≤", 3)
    for peer in (lineup.REDISVL_SHIPPED, lineup.GPTCACHE_SHIPPED):
        found.target(f"Faster than {peer}", found.ratio(cache_row(peer, plan.small), ours), "≥", 10)
    found.note_wins(ours, *peers)
    return found


def _hits(gateway: Gateway, prompt: str, session_id: str | None = None) -> bool:
    reply = gateway.chat.completions.create(
        model="chat-model", messages=[{"role": "user", "content": prompt}], session_id=session_id
    )
    return reply.turnkeep.cache_status == "exact"
