"""The OpenAI Agents SDK's `RedisSession`."""

from functools import cache, partial

from agents import TResponseInputItem
from agents.extensions.memory import RedisSession
from redis.asyncio import Redis

from benchmarks.peers.async_history import AsyncHistory
from benchmarks.work import WINDOW, Line, Turns


class AgentsSdkHistory(AsyncHistory):
    def __init__(self, url: str) -> None:
        super().__init__()
        self._session = cache(partial(RedisSession, redis_client=Redis.from_url(url)))

    async def window(self, session: str) -> list[TResponseInputItem]:
        return await self._session(session).get_items(limit=WINDOW)

    def text_of(self, item: TResponseInputItem) -> str:
        return item["content"]

    async def append(self, session: str, lines: list[Line]) -> None:
        await self._session(session).add_items([{"role": role, "content": text} for role, text in lines])


def start(url: str, length: int, sentences: list[str]) -> Turns:
    return Turns(AgentsSdkHistory(url), length, sentences)
