"""Times a turn on a peer whose calls are coroutines."""

import asyncio
import time
from abc import ABC, abstractmethod
from typing import Any

from benchmarks.work import Line


class AsyncHistory(ABC):
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()

    @abstractmethod
    async def window(self, session: str) -> list[Any]: ...

    @abstractmethod
    async def append(self, session: str, lines: list[Line]) -> None: ...

    @abstractmethod
    def text_of(self, item: Any) -> str: ...

    def fill(self, session: str, lines: list[Line]) -> None:
        self._loop.run_until_complete(self.append(session, lines))

    def turn(self, session: str, lines: list[Line]) -> tuple[float, list[str]]:
        return self._loop.run_until_complete(self._turn(session, lines))

    async def _turn(self, session: str, lines: list[Line]) -> tuple[float, list[str]]:
        # Timed inside the loop, which an application would already have running.
        started = time.perf_counter()
        window = await self.window(session)
        await self.append(session, lines)
        return time.perf_counter() - started, list(map(self.text_of, window))
