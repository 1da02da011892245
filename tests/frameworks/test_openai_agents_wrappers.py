"""`TurnkeepSession` inside the Agents SDK's own wrappers."""

import asyncio
import time

import agents
import pytest
from agents.extensions.memory import EncryptedSession
from agents.memory import OpenAIResponsesCompactionSession
from cryptography.fernet import InvalidToken

from turnkeep.integrations.openai_agents import TurnkeepSession

agents.set_tracing_disabled(True)

ITEMS = [
    {"role": "user", "content": "Weather?"},
    {"type": "function_call", "call_id": "c", "name": "weather", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c", "output": "Sunny"},
    {"role": "assistant", "content": "It is sunny."},
]


@pytest.fixture
def session(server, tenant):
    return TurnkeepSession("s", server.addresses["history"], user_id=tenant)


@pytest.mark.parametrize("wrapper", ["none", "compaction", "encryption"])
def test_a_limit_never_sends_a_result_without_its_call(session, responses, wrapper):
    session.session_settings = agents.SessionSettings(limit=2)

    async def run():
        async with responses.async_client() as client:
            wrapped = {
                "none": session,
                "compaction": OpenAIResponsesCompactionSession("s", session, client=client),
                "encryption": EncryptedSession("s", session, "key"),
            }[wrapper]
            await wrapped.add_items(ITEMS)
            agent = agents.Agent("assistant", model=agents.OpenAIResponsesModel("scripted", client))
            await agents.Runner.run(agent, "Thanks", session=wrapped)

    asyncio.run(run())
    assert responses.last_texts == ["It is sunny.", "Thanks"]


@pytest.mark.parametrize("compacted", [False, True])
def test_the_wrong_key_pops_nothing(session, compacted):
    inner = OpenAIResponsesCompactionSession("s", session) if compacted else session
    right, wrong = (EncryptedSession("s", inner, key) for key in ("right", "wrong"))

    async def run():
        await right.add_items(ITEMS)
        with pytest.raises(InvalidToken):
            await wrong.pop_item()
        assert await right.pop_item() == ITEMS[-1]
        assert await right.get_items() == ITEMS[:-1]

    asyncio.run(run())


def test_the_right_key_still_pops_past_an_expired_item(session):
    encrypted = EncryptedSession("s", session, "key")
    expired = encrypted.cipher.encrypt_at_time(b"{}", int(time.time()) - 3600).decode()

    async def run():
        await encrypted.add_items(ITEMS[:1])
        [envelope] = await session.get_items()
        await session.add_items([envelope | {"payload": expired}])
        assert await encrypted.pop_item() == ITEMS[0]

    asyncio.run(run())
