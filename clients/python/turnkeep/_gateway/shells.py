"""`Gateway` and `AsyncGateway`: signatures for users, over one `Core`."""

from dataclasses import dataclass
from typing import Any, Generic, Literal, Self, TypeVar, Unpack, overload

import grpc
from openai import AsyncOpenAI, OpenAI
from openai.types.chat.completion_create_params import CompletionCreateParamsBase

from turnkeep._clients import AsyncCacheClient, AsyncHistoryClient, CacheClient, HistoryClient
from turnkeep._errors import InvalidInputError
from turnkeep._gateway.core import Core, Forgotten
from turnkeep._gateway.io import AsyncIo, BlockingIo, run
from turnkeep._gateway.replies import AppendError, Parsed, ParsedReply, Reply
from turnkeep._gateway.settings import CallSettings, Settings
from turnkeep._gateway.stream import AsyncReplyStream, ReplyStream, StreamedTurn

Methods = TypeVar("Methods")


class _Arguments(CompletionCreateParamsBase, CallSettings, total=False):
    extra_headers: Any
    extra_query: Any
    extra_body: Any
    timeout: Any


@dataclass(frozen=True)
class _Chat(Generic[Methods]):
    completions: Methods


@dataclass(frozen=True)
class _Completions:
    _core: Core

    @overload
    def create(self, *, stream: Literal[False] | None = None, **arguments: Unpack[_Arguments]) -> Reply: ...
    @overload
    def create(self, *, stream: Literal[True], **arguments: Unpack[_Arguments]) -> ReplyStream: ...
    @overload
    def create(self, *, stream: bool, **arguments: Unpack[_Arguments]) -> Reply | ReplyStream: ...
    def create(self, **arguments: Any) -> Reply | ReplyStream:
        """The SDK's `create`, with history and the cache. With a `session_id`, send only new messages."""
        result = run(self._core.create(arguments))
        return ReplyStream(result) if isinstance(result, StreamedTurn) else result

    @overload
    def parse(self, *, response_format: type[Parsed], **arguments: Any) -> ParsedReply[Parsed]: ...
    @overload
    def parse(self, **arguments: Any) -> ParsedReply[None]: ...
    def parse(self, **arguments: Any) -> Any:
        """The SDK's `parse`, with the arguments that `create` adds."""
        return run(self._core.parse(arguments))


@dataclass(frozen=True)
class _AsyncCompletions:
    _core: Core

    @overload
    async def create(
        self, *, stream: Literal[False] | None = None, **arguments: Unpack[_Arguments]
    ) -> Reply: ...
    @overload
    async def create(self, *, stream: Literal[True], **arguments: Unpack[_Arguments]) -> AsyncReplyStream: ...
    @overload
    async def create(self, *, stream: bool, **arguments: Unpack[_Arguments]) -> Reply | AsyncReplyStream: ...
    async def create(self, **arguments: Any) -> Reply | AsyncReplyStream:
        """The SDK's `create`, with history and the cache. With a `session_id`, send only new messages."""
        result = await self._core.create(arguments)
        return AsyncReplyStream(result) if isinstance(result, StreamedTurn) else result

    @overload
    async def parse(self, *, response_format: type[Parsed], **arguments: Any) -> ParsedReply[Parsed]: ...
    @overload
    async def parse(self, **arguments: Any) -> ParsedReply[None]: ...
    async def parse(self, **arguments: Any) -> Any:
        """The SDK's `parse`, with the arguments that `create` adds."""
        return await self._core.parse(arguments)


class Gateway:
    """Puts history and the cache around an OpenAI client. One serves any number of sessions and threads."""

    def __init__(
        self,
        client: OpenAI,
        *,
        history: str | HistoryClient | None = "127.0.0.1:50051",
        cache: str | CacheClient | None = "127.0.0.1:50052",
        tenant: str | None = None,
        token: str | None = None,
        credentials: grpc.ChannelCredentials | None = None,
        cache_timeout: float = 1.0,
        history_retries: int = 5,
        **settings: Unpack[Settings],
    ) -> None:
        """Nothing is opened until the first call.

        Args:
            client: OpenAI, Azure or compatible. It stays yours to close.
            history: An address, a client of yours, or None for no history.
            cache: An address, a client of yours, or None for no cache.
            tenant: The tenant of calls that name none.
            token: A bearer token, for the services given by address.
            credentials: From `grpc.ssl_channel_credentials`, for the services given by address.
            cache_timeout: The most seconds that a stopped or hung cache costs a call.
            history_retries: How often a call to an unavailable history service is repeated.
            settings: Defaults for the arguments of the same names on a call.
        """
        if isinstance(client, AsyncOpenAI):
            raise InvalidInputError("Gateway takes a blocking client: use AsyncGateway with AsyncOpenAI.")
        self._core = core = Core(BlockingIo(), client, history_retries, settings)
        access = {"token": token, "credentials": credentials}
        core.history = core.connect(HistoryClient, history, tenant, None, **access)
        core.cache = core.connect(CacheClient, cache, tenant, cache_timeout, **access)
        self.chat = _Chat(_Completions(core))

    def retry_append(self, error: AppendError) -> Reply:
        """Finishes a failed append and returns its reply. However often it is called, the turn lands once."""
        return run(self._core.retry_append(error))

    def report_wrong_hit(self, reply: Reply | ReplyStream) -> str:
        """Stops that entry from answering that prompt. Returns `narrowed`, `deleted` or `not_found`."""
        return run(self._core.report_wrong_hit(reply))

    def forget_user(self, user_id: str, *, tenant: str | None = None) -> Forgotten:
        """Deletes a user's sessions, and every cache entry made from their prompts. It never fails open."""
        return run(self._core.forget_user(user_id, tenant))

    def close(self) -> None:
        """Closes the connections that it opened itself."""
        run(self._core.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncGateway:
    """`Gateway` for asyncio. Its reducer, scope and `should_bypass` may be async too."""

    def __init__(
        self,
        client: AsyncOpenAI,
        *,
        history: str | AsyncHistoryClient | None = "127.0.0.1:50051",
        cache: str | AsyncCacheClient | None = "127.0.0.1:50052",
        tenant: str | None = None,
        token: str | None = None,
        credentials: grpc.ChannelCredentials | None = None,
        cache_timeout: float = 1.0,
        history_retries: int = 5,
        **settings: Unpack[Settings],
    ) -> None:
        """The arguments are those of `Gateway`."""
        if isinstance(client, OpenAI):
            raise InvalidInputError("AsyncGateway takes an async client: use Gateway with OpenAI.")
        self._io = AsyncIo()
        self._core = core = Core(self._io, client, history_retries, settings)
        access = {"token": token, "credentials": credentials}
        core.history = core.connect(AsyncHistoryClient, history, tenant, None, **access)
        core.cache = core.connect(AsyncCacheClient, cache, tenant, cache_timeout, **access)
        self.chat = _Chat(_AsyncCompletions(core))

    async def retry_append(self, error: AppendError) -> Reply:
        """Finishes a failed append and returns its reply. However often it is called, the turn lands once."""
        return await self._core.retry_append(error)

    async def report_wrong_hit(self, reply: Reply | AsyncReplyStream) -> str:
        """Stops that entry from answering that prompt. Returns `narrowed`, `deleted` or `not_found`."""
        return await self._core.report_wrong_hit(reply)

    async def forget_user(self, user_id: str, *, tenant: str | None = None) -> Forgotten:
        """Deletes a user's sessions, and every cache entry made from their prompts. It never fails open."""
        return await self._core.forget_user(user_id, tenant)

    async def close(self) -> None:
        """Closes the connections that it opened itself."""
        await self._io.drain()
        await self._core.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
