"""What a gateway holds and does, whichever way it waits."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from turnkeep._clients import AsyncCacheClient, AsyncHistoryClient, CacheClient, HistoryClient
from turnkeep._errors import InvalidInputError, ServiceError
from turnkeep._gateway.cache import short_name
from turnkeep._gateway.call import Call
from turnkeep._gateway.history import History
from turnkeep._gateway.io import Io
from turnkeep._gateway.keys import Provider
from turnkeep._gateway.parsing import split_parse
from turnkeep._gateway.replies import AppendError, Outcome, Reply, outcome_of
from turnkeep._gateway.session import Session
from turnkeep._gateway.settings import Settings, checked
from turnkeep._gateway.stream import StreamedTurn
from turnkeep._gateway.turn import Turn
from turnkeep._tracing import span
from turnkeep.v1.cache_pb2 import ReportOutcome, ReportWrongHitResponse

# SQLite rewrites its whole file to forget someone.
_FORGET_TIMEOUT = 300.0
_REPORT_TIMEOUT = 10.0


class Forgotten(NamedTuple):
    """How much `forget_user` deleted."""

    sessions: int
    cache_entries: int


class Core:
    def __init__(self, io: Io, provider: Provider, history_retries: int, settings: Mapping[str, Any]) -> None:
        if unknown := settings.keys() - Settings.__optional_keys__:
            raise TypeError(f"The gateway has no setting {min(unknown)!r}.")
        self.io = io
        self.history: HistoryClient | AsyncHistoryClient | None = None
        self.cache: CacheClient | AsyncCacheClient | None = None
        self._provider = provider
        self._history_retries = history_retries
        self._settings = checked(settings)
        self._opened: list[Any] = []

    def connect(
        self, kind: Any, target: object, tenant: str | None, timeout: float | None, **access: Any
    ) -> Any:
        if target is None:
            return None
        if isinstance(target, str):
            target = kind(target, **access)
            self._opened.append(target)
        elif not isinstance(target, kind):
            raise InvalidInputError(
                f"Give an address, a {kind.__name__} or None, not {type(target).__name__}."
            )
        return target.with_options(tenant=tenant, timeout=timeout)

    async def close(self) -> None:
        for client in self._opened:
            await self.io.result(client.close())

    async def create(self, arguments: Mapping[str, Any]) -> Reply | StreamedTurn:
        with span("turnkeep.chat"):
            turn = self._turn(arguments)
            if turn.call.streams:
                return await StreamedTurn(turn).open()
            return await turn.complete(lambda completion: completion)

    async def parse(self, arguments: Mapping[str, Any]) -> Any:
        with span("turnkeep.chat"):
            plain, parser = split_parse(arguments)
            return await self._turn(plain).complete(parser)

    def _turn(self, arguments: Mapping[str, Any]) -> Turn:
        call = Call(self._settings, arguments)
        session = None if call.session_id is None else Session(self._history(call.tenant), call)
        cache = self.cache and self.cache.with_options(tenant=call.tenant)
        return Turn(self.io, self._provider, call, session, cache)

    def _history(self, tenant: str | None) -> History:
        if self.history is None:
            raise InvalidInputError("This gateway has history=None, so it cannot keep a session.")
        return History(self.io, self.history.with_options(tenant=tenant), self._history_retries)

    async def retry_append(self, error: AppendError) -> Reply:
        if error._request is None:
            raise error
        await self._history(outcome_of(error.reply).tenant).append(error._request, error.reply)
        return error.reply

    async def report_wrong_hit(self, reply: object) -> str:
        outcome: Outcome | None = getattr(reply, "_outcome", None)
        if self.cache is None or outcome is None or outcome.hit_request is None:
            raise InvalidInputError("Only a reply that came from this gateway's cache can be reported.")
        cache = self.cache.with_options(tenant=outcome.tenant, timeout=_REPORT_TIMEOUT)
        report: ReportWrongHitResponse = await self.io.result(
            cache.report_wrong_hit(request=outcome.hit_request, entry_id=outcome.info.entry_id)
        )
        return short_name(ReportOutcome, report.outcome) or "unknown"

    async def forget_user(self, user_id: str, tenant: str | None) -> Forgotten:
        if not (user_id and isinstance(user_id, str)):
            raise InvalidInputError("forget_user needs a user_id that is a string, and not empty.")
        options: dict[str, Any] = {"tenant": tenant, "timeout": _FORGET_TIMEOUT}
        # History first: from then on no new request can carry their words into the cache.
        deletions: list[Any] = [
            self.history and self.history.with_options(**options).delete_user,
            self.cache and self.cache.with_options(**options).invalidate,
        ]
        counts, failures = [], []
        for delete in deletions:
            try:
                counts.append((await self.io.result(delete(user_id=user_id))).deleted_count if delete else 0)
            except ServiceError as error:
                failures.append(error)
        if failures:
            raise failures[0]
        return Forgotten(*counts)
