"""One HTTP request and its response, with what the log and the metrics are told of it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from turnkeep_proxy.errors import Refusal

MAX_BODY_BYTES = 32 << 20
CALLER_LEFT = 499  # As nginx logs it.
_IDLE_SECONDS = 30


class CallerLeft(Exception):
    pass


class Exchange:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.request = Request(scope, receive)
        self.status = 0  # Zero until the response has begun.
        self.notes: dict[str, object] = {"route": "other"}  # Never content.
        self.before_cancelling: Callable[[], Awaitable[None]] | None = None
        self.error_event: Callable[[Refusal], bytes] | None = None  # For a response that is a stream.
        self.complete = False
        self._send = send
        self._body_read = asyncio.Event()

    async def body_pieces(self) -> AsyncIterator[bytes]:
        while not self._body_read.is_set():
            try:
                async with asyncio.timeout(_IDLE_SECONDS):
                    message = await self.request.receive()
            except TimeoutError:
                raise Refusal(408, "request_timeout", "The request's body stopped arriving.") from None
            if message["type"] == "http.disconnect":
                self._body_read.set()
                raise CallerLeft
            if not message.get("more_body"):
                self._body_read.set()
            yield message["body"]

    async def body(self) -> bytes:
        too_large = Refusal(413, "request_too_large", "A request holds at most 32 MiB.")
        if int(self.request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise too_large
        body = bytearray()
        async for piece in self.body_pieces():
            body += piece
            if len(body) > MAX_BODY_BYTES:
                raise too_large
        return bytes(body)

    async def while_connected(self, work: Coroutine[Any, Any, None]) -> None:
        """Does the work, and cancels it if the caller hangs up."""
        working, watching = asyncio.create_task(work), asyncio.create_task(self._hang_up())
        try:
            await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
            # The server also reports a hang-up once the response is complete.
            if working.done() or self.complete:
                return await working
            if self.before_cancelling:
                await self.before_cancelling()
            raise CallerLeft
        finally:
            watching.cancel()
            working.cancel()
            await asyncio.gather(working, return_exceptions=True)

    async def _hang_up(self) -> None:
        await self._body_read.wait()
        await self.request.receive()

    async def start(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        self.status = status
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, data: bytes) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def finish(self, data: bytes = b"") -> None:
        self.complete = True
        await self._send({"type": "http.response.body", "body": data})

    async def reply(self, status: int, headers: list[tuple[bytes, bytes]], body: bytes) -> None:
        await self.start(status, [*headers, (b"content-length", str(len(body)).encode())])
        await self.finish(body)

    async def send(self, response: Response) -> None:
        await self.start(response.status_code, response.raw_headers)
        await self.finish(bytes(response.body))
