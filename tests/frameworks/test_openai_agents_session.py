import asyncio
import json
import random
import threading
from datetime import timedelta

import pytest
from agents import SessionSettings, SQLiteSession
from agents.memory import Session
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.strategies import few, json_object, name, record, stored_messages, text, uri, value
from tests.support.provider import tool_call
from tests.support.servers import Server
from turnkeep import AsyncHistoryClient, InvalidInputError, UnavailableError
from turnkeep.formats import openai
from turnkeep.formats._responses_items import to_items, to_message
from turnkeep.integrations.openai_agents import TurnkeepSession

OUTPUT_TEXT = {"type": "output_text", "text": "secret", "annotations": [], "logprobs": []}
THOUGHTS = [{"type": "summary_text", "text": "secret"}, {"type": "summary_text", "text": "more"}]
ITEMS = [
    {"role": "user", "content": "secret"},
    {"role": "user", "content": [{"type": "input_image", "image_url": "https://secret/", "detail": "low"}]},
    {"type": "message", "id": "m1", "role": "assistant", "status": "completed", "content": [OUTPUT_TEXT]},
    {"type": "reasoning", "id": "r1", "summary": THOUGHTS, "encrypted_content": "secret"},
    {"type": "reasoning", "id": "r2", "summary": []},
    {"type": "function_call", "id": "f1", "call_id": "c1", "name": "f", "arguments": '{"secret": 1.0'},
    {"type": "function_call_output", "call_id": "c1", "output": "secret"},
    {"type": "function_call_output", "call_id": "c2", "output": [{"type": "input_text", "text": "secret"}]},
    {"type": "custom_tool_call", "call_id": "c3", "name": "sh", "input": "secret"},
    {"type": "web_search_call", "id": "w1", "action": {"query": "é", "n": 9007199254740993}},
    {},
]


@pytest.fixture
def session(server, tenant):
    return TurnkeepSession("s", AsyncHistoryClient(server.addresses["history"], tenant=tenant))


@pytest.mark.parametrize("settings", [None, SessionSettings(limit=2), {"limit": 0}])
def test_it_behaves_as_sqlite_session_does(server, tenant, settings):
    ours = TurnkeepSession("s", server.addresses["history"], user_id=tenant, session_settings=settings)
    theirs = SQLiteSession("s", session_settings=settings)
    assert isinstance(ours, Session)
    choose = random.Random(5)

    async def compare():
        for _ in range(120):
            method, *arguments = choose.choice(
                [("add_items", choose.choices(ITEMS, k=choose.randrange(5)))] * 5
                + [("get_items", limit) for limit in (None, None, -1, 0, 1, 3, 5000)]
                + [("pop_item",)] * 4
                + [("clear_session",)]
            )
            assert await getattr(ours, method)(*arguments) == await getattr(theirs, method)(*arguments)
        await ours.close()

    asyncio.run(compare())
    theirs.close()


def test_more_items_than_an_append_or_a_page_holds_come_back_in_order(session):
    items = [{"role": "user", "content": str(number)} for number in range(2100)]
    asyncio.run(session.add_items(items))
    assert asyncio.run(session.get_items()) == items
    assert asyncio.run(session.get_items(1500)) == items[-1500:]


def test_concurrent_pops_get_different_items(session):
    async def race():
        await session.add_items([{"role": "user", "content": str(number)} for number in range(6)])
        return await asyncio.gather(*(session.pop_item() for _ in range(8)))

    assert sorted(item["content"] for item in asyncio.run(race()) if item) == list("012345")


def test_another_formats_message_is_counted_and_popped_item_by_item(session, history):
    calls = {"role": "assistant", "content": "Looking.", "tool_calls": [tool_call(c, "f") for c in "ab"]}
    unreadable = {"role": "assistant", "parts": [{"opaque": {"format": "dotnet", "json": "{}"}}]}
    history.append_messages(session_id="s", messages=[*openai.to_turnkeep([calls]), unreadable])
    items = asyncio.run(session.get_items())
    assert [item.get("call_id") for item in items] == [None, "a", "b"]
    assert asyncio.run(session.get_items(2)) == items[1:]
    assert [asyncio.run(session.pop_item()) for _ in range(4)] == [*items[::-1], None]
    assert history.get_session(session_id="s").session.message_count == 1


def test_an_append_whose_reply_is_late_lands_once_and_one_that_cannot_land_raises():
    with Server("history", store="memory://") as server:
        client = AsyncHistoryClient(server.address, timeout=0.2)

        async def add():
            patient = TurnkeepSession("s", client, ttl=timedelta(hours=1))
            await patient.get_items()
            server.freeze()
            threading.Timer(0.8, server.thaw).start()
            await patient.add_items(ITEMS)
            assert await patient.get_items() == ITEMS
            assert server.history().get_session(session_id="s").session.ttl.seconds == 3600
            server.kill()
            with pytest.raises(UnavailableError):
                await TurnkeepSession("s", client, retry_for=0.1).add_items(ITEMS)

        asyncio.run(add())


@pytest.mark.parametrize("bad", [{"role": "user", "content": "\ud83d"}, {"output": b"bytes"}, "text"])
def test_an_item_that_json_cannot_hold_is_named_and_stores_nothing(session, bad):
    with pytest.raises(InvalidInputError, match=r"items\[1\]"):
        asyncio.run(session.add_items([ITEMS[0], bad]))
    assert asyncio.run(session.get_items()) == []


@pytest.mark.parametrize("item", [each for each in ITEMS if "secret" in str(each)])
def test_content_is_stored_in_slots_and_nowhere_else(item):
    message = to_message(item, "item")
    assert str(message).count("secret") == str(item).count("secret")
    assert "opaque" not in str(message)


extras = {"id": st.none() | text, "status": st.none() | text, "provider_data": json_object}
part = value | st.one_of(
    record(
        {"annotations": few(json_object)}, type=st.sampled_from(["input_text", "output_text"]), text=value
    ),
    record(type="refusal", refusal=text),
    record({"image_url": uri, "file_id": text, "detail": text}, type="input_image"),
    record({"file_data": uri | text, "file_url": uri, "filename": text}, type="input_file"),
)
thoughts = few(record(type=st.sampled_from(["summary_text", "reasoning_text"]), text=text))
item = st.one_of(
    record({"type": st.just("message"), **extras}, role=st.just("user") | name, content=text | few(part)),
    record(extras, type="function_call", call_id=text, name=text, arguments=text),
    record(extras, type="function_call_output", call_id=text, output=value | few(part)),
    record({"content": thoughts, "encrypted_content": value, **extras}, type="reasoning", summary=thoughts),
    record(extras, type=value),
)


@given(item)
def test_any_item_comes_back_intact(item):
    restored = to_items(to_message(item, "item"))
    assert json.dumps(restored, sort_keys=True) == json.dumps([item], sort_keys=True)


@given(
    stored_messages("openai_agents", ["item", "opaque", "list", "custom", "fields", "type", "summary_text"])
)
def test_odd_hints_and_fields_still_give_json_objects(messages):
    items = [item for message in messages for item in to_items(message)]
    assert all(isinstance(each, dict) for each in json.loads(json.dumps(items, ensure_ascii=False).encode()))
