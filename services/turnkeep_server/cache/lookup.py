"""A lookup, cheapest step first: the same text, someone else's claim, the nearest entries, then a miss."""

import time
from contextlib import suppress
from dataclasses import replace
from secrets import token_hex

from turnkeep.v1 import cache_pb2 as pb
from turnkeep_server.cache import keys
from turnkeep_server.cache.embedding import Embedder
from turnkeep_server.cache.matching import CANDIDATES, Match, Policy, best_match
from turnkeep_server.cache.stores.interface import CacheStore, Claim, Entry, Vector
from turnkeep_server.cache.tickets import Ticket
from turnkeep_server.runtime.call import Call, current_call, now_us, seconds_left
from turnkeep_server.runtime.errors import CallError

_POLL_MS = 100
_BEYOND_ALL = 3.0  # A report at this distance bars its own prompt and no other.


def look_up(
    store: CacheStore, embedder: Embedder, question: keys.Question, policy: Policy, lease_ms: int | None
) -> pb.LookupResponse:
    """`lease_ms` is None unless the caller claims its miss."""
    key = question.key
    while True:
        started_us = now_us()
        probe = store.probe(key)
        if probe.entry:
            return _hit(question, probe.entry, 0.0)
        if lease_ms and probe.lease_left_ms > 0:
            return _pending(probe.lease_left_ms)
        vector = embedder.embed(question.prompt, key.prompt_digest)
        if vector is None:
            match = Match(refusal=pb.REFUSAL_REASON_NOT_EMBEDDABLE)
        else:
            nearest = store.nearest(key.tenant, key.partition, vector, CANDIDATES, policy.max_distance)
            match = best_match(question, vector, nearest, policy)
        if match.entry:
            return _hit(question, match.entry, match.distance or 0.0)
        # A claim for a caller who has gone would stall the others for its whole lease.
        seconds_left(0)
        holder = token_hex(8)
        claim = store.claim(key, holder, lease_ms) if lease_ms else Claim.OPEN
        # Otherwise another caller got there since the probe, and the next probe says how.
        if claim in (Claim.GRANTED, Claim.OPEN):
            claimed = claim is Claim.GRANTED
            ticket = Ticket(key, started_us, probe.epoch, holder if claimed else "", vector)
            miss = pb.Miss(
                ticket=ticket.encode(),
                claimed=claimed,
                refusal_reason=match.refusal,
                nearest_distance=match.distance,
            )
            return pb.LookupResponse(miss=miss)


def refresh(
    store: CacheStore, embedder: Embedder, call: Call, question: keys.Question, policy: Policy
) -> pb.LookupResponse:
    key, started_us = question.key, now_us()
    probe = store.probe(key, for_ticket=True)
    vector = None if probe.entry or call.read_only else _embed_if_quick(embedder, call, question)
    if vector is not None:
        nearest = store.nearest(key.tenant, key.partition, vector, CANDIDATES, policy.max_distance)
        entry = best_match(question, vector, nearest, policy).entry
        if entry and entry.key != key:
            store.report(entry.key, key.prompt_digest, _BEYOND_ALL)
    return pb.LookupResponse(miss=pb.Miss(ticket=Ticket(key, started_us, probe.epoch, "", vector).encode()))


def _embed_if_quick(embedder: Embedder, call: Call, question: keys.Question) -> Vector | None:
    """Spends at most half of the call's time, so that a hung embedder does not fail it."""
    previous = current_call.set(replace(call, deadline=time.monotonic() + seconds_left(4) / 2))
    try:
        with suppress(CallError):
            return embedder.embed(question.prompt, question.key.prompt_digest)
        return None
    finally:
        current_call.reset(previous)


def _hit(question: keys.Question, entry: Entry, distance: float) -> pb.LookupResponse:
    response = pb.LookupResponse()
    hit = response.hit
    hit.response.ParseFromString(entry.response)
    hit.entry_id = keys.entry_id(entry.key)
    hit.exact = entry.key == question.key
    hit.distance = 0.0 if hit.exact else distance
    hit.age.FromMicroseconds(max(now_us() - entry.stored_us, 0))
    return response


def _pending(lease_left_ms: int) -> pb.LookupResponse:
    response = pb.LookupResponse()
    response.pending.retry_after.FromMilliseconds(min(lease_left_ms, _POLL_MS))
    response.pending.lease_remaining.FromMilliseconds(lease_left_ms)
    return response
