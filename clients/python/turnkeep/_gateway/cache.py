"""One call's dealings with the cache. After a failure it makes no more, so a hung cache costs one timeout."""

import logging
import time
from dataclasses import replace
from datetime import timedelta
from typing import Any

from openai.types.chat import ChatCompletion

from turnkeep._clients import AsyncCacheClient, CacheClient
from turnkeep._errors import ServiceError, TurnkeepError, UnavailableError
from turnkeep._gateway import answers
from turnkeep._gateway.call import Call
from turnkeep._gateway.io import Io
from turnkeep._gateway.replies import Outcome
from turnkeep.v1 import cache_pb2, errors_pb2

log = logging.getLogger("turnkeep")

_DEFAULT_LEASE = timedelta(seconds=30)
_SHORTEST_PAUSE = 0.01
_NO_ANSWER = (errors_pb2.ERROR_REASON_UNSPECIFIED, errors_pb2.ERROR_REASON_DEADLINE_EXCEEDED)


def short_name(enum: Any, number: int) -> str | None:
    """`BYPASS_REASON_NO_SCOPE` as `no_scope`. A newer server can send numbers that have no name here."""
    if number not in enum.values():
        return "unknown"
    prefix = enum.Name(0).removesuffix("UNSPECIFIED")
    return str(enum.Name(number).removeprefix(prefix).lower()) if number else None


class CacheVisit:
    def __init__(
        self,
        io: Io,
        client: CacheClient | AsyncCacheClient,
        call: Call,
        request: cache_pb2.CacheRequest,
        outcome: Outcome,
    ) -> None:
        self._io = io
        self._client = client
        self._call = call
        self._request = request
        self._outcome = outcome
        self._miss: cache_pb2.Miss | None = None

    async def look_up(self, refresh: bool) -> ChatCompletion | None:
        self._outcome.hit_request = None
        self._note(source="provider", reason=None, distance=None, entry_id=None, age=None)
        try:
            found = await self._wait_for_result(refresh)
        except ServiceError as error:
            self._note(cache_status="error")
            self._fail("cache.lookup_failed", error)
            return None
        if found.HasField("hit"):
            return self._take_hit(found.hit)
        if found.HasField("miss"):
            distance = found.miss.nearest_distance if found.miss.HasField("nearest_distance") else None
            reason = short_name(cache_pb2.RefusalReason, found.miss.refusal_reason)
            self._note(cache_status="miss", reason=reason, distance=distance)
        else:
            self._note(cache_status="bypass", reason=short_name(cache_pb2.BypassReason, found.bypass.reason))
        return None

    async def _wait_for_result(self, refresh: bool) -> cache_pb2.LookupResponse:
        lease: timedelta = self._call.settings.get("cache_lease", _DEFAULT_LEASE)
        timeout = self._call.arguments.get("timeout")
        patience = min(lease.total_seconds(), timeout if isinstance(timeout, int | float) else float("inf"))
        deadline = time.monotonic() + patience
        while True:
            claim = time.monotonic() < deadline
            # Cancelled halfway, it could hold a claim and not know the ticket.
            found = await self._io.uninterrupted(self._ask(refresh, lease if claim else None))
            if not (claim and found.HasField("pending")):
                return found
            pause = min(found.pending.retry_after.ToTimedelta().total_seconds(), deadline - time.monotonic())
            await self._io.sleep(max(pause, _SHORTEST_PAUSE))

    async def _ask(self, refresh: bool, lease: timedelta | None) -> cache_pb2.LookupResponse:
        found: cache_pb2.LookupResponse = await self._io.result(
            self._client.lookup(
                request=self._request,
                max_distance=self._call.settings.get("max_distance"),
                guard=f"GUARD_MODE_{self._call.settings.get('guard', 'strict').upper()}",
                claim=lease is not None,
                lease=lease,
                refresh=refresh,
            )
        )
        self._miss = found.miss if found.HasField("miss") else None
        return found

    def _take_hit(self, hit: cache_pb2.Hit) -> ChatCompletion:
        self._outcome.hit_request = self._request
        self._note(
            source="cache",
            cache_status="exact" if hit.exact else "semantic",
            distance=hit.distance,
            entry_id=hit.entry_id,
            age=hit.age.ToTimedelta(),
        )
        return answers.from_cache(hit.response)

    async def store(self, completion: ChatCompletion) -> None:
        if self._miss is None:
            return
        try:
            stored: cache_pb2.StoreResponse = await self._io.result(
                self._client.store(
                    request=self._request,
                    response=answers.for_cache(completion),
                    ttl=self._call.settings.get("cache_ttl"),
                    tags=self._call.settings.get("tags"),
                    ticket=self._miss.ticket,
                )
            )
        except TurnkeepError as error:
            if isinstance(error, UnavailableError) and error.reason in _NO_ANSWER:
                self._miss = None
            await self.release()
            self._fail("cache.store_failed", error)
        else:
            self._miss = None
            self._note(entry_id=stored.entry_id or None)

    async def release(self) -> None:
        """Lets those who wait on this call's claim go ahead. It never hides the error that led here."""
        miss, self._miss = self._miss, None
        if miss is not None and miss.claimed:
            await self._io.uninterrupted(self._release(miss.ticket))

    async def _release(self, ticket: str) -> None:
        try:
            await self._io.result(self._client.release(ticket=ticket))
        except ServiceError as error:
            log.warning("cache.release_failed: %s", error)

    def _fail(self, event: str, error: TurnkeepError) -> None:
        if not self._call.settings.get("fail_open", True):
            raise error
        log.warning("%s: %s", event, error)

    def _note(self, **changes: Any) -> None:
        self._outcome.info = replace(self._outcome.info, **changes)
