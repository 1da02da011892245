"""Accounts for each lookup in the statistics, the metrics and the log line."""

import threading
from collections import Counter, defaultdict

from turnkeep.v1 import cache_pb2 as pb
from turnkeep_server.cache import keys, metrics
from turnkeep_server.cache.stores.interface import CacheStore
from turnkeep_server.runtime.call import Call
from turnkeep_server.runtime.errors import CallError, store_unavailable
from turnkeep_server.runtime.locks import holding

_LONGEST_WAIT = 10.0
_STUCK = store_unavailable("it is not taking statistics")
_INPUT_SAVED = metrics.TOKENS_SAVED.labels("input")
_OUTPUT_SAVED = metrics.TOKENS_SAVED.labels("output")


class Statistics:
    """Counts gather here and reach the store once a second, so that a hit costs no write.

    A stored counter is named `CACHE_LABEL:NAME`, where the name is a field of GetStatsResponse or a reason.
    """

    def __init__(self, store: CacheStore) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._flushing = threading.Lock()
        self._unsaved: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)

    def record_lookup(self, call: Call, cache_name: str, response: pb.LookupResponse) -> None:
        result = str(response.WhichOneof("result"))
        reason, distance = "", None
        amounts = {}
        if result == "hit":
            hit, usage = response.hit, response.hit.response.usage
            result, distance = ("exact_hit", None) if hit.exact else ("semantic_hit", hit.distance)
            amounts = {
                f"{result}s": 1,
                "input_tokens_saved": usage.input_tokens,
                "output_tokens_saved": usage.output_tokens,
            }
            _INPUT_SAVED.inc(usage.input_tokens)
            _OUTPUT_SAVED.inc(usage.output_tokens)
        elif result == "miss":
            amounts["misses"] = 1
            if response.miss.refusal_reason:
                reason = pb.RefusalReason.Name(response.miss.refusal_reason)
            if response.miss.HasField("nearest_distance"):
                distance = response.miss.nearest_distance
        elif result == "bypass":
            reason = pb.BypassReason.Name(response.bypass.reason)
        call.notes["result"] = result
        if reason:
            amounts[reason] = 1
            call.notes["reason"] = reason
        if distance is not None:
            call.notes["distance"] = round(distance, 4)
            metrics.DISTANCE.labels(result).observe(distance)
        metrics.LOOKUPS.labels(result, reason).inc()
        self._add(call.tenant, cache_name, amounts)

    def record_wrong_hit(self, tenant: str, cache_name: str) -> None:
        metrics.WRONG_HITS.inc()
        self._add(tenant, cache_name, {"wrong_hits": 1})

    def read(self, tenant: str, cache_name: str | None) -> pb.GetStatsResponse:
        self._flush_tenant(tenant)
        label = None if cache_name is None else keys.cache_label(cache_name)
        totals: Counter[str] = Counter()
        for counter, amount in self._store.counters(tenant).items():
            owner, _, name = counter.partition(":")
            if label in (None, owner):
                totals[name] += amount
        response = pb.GetStatsResponse(entries=self._store.count(tenant, label))
        for name, amount in totals.items():
            if name.startswith("BYPASS_REASON_"):
                response.bypasses[name] = amount
            elif name.startswith("REFUSAL_REASON_"):
                response.refusals[name] = amount
            elif name in response.DESCRIPTOR.fields_by_name:
                setattr(response, name, amount)
        return response

    def flush(self) -> None:
        with self._lock:
            tenants = list(self._unsaved)
        for tenant in tenants:
            self._flush_tenant(tenant)

    def _add(self, tenant: str, cache_name: str, amounts: dict[str, int]) -> None:
        with self._lock:
            unsaved = self._unsaved[tenant]
            for name, amount in amounts.items():
                unsaved[cache_name, name] += amount

    def _flush_tenant(self, tenant: str) -> None:
        # Held throughout, so that a reader never misses counts that are on their way to the store.
        with holding(self._flushing, _LONGEST_WAIT, _STUCK):
            with self._lock:
                unsaved = self._unsaved.pop(tenant, None)
            if not unsaved:
                return
            amounts: Counter[str] = Counter()
            for (cache_name, name), amount in unsaved.items():
                amounts[f"{keys.cache_label(cache_name)}:{name}"] += amount
            try:
                self._store.add_counters(tenant, amounts)
            except CallError:
                with self._lock:
                    self._unsaved[tenant].update(unsaved)
                raise
