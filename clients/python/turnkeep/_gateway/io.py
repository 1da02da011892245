"""The little that differs between the two gateways.

All logic awaits through an `Io`. The blocking one never suspends, so `run` drives the same
coroutines to their end on the caller's thread, with no event loop.
"""

import asyncio
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, Protocol, TypeVar, cast

from turnkeep._errors import InvalidInputError

T = TypeVar("T")
Work = Coroutine[Any, Any, T]


class Io(Protocol):
    async def result(self, value: T | Awaitable[T]) -> T:
        """What a client's method or a user's callable returned, awaited if need be."""

    async def sleep(self, seconds: float) -> None: ...

    async def next(self, stream: Any) -> Any:
        """The next chunk of one of the SDK's streams, or None."""

    async def uninterrupted(self, work: Work[T]) -> T:
        """Lets short work end before a cancellation goes on."""

    def background(self, *, daemon: bool = False) -> Callable[[Callable[[], Work[None]]], None]:
        """A function that starts work without waiting for it, and is safe to call from a finalizer.

        A `daemon`'s work does not keep the program from ending.
        """

    async def drain(self) -> None:
        """Waits for background work that would otherwise be lost with its event loop."""


def run(work: Work[T]) -> T:
    try:
        work.send(None)
    except StopIteration as done:
        return cast(T, done.value)
    raise AssertionError("blocking work never suspends")


class BlockingIo:
    async def result(self, value: T | Awaitable[T]) -> T:
        if inspect.isawaitable(value):
            if inspect.iscoroutine(value):
                value.close()
            raise InvalidInputError(
                "Gateway cannot await: use AsyncGateway with async callables and clients."
            )
        return value

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def next(self, stream: Any) -> Any:
        return next(stream, None)

    async def uninterrupted(self, work: Work[T]) -> T:
        return await work

    def background(self, *, daemon: bool = False) -> Callable[[Callable[[], Work[None]]], None]:
        # A finalizer can interrupt code that holds the very locks which the work needs.
        return lambda work: threading.Thread(target=lambda: run(work()), daemon=daemon).start()

    async def drain(self) -> None:
        pass


class AsyncIo:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    async def result(self, value: T | Awaitable[T]) -> T:
        return await value if inspect.isawaitable(value) else value

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def next(self, stream: Any) -> Any:
        return await anext(stream, None)

    async def uninterrupted(self, work: Work[T]) -> T:
        task = self._start(work)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            await asyncio.gather(asyncio.shield(task), return_exceptions=True)
            raise

    def background(self, *, daemon: bool = False) -> Callable[[Callable[[], Work[None]]], None]:
        loop = asyncio.get_running_loop()

        def start(work: Callable[[], Work[None]]) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(lambda: self._start(work()))

        return start

    async def drain(self) -> None:
        await asyncio.sleep(0)
        loop = asyncio.get_running_loop()
        if tasks := [task for task in list(self._tasks) if task.get_loop() is loop]:
            await asyncio.wait(tasks)

    def _start(self, work: Work[T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
