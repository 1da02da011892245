"""The OpenAI Agents SDK's `RedisSession`."""

import asyncio
import time
from functools import cache, partial

from agents.extensions.memory import RedisSession
from redis.asyncio import Redis

from benchmarks.work import WINDOW, Line, Turns


class AgentsSdkHistory:
    def __init__(self, url: str) -> None:
        self._session = cache(partial(RedisSession, redis_client=Redis.from_url(url)))
        self._loop = asyncio.new_event_loop()

    def fill(self, session: str, lines: list[Line]) -> None:
        self._loop.run_until_complete(self._append(session, lines))

    def turn(self, session: str, lines: list[Line]) -> tuple[float, list[str]]:
        return self._loop.run_until_complete(self._turn(session, lines))

    async def _turn(self, session: str, lines: list[Line]) -> tuple[float, list[str]]:
        started = time.perf_counter()
        window = await self._session(session).get_items(limit=WINDOW)
        await self._append(session, lines)
        return time.perf_counter() - started, [item["content"] for item in window]

    async def _append(self, session: str, lines: list[Line]) -> None:
        await self._session(session).add_items([{"role": role, "content": text} for role, text in lines])


def start(url: str, length: int, sentences: list[str]) -> Turns:
    return Turns(AgentsSdkHistory(url), length, sentences)
