"""Microsoft Agent Framework's Redis history provider. It has no windowed read, so a turn reads all."""

from agent_framework import Message
from agent_framework_redis import RedisHistoryProvider

from benchmarks.peers.async_history import AsyncHistory
from benchmarks.work import WINDOW, Line, Turns


class AgentFrameworkHistory(AsyncHistory):
    def __init__(self, url: str, max_messages: int | None) -> None:
        super().__init__()
        self._provider = RedisHistoryProvider(
            redis_url=url, application_id="benchmark", max_messages=max_messages
        )

    async def window(self, session: str) -> list[Message]:
        return (await self._provider.get_messages(session))[-WINDOW:]

    def text_of(self, item: Message) -> str:
        return item.text

    async def append(self, session: str, lines: list[Line]) -> None:
        await self._provider.save_messages(session, [Message(role, [text]) for role, text in lines])


def start(url: str, length: int, sentences: list[str], trimmed: bool) -> Turns:
    return Turns(AgentFrameworkHistory(url, WINDOW if trimmed else None), length, sentences)
