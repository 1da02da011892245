"""SemanticCacheService's handlers. cache.proto states what each promises."""

from __future__ import annotations

import threading
from typing import ClassVar

from google.protobuf.descriptor import ServiceDescriptor

from turnkeep.v1 import cache_pb2 as pb
from turnkeep_server.cache import guard, keys, lookup, matching
from turnkeep_server.cache.eligibility import not_stored_reason
from turnkeep_server.cache.embedding import Embedder
from turnkeep_server.cache.statistics import Statistics
from turnkeep_server.cache.stores import open_store
from turnkeep_server.cache.stores.interface import Entry
from turnkeep_server.cache.tickets import Ticket
from turnkeep_server.runtime import checks
from turnkeep_server.runtime.call import Call, now_us
from turnkeep_server.runtime.errors import invalid, over_limit
from turnkeep_server.runtime.settings import Settings

_DEFAULT_TTL_MS = 3_600_000
_DEFAULT_LEASE_MS = 30_000
_MAX_LEASE_MS = 600_000
_MAX_TAGS = 32
_MAX_PAIRS = 100
_MAX_TOKENS = 2**32
_FARTHEST = 2.0


class CacheService:
    DESCRIPTOR: ClassVar[ServiceDescriptor] = pb.DESCRIPTOR.services_by_name["SemanticCacheService"]
    READS: ClassVar = frozenset({"Lookup", "Compare", "GetStats"})

    def __init__(self, settings: Settings) -> None:
        self._embedder = Embedder(settings)
        self._store = open_store(
            settings.store_of("cache"), settings, self._embedder.digest, self._embedder.dimensions
        )
        self._statistics = Statistics(self._store)
        self._embedder.start()
        threading.Thread(target=guard.warm_up, name="guard", daemon=True).start()

    def ping(self) -> None:
        self._store.ping()

    def sweep(self) -> None:
        # First: when the store is full, this is what makes room.
        self._store.sweep()
        self._statistics.flush()

    def close(self) -> None:
        self._statistics.flush()
        self._store.close()

    def Lookup(self, call: Call, request: pb.LookupRequest) -> pb.LookupResponse:
        policy = matching.read_policy(request)
        lease_ms = (
            checks.milliseconds("lease", request.lease) if request.HasField("lease") else _DEFAULT_LEASE_MS
        )
        if lease_ms > _MAX_LEASE_MS:
            raise over_limit("lease", "10 minutes")
        question = self._question(call, request)
        if not isinstance(question, keys.Question):
            response = pb.LookupResponse(bypass=question)
        elif request.refresh:
            response = lookup.refresh(self._store, self._embedder, call, question, policy)
        else:
            claims = request.claim and not call.read_only
            response = lookup.look_up(
                self._store, self._embedder, question, policy, lease_ms if claims else None
            )
        self._statistics.record_lookup(call, request.request.cache_name, response)
        return response

    def Store(self, call: Call, request: pb.StoreRequest) -> pb.StoreResponse:
        ttl_ms = _check_store(request)
        question = self._question(call, request)
        if not isinstance(question, keys.Question):
            return pb.StoreResponse(
                not_stored_reason=pb.NOT_STORED_REASON_BYPASS, bypass_reason=question.reason
            )
        ticket = Ticket.decode(call.tenant, request.ticket) if request.ticket else None
        if ticket and (
            ticket.key != question.key
            or (ticket.vector is not None and len(ticket.vector) != self._embedder.dimensions)
        ):
            raise invalid("ticket", "is from the lookup of a different request")
        reason = not_stored_reason(request.response, question.asks_for_json)
        reason = reason or self._put(question, request, ttl_ms, ticket)
        if reason is None:
            return pb.StoreResponse(stored=True, entry_id=keys.entry_id(question.key))
        call.notes["reason"] = pb.NotStoredReason.Name(reason)
        if ticket and ticket.holder:
            self._store.release(ticket.key, ticket.holder)
        return pb.StoreResponse(not_stored_reason=reason)

    def _put(
        self, question: keys.Question, request: pb.StoreRequest, ttl_ms: int, ticket: Ticket | None
    ) -> pb.NotStoredReason | None:
        if ticket and ticket.too_old:
            return pb.NOT_STORED_REASON_INVALIDATED
        vector = ticket.vector if ticket else None
        if vector is None:
            vector = self._embedder.embed(question.prompt, question.key.prompt_digest)
        name = request.request.cache_name
        labels = {keys.cache_label(name), keys.scope_label(name, request.request.scope)}
        labels.update(keys.tag_label(name, tag) for tag in request.tags)
        if request.request.user_id:
            labels.add(keys.user_label(request.request.user_id))
        for message in request.response.messages:
            message.ClearField("generation")
        # Only matching by meaning reads the prompt back.
        prompt = "" if vector is None else question.prompt
        entry = Entry(question.key, prompt, request.response.SerializeToString(), vector, now_us(), {})
        stored = self._store.put(entry, sorted(labels), ttl_ms, ticket.epoch if ticket else None)
        return None if stored else pb.NOT_STORED_REASON_INVALIDATED

    def Release(self, call: Call, request: pb.ReleaseRequest) -> pb.ReleaseResponse:
        ticket = Ticket.decode(call.tenant, request.ticket)
        return pb.ReleaseResponse(
            released=bool(ticket.holder) and self._store.release(ticket.key, ticket.holder)
        )

    def Invalidate(self, call: Call, request: pb.InvalidateRequest) -> pb.InvalidateResponse:
        name, target = request.cache_name, request.WhichOneof("target")
        checks.check_identifier("cache_name", name)
        if target is None or not getattr(request, target):
            raise invalid("target", "is required: entry_id, scope, shared_scope, tag, whole_cache or user_id")
        if target in ("scope", "tag", "user_id"):
            checks.check_identifier(target, getattr(request, target))
        if name and target in ("entry_id", "user_id"):
            raise invalid("cache_name", f"must be empty with {target}, which reaches into every cache")
        match target:
            case "user_id":
                deleted = self._store.erase(call.tenant, keys.user_label(request.user_id))
            case "entry_id":
                deleted = self._store.invalidate(
                    call.tenant, keys.parse_entry_id(call.tenant, request.entry_id)
                )
            case "tag":
                deleted = self._store.invalidate(call.tenant, keys.tag_label(name, request.tag))
            case "whole_cache":
                deleted = self._store.invalidate(call.tenant, keys.cache_label(name))
            case _:
                deleted = self._store.invalidate(call.tenant, keys.scope_label(name, request.scope))
        return pb.InvalidateResponse(deleted_count=deleted)

    def ReportWrongHit(self, call: Call, request: pb.ReportWrongHitRequest) -> pb.ReportWrongHitResponse:
        key = keys.parse_entry_id(call.tenant, request.entry_id)
        question = self._question(call, request)
        outcome = pb.REPORT_OUTCOME_NOT_FOUND
        if isinstance(question, keys.Question) and question.key.partition == key.partition:
            entry = self._store.probe(key).entry
            if entry and key == question.key:
                self._store.invalidate(call.tenant, key)
                outcome = pb.REPORT_OUTCOME_DELETED
            elif entry and entry.prompt:
                distance = matching.distance_between(
                    self._embedder, call.tenant, question.prompt, entry.prompt
                )
                if self._store.report(
                    key, question.key.prompt_digest, _FARTHEST if distance is None else distance
                ):
                    outcome = pb.REPORT_OUTCOME_NARROWED
        if outcome != pb.REPORT_OUTCOME_NOT_FOUND:
            self._statistics.record_wrong_hit(call.tenant, request.request.cache_name)
        return pb.ReportWrongHitResponse(outcome=outcome)

    def Compare(self, call: Call, request: pb.CompareRequest) -> pb.CompareResponse:
        policy = matching.read_policy(request)
        checks.check_count("pairs", request.pairs, _MAX_PAIRS)
        if not request.pairs:
            raise invalid("pairs", "is required")
        for index, pair in enumerate(request.pairs):
            if not (pair.prompt.strip() and pair.cached_prompt.strip()):
                raise invalid(f"pairs[{index}]", "needs a prompt and a cached_prompt, neither blank")
        comparisons = [matching.compare(self._embedder, call.tenant, pair, policy) for pair in request.pairs]
        return pb.CompareResponse(comparisons=comparisons)

    def GetStats(self, call: Call, request: pb.GetStatsRequest) -> pb.GetStatsResponse:
        checks.check_identifier("cache_name", request.cache_name)
        if request.all_caches and request.cache_name:
            raise invalid("cache_name", "must be empty when all_caches is set")
        return self._statistics.read(call.tenant, None if request.all_caches else request.cache_name)

    def _question(
        self, call: Call, request: pb.LookupRequest | pb.StoreRequest | pb.ReportWrongHitRequest
    ) -> keys.Question | pb.Bypass:
        if not request.HasField("request"):
            raise invalid("request", "is required")
        return keys.read_request(call.tenant, self._embedder.digest, request.request)


def _check_store(request: pb.StoreRequest) -> int:
    """Returns the TTL in milliseconds."""
    if not request.HasField("response"):
        raise invalid("response", "is required")
    response = request.response
    checks.check_messages("response.messages", response.messages, keys.MAX_MESSAGES)
    checks.check_format_map("response.provider_fields", response.provider_fields)
    checks.check_time("response.create_time", response.create_time)
    if not (
        0 <= response.usage.input_tokens < _MAX_TOKENS and 0 <= response.usage.output_tokens < _MAX_TOKENS
    ):
        raise invalid("response.usage", "must hold counts from 0 to 2^32 - 1")
    checks.check_count("tags", request.tags, _MAX_TAGS)
    for tag in request.tags:
        checks.check_identifier("tags", tag, required=True)
    return checks.milliseconds("ttl", request.ttl) if request.HasField("ttl") else _DEFAULT_TTL_MS
