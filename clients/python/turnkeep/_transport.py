"""What the typed clients share: channels, metadata, deadlines and error translation."""

import asyncio
import copy
import os
import threading
from collections.abc import Callable, Coroutine, Iterator
from functools import partial
from typing import Any, Generic, ParamSpec, Self, TypeVar, overload

import grpc
from google.protobuf.message import Message as Proto

from turnkeep._errors import InvalidInputError, from_rpc_error
from turnkeep._tracing import trace_metadata

Fields = ParamSpec("Fields")
Built = TypeVar("Built")
Response = TypeVar("Response", bound=Proto)

_CHANNEL_OPTIONS = (
    # With gRPC's own backoff a channel keeps failing for many seconds after its server is back.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", -1),
    # A proxy that is set for the model provider must not capture calls to a sidecar.
    ("grpc.enable_http_proxy", 0),
)


def build(kind: Callable[Fields, Built], /, *args: Fields.args, **fields: Fields.kwargs) -> Built:
    """Makes a message, with a clear error for what protobuf cannot hold."""
    try:
        return kind(*args, **fields)
    except UnicodeError as error:
        raise InvalidInputError(
            "The text is not valid Unicode: it holds half of a surrogate pair, as a string cut in the "
            "middle of an emoji does. Nothing was sent."
        ) from error
    except ValueError as error:
        raise InvalidInputError(f"{error} Nothing was sent.") from error


def _header(name: str, value: str) -> str:
    if not (value and value.isascii() and value.isprintable() and value == value.strip()):
        raise InvalidInputError(f"The {name} must be printable ASCII, with no space at either end.")
    return value


class _Channels:
    """Opens a channel on first use, and again in each forked process or new event loop."""

    def __init__(self, open_channel: Callable[[], Any]) -> None:
        self._open_channel = open_channel
        self._lock = threading.Lock()
        self._open: dict[object, tuple[Any, dict[str, Any]]] = {}

    def method(self, owner: object, path: str, response: type[Proto], streaming: bool) -> Any:
        with self._lock:
            if owner not in self._open:
                self._drop_closed_loops()
                self._open[owner] = self._open_channel(), {}
            channel, methods = self._open[owner]
            if path not in methods:
                bind = channel.stream_unary if streaming else channel.unary_unary
                methods[path] = bind(path, _serialize, response.FromString, _registered_method=True)
            return methods[path]

    def take(self, owner: object) -> Any:
        with self._lock:
            return self._open.pop(owner, (None, None))[0]

    def _drop_closed_loops(self) -> None:
        for owner in list(self._open):
            if isinstance(owner, asyncio.AbstractEventLoop) and owner.is_closed():
                del self._open[owner]


def _serialize(request: Proto) -> bytes:
    return request.SerializeToString()


class _Client:
    _service: str
    _default_address: str
    _grpc: Any

    def __init__(
        self,
        address: str | None = None,
        *,
        tenant: str | None = None,
        token: str | None = None,
        credentials: grpc.ChannelCredentials | None = None,
        timeout: float = 10.0,
    ) -> None:
        """Nothing is opened until the first call.

        Args:
            address: `HOST:PORT` or `unix:PATH`; the service's own default if left out.
            tenant: Sent as `turnkeep-tenant`.
            token: Sent as a bearer token.
            credentials: From `grpc.ssl_channel_credentials`, for TLS and mutual TLS.
            timeout: Each call's deadline, in seconds.
        """
        if address == "":
            raise InvalidInputError("The address is empty: give HOST:PORT or unix:PATH.")
        self._address = address or self._default_address
        self._timeout = timeout
        self._headers: dict[str, str] = {}
        if tenant is not None:
            self._headers["turnkeep-tenant"] = _header("tenant", tenant)
        if token is not None:
            self._headers["authorization"] = f"Bearer {_header('token', token)}"
        self._channels = _Channels(
            partial(self._grpc.secure_channel, self._address, credentials, _CHANNEL_OPTIONS)
            if credentials
            else partial(self._grpc.insecure_channel, self._address, _CHANNEL_OPTIONS)
        )

    def with_options(self, *, tenant: str | None = None, timeout: float | None = None) -> Self:
        """Returns a cheap view of this client that shares its connection."""
        view = copy.copy(self)
        if tenant is not None:
            view._headers = {**self._headers, "turnkeep-tenant": _header("tenant", tenant)}
        if timeout is not None:
            view._timeout = timeout
        return view

    def _start(self, owner: object, rpc: str, request: Proto | Iterator[Proto], response: type[Proto]) -> Any:
        path = f"/{self._service}/{rpc}"
        method = self._channels.method(owner, path, response, streaming=not isinstance(request, Proto))
        return method(request, timeout=self._timeout, metadata=(*self._headers.items(), *trace_metadata()))


class SyncClient(_Client):
    _grpc = grpc

    def _call(self, rpc: str, request: Proto | Iterator[Proto], response: type[Response]) -> Response:
        try:
            reply: Response = self._start(os.getpid(), rpc, request, response)
        except grpc.RpcError as error:
            raise from_rpc_error(error, f"{rpc} at {self._address}") from None
        return reply

    def close(self) -> None:
        """Closes the connection. A later call opens a new one."""
        if channel := self._channels.take(os.getpid()):
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Client):
    _grpc = grpc.aio

    async def _call(self, rpc: str, request: Proto | Iterator[Proto], response: type[Response]) -> Response:
        try:
            reply: Response = await self._start(asyncio.get_running_loop(), rpc, request, response)
        except grpc.RpcError as error:
            raise from_rpc_error(error, f"{rpc} at {self._address}") from None
        return reply

    async def close(self) -> None:
        """Closes the connection. A later call opens a new one."""
        if channel := self._channels.take(asyncio.get_running_loop()):
            await channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class Rpc(Generic[Fields, Response]):
    """A client method whose keyword arguments are the request's fields, for sync and async clients alike."""

    def __init__(self, request: Callable[Fields, Proto], response: type[Response]) -> None:
        self._request: Callable[..., Proto] = request
        self._response = response
        self._name = response.__name__.removesuffix("Response")

    @overload
    def __get__(self, client: SyncClient, owner: type) -> Callable[Fields, Response]: ...
    @overload
    def __get__(
        self, client: AsyncClient, owner: type
    ) -> Callable[Fields, Coroutine[Any, Any, Response]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    def __get__(self, client: SyncClient | AsyncClient | None, owner: type) -> Any:
        if client is None:
            return self
        return lambda **fields: client._call(self._name, build(self._request, **fields), self._response)
