"""Agent Framework with a front end that resends, with compaction and with the Responses API."""

import asyncio
import warnings

import pytest
from agent_framework import EXCLUDED_KEY, Agent, CompactionProvider, Message, SlidingWindowStrategy
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient

from tests.frameworks.drivers import script_weather, transcript, weather, weather_turn
from turnkeep import AsyncHistoryClient
from turnkeep.formats import openai
from turnkeep.integrations.agent_framework import TurnkeepHistoryProvider


@pytest.fixture
def client(server, tenant):
    return AsyncHistoryClient(server.addresses["history"], tenant=tenant)


@pytest.fixture
def runner():
    with asyncio.Runner() as running:
        yield running


@pytest.fixture
def open_chat(provider, runner):
    """Gives a function that runs one turn of session `s` in a real agent."""
    model = provider.async_client()

    def open_chat(*providers, stream=False, chat=None, **options):
        chat = chat or OpenAIChatCompletionClient(model="scripted", async_client=model)
        agent = Agent(client=chat, tools=[weather], context_providers=list(providers), **options)
        session = agent.create_session(session_id="s")

        async def turn(messages):
            run = agent.run(messages, session=session, stream=stream)
            return await (run.get_final_response() if stream else run)

        return lambda messages: runner.run(turn(messages))

    yield open_chat
    runner.run(model.close())


def user(text, message_id=None):
    return Message("user", [text], message_id=message_id)


def stored(history):
    return transcript(openai.from_turnkeep(history.list_messages(session_id="s").messages))


@pytest.mark.parametrize("front_end", ["objects", "text", "text with its own ids", "the last turn"])
@pytest.mark.parametrize(("stream", "per_call"), [(False, False), (True, False), (False, True)])
def test_a_resent_chat_is_stored_and_sent_once(
    open_chat, client, provider, history, front_end, stream, per_call
):
    store = TurnkeepHistoryProvider(client)
    say = open_chat(store, stream=stream, require_per_service_call_history_persistence=per_call)
    script_weather(provider, "Oslo")
    provider.script("OK", "OK", "OK")
    chat = []
    for turn in range(4):
        chat.append(user("yes", f"u{turn}"))
        answers = say(chat[-3:] if front_end == "the last turn" else chat).messages
        own_id = f"a{turn}" if "ids" in front_end else None
        chat += (
            answers
            if front_end == "objects"
            else [Message("assistant", [answers[-1].text], message_id=own_id)]
        )
    expected = [*weather_turn("yes", "Oslo"), *[("user", "yes"), ("assistant", "OK")] * 3]
    assert stored(history) == expected
    assert transcript(provider.last_messages) == expected[:-1]


def test_a_provider_that_only_stores_recognises_them_too(open_chat, client, history):
    say = open_chat(TurnkeepHistoryProvider(client, load_messages=False))
    chat = []
    for turn in range(4):
        chat.append(user("yes", f"u{turn}"))
        chat += say(chat).messages
    assert len(stored(history)) == 8


def test_a_chat_with_nothing_new_is_answered_again_from_its_last_message(
    open_chat, client, provider, history
):
    say = open_chat(TurnkeepHistoryProvider(client))
    chat = [user("one", "u1")]
    chat += [*say(chat).messages, user("two", "u2")]
    say(chat)
    say(chat)
    assert provider.last_texts == ["one", "answer 1", "two"]
    assert [text for _, text in stored(history)] == ["one", "answer 1", "two", "answer 2", "answer 3"]


RULES = Message("system", ["Be brief."], message_id="rules")
OK = Message("assistant", ["OK"])


@pytest.mark.parametrize(
    ("first", "second", "added"),
    [
        ([user("yes"), OK], [user("yes"), OK], 2),
        ([user("yes", "1"), OK], [user("yes", "2"), OK], 2),
        ([user("yes", "1"), OK], [user("no", "1"), OK], 2),
        ([RULES, user("yes"), OK], [RULES, user("yes"), OK], 2),
        ([user("yes"), RULES, OK], [user("yes"), RULES, OK], 2),
        ([user("hi", "1"), OK, user("yes")], [user("hi", "1"), OK, user("yes")], 1),
        ([user("hi", "1"), OK], [user("hi", "1"), OK, OK], 1),
        ([user("hi", "1"), OK], [user("first"), user("hi", "1"), OK], 1),
        ([user("hi"), OK, user("yes", "1")], [user("hi"), OK, user("yes", "1"), OK], 1),
    ],
)
def test_equal_text_alone_is_never_merged(client, runner, history, first, second, added):
    for messages in (first, second):
        runner.run(TurnkeepHistoryProvider(client).save_messages("s", messages))
    assert len(stored(history)) == len(first) + added


def test_the_ids_that_compaction_makes_up_merge_nothing(open_chat, client, provider, history):
    store = TurnkeepHistoryProvider(client, max_messages=0)
    strategy = SlidingWindowStrategy(keep_last_groups=2)
    say = open_chat(store, compaction_strategy=strategy, require_per_service_call_history_persistence=True)
    provider.script("OK", "OK")
    say("yes")
    say("yes")
    assert [each.id for each in history.list_messages(session_id="s", role="user").messages] == ["msg_0"] * 2


def test_the_search_for_a_resent_message_does_not_grow_with_the_session(client, runner, history):
    class Counting(AsyncHistoryClient):
        async def list_messages(self, **fields):
            page = await client.list_messages(**fields)
            read.append(len(page.messages))
            return page

        async def append_messages(self, **fields):
            return await client.append_messages(**fields)

    read = []
    chat = [each for turn in range(600) for each in (user("yes", f"u{turn}"), OK)]
    runner.run(TurnkeepHistoryProvider(client).save_messages("s", chat))
    store = TurnkeepHistoryProvider(Counting())
    runner.run(store.save_messages("s", [*chat[-6:], user("yes", "new")]))
    assert read == [100]
    runner.run(store.save_messages("s", [*chat, user("yes", "new")]))
    assert history.get_session(session_id="s").session.message_count == 1201


def test_compaction_before_a_run_works_and_leaves_the_transcript_whole(open_chat, client, provider, history):
    compaction = CompactionProvider(before_strategy=SlidingWindowStrategy(keep_last_groups=2))
    say = open_chat(TurnkeepHistoryProvider(client), compaction)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "CompactionProvider")
        for text in ("one", "two", "three"):
            say(text)
    assert provider.last_texts == ["two", "answer 2", "three"]
    assert len(stored(history)) == 6


@pytest.mark.parametrize("when", ["before_strategy", "after_strategy"])
def test_compaction_that_can_do_nothing_is_pointed_out(open_chat, client, when):
    compaction = CompactionProvider(**{when: SlidingWindowStrategy(keep_last_groups=2)})
    with pytest.warns(UserWarning, match=f"CompactionProvider's {when}"):
        open_chat(compaction, TurnkeepHistoryProvider(client))("Hi")


@pytest.mark.parametrize(("skip", "expected"), [(True, ["kept", "Hi"]), (False, ["excluded", "kept", "Hi"])])
def test_skip_excluded_leaves_out_marked_messages(open_chat, client, runner, provider, skip, expected):
    store = TurnkeepHistoryProvider(client, skip_excluded=skip)
    excluded = Message("user", ["excluded"], additional_properties={EXCLUDED_KEY: True})
    runner.run(store.save_messages("s", [excluded, user("kept")]))
    open_chat(store)("Hi")
    assert provider.last_texts == expected


@pytest.mark.parametrize("options", [{}, {"store": False}])
def test_the_responses_api_is_given_each_message_once(open_chat, client, responses, history, options):
    def elsewhere(text):
        history.append_messages(session_id="s", messages=[{"role": "user", "parts": [{"text": text}]}])

    chat = OpenAIChatClient(model="scripted", async_client=responses.async_client())
    say = open_chat(TurnkeepHistoryProvider(client), chat=chat, default_options=options)
    elsewhere("earlier")
    say("one")
    say("two")
    elsewhere("meanwhile")
    say("three")
    say("four")
    texts = ["earlier", "one", "answer 1", "two", "answer 2", "meanwhile", "three", "answer 3", "four"]
    assert responses.last_texts == texts
    assert [text for _, text in stored(history)] == [*texts, "answer 4"]
