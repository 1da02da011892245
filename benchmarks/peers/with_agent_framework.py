"""Microsoft Agent Framework's Redis history provider. It has no windowed read, so a turn reads all."""

import asyncio
import time

from agent_framework import Message
from agent_framework_redis import RedisHistoryProvider

from benchmarks.work import WINDOW, Line, Turns


class AgentFrameworkHistory:
    def __init__(self, url: str, max_messages: int | None) -> None:
        self._provider = RedisHistoryProvider(
            redis_url=url, application_id="benchmark", max_messages=max_messages
        )
        self._loop = asyncio.new_event_loop()

    def fill(self, session: str, lines: list[Line]) -> None:
        self._loop.run_until_complete(self._append(session, lines))

    def turn(self, session: str, lines: list[Line]) -> tuple[float, list[str]]:
        return self._loop.run_until_complete(self._turn(session, lines))

    async def _turn(self, session: str, lines: list[Line]) -> tuple[float, list[str]]:
        started = time.perf_counter()
        window = (await self._provider.get_messages(session))[-WINDOW:]
        await self._append(session, lines)
        return time.perf_counter() - started, [message.text for message in window]

    async def _append(self, session: str, lines: list[Line]) -> None:
        await self._provider.save_messages(session, [Message(role, [text]) for role, text in lines])


def start(url: str, length: int, sentences: list[str], trimmed: bool) -> Turns:
    return Turns(AgentFrameworkHistory(url, WINDOW if trimmed else None), length, sentences)
