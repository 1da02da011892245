"""The five steps: window, lookup, provider, store, append."""

from dataclasses import replace
from typing import Any

from openai.types.chat import ChatCompletion

from turnkeep._clients import AsyncCacheClient, CacheClient
from turnkeep._errors import InvalidInputError
from turnkeep._gateway import answers
from turnkeep._gateway.cache import CacheVisit
from turnkeep._gateway.call import Call, Messages
from turnkeep._gateway.io import Io
from turnkeep._gateway.keys import Provider, cache_request, default_scope
from turnkeep._gateway.parsing import Parser
from turnkeep._gateway.replies import Outcome, Reply, TurnInfo, append_error, as_reply
from turnkeep._gateway.session import Session
from turnkeep._gateway.settings import ChatRequest
from turnkeep._gateway.summary import summarized_window
from turnkeep._gateway.windows import SummarizingWindow, Window, limits
from turnkeep.v1.cache_pb2 import CacheRequest
from turnkeep.v1.history_pb2 import AppendMessagesRequest


class Turn:
    def __init__(
        self,
        io: Io,
        provider: Provider,
        call: Call,
        session: Session | None,
        cache: CacheClient | AsyncCacheClient | None,
    ) -> None:
        self.io = io
        self.call = call
        self.session = session
        self.outcome = Outcome(TurnInfo(), call.tenant)
        self._provider = provider
        self._cache = cache
        self._visit: CacheVisit | None = None
        self._messages = call.instructions + call.new

    async def complete(self, parse: Parser) -> Reply:
        try:
            completion = await self.look_up()
            if completion is not None:
                try:
                    parsed = parse(completion)
                except ValueError:
                    # Stored under the same schema, but refused by this caller's validators.
                    completion = await self._visit.look_up(refresh=True) if self._visit else None
            if completion is None:
                completion = answers.checked(await self.ask_provider())
                parsed = parse(completion)
                await self.store(completion)
        finally:
            await self.release()
        reply = as_reply(parsed, self.outcome)
        await self.append(completion, reply)
        return reply

    async def look_up(self) -> ChatCompletion | None:
        """Reads the window, and returns the cached answer to the whole conversation if there is one."""
        if self.session:
            self._messages = self.call.instructions + await self._window(self.session) + self.call.new
        request = await self._cache_request()
        if self._cache is None or isinstance(request, str):
            self.outcome.info = replace(self.outcome.info, reason=str(request))
            return None
        self._visit = CacheVisit(self.io, self._cache, self.call, request, self.outcome)
        # Whoever regenerates does not want the same answer again.
        mode = self.call.settings.get("cache", True if self.call.replace_from is None else "refresh")
        return await self._visit.look_up(refresh=mode == "refresh")

    async def _window(self, session: Session) -> Messages:
        await session.refuse_repeats()
        policy = self.call.settings.get("window") or Window()
        if isinstance(policy, SummarizingWindow):
            window, reducer = await summarized_window(self._provider, session, self.call, policy), None
        else:
            window, reducer = await session.read(**limits(policy)), policy.reducer
        self.outcome.info = replace(self.outcome.info, truncated=window.truncated)
        return await session.reduce(window, reducer)

    async def _cache_request(self) -> CacheRequest | str:
        """The request, or the caller's reason not to make one."""
        call, settings = self.call, self.call.settings
        if self._cache is None or settings.get("cache") is False:
            return "off"
        if call.streams and not settings.get("cache_streams"):
            return "stream"
        options = call.body
        view = ChatRequest(
            model=options.pop("model", ""),
            messages=self._messages.openai,
            options=options,
            user_id=settings.get("user_id"),
            session_id=call.session_id,
        )
        if (should_bypass := settings.get("should_bypass")) and await self.io.result(should_bypass(view)):
            return "should_bypass"
        scope = settings.get("scope", default_scope(call))
        if callable(scope):
            scope = await self.io.result(scope(view))
        if scope in (None, ""):
            return "no_scope"
        return cache_request(self._provider, call, scope, self._messages.turnkeep) or "options_not_json"

    async def ask_provider(self) -> Any:
        create: Any = self._provider.chat.completions.create
        return await self.io.result(create(messages=self._messages.openai, **self.call.arguments))

    async def store(self, completion: ChatCompletion) -> None:
        if self._visit:
            await self._visit.store(completion)

    async def release(self) -> None:
        if self._visit:
            await self._visit.release()

    async def append(self, completion: ChatCompletion, reply: Reply) -> None:
        if self.session is None:
            return
        try:
            request: AppendMessagesRequest = self.session.append_request(answers.for_history(completion))
        except InvalidInputError as error:
            raise append_error(error, reply, None) from error
        await self.session.history.append(request, reply)
