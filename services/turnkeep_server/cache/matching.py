"""Decides whether a stored prompt's answer serves another prompt."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from turnkeep.v1 import cache_pb2 as pb
from turnkeep_server.cache import guard, keys
from turnkeep_server.cache.embedding import Embedder, cosine_distance
from turnkeep_server.cache.stores.interface import Entry, Vector
from turnkeep_server.runtime.errors import invalid

CANDIDATES = 8
DEFAULT_MAX_DISTANCE = 0.1


@dataclass(frozen=True, slots=True)
class Policy:
    max_distance: float
    mode: pb.GuardMode


@dataclass(frozen=True, slots=True)
class Match:
    """The entry that answers, or else why the nearest one does not."""

    entry: Entry | None = None
    distance: float | None = None
    refusal: pb.RefusalReason = pb.REFUSAL_REASON_UNSPECIFIED


def read_policy(request: pb.LookupRequest | pb.CompareRequest) -> Policy:
    max_distance = request.max_distance if request.HasField("max_distance") else DEFAULT_MAX_DISTANCE
    if not 0 <= max_distance <= 2:
        raise invalid("max_distance", "must be a cosine distance, from 0 to 2")
    if request.guard not in pb.GuardMode.values():
        raise invalid("guard", "must be strict, lenient or off")
    return Policy(max_distance, request.guard or pb.GUARD_MODE_STRICT)


def best_match(question: keys.Question, vector: Vector, entries: Sequence[Entry], policy: Policy) -> Match:
    ranked = [(cosine_distance(vector, entry.vector), entry) for entry in entries if entry.vector is not None]
    ranked.sort(key=lambda pair: pair[0])
    nearest = None
    for distance, entry in ranked:
        refusal = _refusal(question, entry, distance, policy)
        if refusal is None:
            return Match(entry, distance)
        nearest = nearest or Match(None, distance, refusal)
    return nearest or Match()


def _refusal(
    question: keys.Question, entry: Entry, distance: float, policy: Policy
) -> pb.RefusalReason | None:
    # Stored since the exact probe.
    if entry.key == question.key:
        return None
    if distance > policy.max_distance:
        return pb.REFUSAL_REASON_DISTANCE
    # By digest too: an endpoint's vectors can differ a little from call to call.
    if entry.reports and (
        question.key.prompt_digest in entry.reports or distance >= min(entry.reports.values())
    ):
        return pb.REFUSAL_REASON_REPORTED
    refusal = guard.check(question.prompt, entry.prompt, policy.mode)
    return refusal.reason if refusal else None


def distance_between(embedder: Embedder, tenant: str, first: str, second: str) -> float | None:
    a, b = (embedder.embed(prompt, keys.prompt_digest(tenant, prompt)) for prompt in (first, second))
    return None if a is None or b is None else cosine_distance(a, b)


def compare(embedder: Embedder, tenant: str, pair: pb.PromptPair, policy: Policy) -> pb.Comparison:
    accepted = pb.GuardVerdict(accepted=True)
    if pair.prompt == pair.cached_prompt:
        return pb.Comparison(reusable=True, exact=True, distance=0, strict=accepted, lenient=accepted)
    distance = distance_between(embedder, tenant, pair.prompt, pair.cached_prompt)
    if distance is None:
        unseen = pb.GuardVerdict(refusal_reason=pb.REFUSAL_REASON_NOT_EMBEDDABLE)
        return pb.Comparison(refusal_reason=unseen.refusal_reason, strict=unseen, lenient=unseen)
    verdicts = {pb.GUARD_MODE_OFF: accepted}
    for mode in (pb.GUARD_MODE_STRICT, pb.GUARD_MODE_LENIENT):
        refusal = guard.check(pair.prompt, pair.cached_prompt, mode)
        verdicts[mode] = (
            pb.GuardVerdict(refusal_reason=refusal.reason, detail=refusal.detail) if refusal else accepted
        )
    reason = (
        pb.REFUSAL_REASON_DISTANCE if distance > policy.max_distance else verdicts[policy.mode].refusal_reason
    )
    return pb.Comparison(
        reusable=not reason,
        refusal_reason=reason,
        distance=distance,
        strict=verdicts[pb.GUARD_MODE_STRICT],
        lenient=verdicts[pb.GUARD_MODE_LENIENT],
    )
