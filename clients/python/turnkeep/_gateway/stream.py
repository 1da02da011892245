"""A streamed turn, and the two iterators that users hold."""

import logging
import weakref
from collections.abc import Iterator
from typing import Any, Self

from openai.types.chat import ChatCompletionChunk

from turnkeep._errors import TurnkeepError
from turnkeep._gateway.chunks import Accumulator, replay
from turnkeep._gateway.io import run
from turnkeep._gateway.replies import IncompleteStreamError, Outcome, TurnInfo, as_reply
from turnkeep._gateway.trace import current_trace
from turnkeep._gateway.turn import Turn
from turnkeep._transport import build
from turnkeep.v1.message_pb2 import Message, Part

log = logging.getLogger("turnkeep")

PARTIAL_LABEL = "turnkeep.partial"


class StreamedTurn:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self._in_trace = current_trace()
        self._answer = Accumulator()
        self._cached: Iterator[ChatCompletionChunk] = iter(())
        self._source: Any = None
        self.ended = False

    async def open(self) -> Self:
        try:
            if completion := await self.turn.look_up():
                options = self.turn.call.body.get("stream_options") or {}
                self._cached = replay(completion, with_usage=bool(options.get("include_usage")))
            else:
                self._source = await self.turn.ask_provider()
        except BaseException:
            await self.abort()
            raise
        return self

    async def next(self) -> ChatCompletionChunk | None:
        if self.ended:
            return None
        try:
            return await self._advance()
        except BaseException:
            await self.abort()
            raise

    async def _advance(self) -> ChatCompletionChunk | None:
        chunk: ChatCompletionChunk | None = (
            next(self._cached, None) if self._source is None else await self.turn.io.next(self._source)
        )
        if self.ended:  # Another thread or task closed it meanwhile.
            return None
        saved = self._answer.finished
        if chunk is None:
            if self.turn.session and not saved:
                raise IncompleteStreamError("The provider's stream ended early, so the turn was not saved.")
            await self._end(keep_partial=False)
            return None
        self._answer.add(chunk)
        if self._answer.finished and not saved:
            # Before the caller sees the finish reason, at which many stop reading.
            completion = self._answer.completion()
            with self._in_trace():
                await self.turn.append(completion, as_reply(completion, self.turn.outcome))
        return chunk

    async def stop(self, error: BaseException | None = None) -> None:
        """The caller has had enough, or is leaving with this exception."""
        if error is None or isinstance(error, Exception | GeneratorExit):
            await self._end(keep_partial=True)
        else:
            await self.abort()

    async def abandoned(self) -> None:
        try:
            await self._end(keep_partial=True, late=True)
        except TurnkeepError as error:
            log.warning("stream.abandoned: %s", error)

    async def _end(self, keep_partial: bool, late: bool = False) -> None:
        if self.ended:
            return
        self.ended = True
        try:
            with self._in_trace():
                if self._answer.finished:
                    await self.turn.store(self._answer.completion())
                elif keep_partial and self.turn.call.settings.get("keep_partial"):
                    await self._append_partial(late)
        finally:
            await self.abort()

    async def _append_partial(self, late: bool) -> None:
        reply = as_reply(self._answer.completion(), self.turn.outcome)
        session, text = self.turn.session, reply.choices[0].message.content
        if session and text and isinstance(text, str):
            answer = Message(role="assistant", parts=[build(Part, text=text)], labels={PARTIAL_LABEL: "true"})
            # Garbage collection can come after later turns, which this one must not follow.
            await session.history.append(session.append_request(answer, only_if_unchanged=late), reply)

    async def abort(self) -> None:
        """Lets go of the claim and the connection, and stores nothing more."""
        self.ended = True
        try:
            await self.turn.release()
        finally:
            if self._source is not None:
                await self.turn.io.result(self._source.close())


class _Stream:
    def __init__(self, streamed: StreamedTurn) -> None:
        self._streamed = streamed
        self._outcome: Outcome = streamed.turn.outcome
        start = streamed.turn.io.background()
        weakref.finalize(self, lambda: streamed.ended or start(streamed.abandoned)).atexit = False

    @property
    def turnkeep(self) -> TurnInfo:
        """The source is known at once; the etag and numbers, from the finish reason on."""
        return self._outcome.info


class ReplyStream(_Stream):
    """The answer's chunks, as they come. Read it to the end, close it, or use it in `with`."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> ChatCompletionChunk:
        if (chunk := run(self._streamed.next())) is None:
            raise StopIteration
        return chunk

    def close(self) -> None:
        run(self._streamed.stop())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        run(self._streamed.stop(error))


class AsyncReplyStream(_Stream):
    """The answer's chunks, as they come. Read it to the end, close it, or use it in `async with`."""

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> ChatCompletionChunk:
        if (chunk := await self._streamed.next()) is None:
            raise StopAsyncIteration
        return chunk

    async def close(self) -> None:
        await self._streamed.stop()

    aclose = close

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await self._streamed.stop(error)
