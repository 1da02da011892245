import asyncio

import pytest
from agent_framework import Content, Message, tool
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.strategies import few, json_object, name, stored_messages, text, uri, value
from tests.frameworks.drivers import framework_agent, script_weather, transcript, weather, weather_turn
from tests.support.provider import Reply, tool_call
from turnkeep import AsyncHistoryClient, InvalidInputError, UnavailableError
from turnkeep.formats import openai
from turnkeep.integrations._agent_framework_messages import from_turnkeep, to_turnkeep
from turnkeep.integrations.agent_framework import TurnkeepHistoryProvider


@pytest.fixture
def client(server, tenant):
    return AsyncHistoryClient(server.addresses["history"], tenant=tenant)


@pytest.fixture
def converse(provider):
    """Runs a coroutine function that is given a real agent."""

    def converse(store, conversation, **options):
        async def run():
            async with provider.async_client() as model:
                await conversation(framework_agent(model, store, **options))

        asyncio.run(run())

    return converse


def test_one_instance_keeps_many_sessions_and_users_apart(client, provider, converse, history):
    names = [(user, session_id) for user in ("ann", "bo") for session_id in ("a", "b")]

    async def chat(agent, user, session_id):
        session = agent.create_session(session_id=session_id)
        session.state["turnkeep"] = {"user_id": user}
        for _ in range(2):
            await agent.run(f"{user} {session_id}", session=session)

    converse(TurnkeepHistoryProvider(client), lambda agent: asyncio.gather(*(chat(agent, *n) for n in names)))
    said = [[m["content"] for m in each["messages"] if m["role"] == "user"] for each in provider.requests]
    assert sorted(said) == sorted([" ".join(each)] * count for each in names for count in (1, 2))
    stored = history.list_sessions(all_users=True).sessions
    assert sorted((s.user_id, s.session_id, s.message_count) for s in stored) == [(*n, 4) for n in names]


@pytest.mark.parametrize("per_call", [False, True])
@pytest.mark.parametrize("stream", [False, True])
def test_tool_calls_are_kept_however_the_agent_runs(client, provider, converse, per_call, stream):
    async def chat(agent):
        session = agent.create_session()
        script_weather(provider, "Oslo", "Rome")
        run = agent.run("Weather?", session=session, stream=stream)
        await (run.get_final_response() if stream else run)
        await agent.run("Thanks", session=session)

    converse(TurnkeepHistoryProvider(client), chat, require_per_service_call_history_persistence=per_call)
    assert transcript(provider.last_messages) == [
        *weather_turn("Weather?", "Oslo", "Rome"),
        ("user", "Thanks"),
    ]


@pytest.mark.parametrize("per_call", [False, True])
@pytest.mark.parametrize("second_tool", ["weather", "book"])
def test_a_call_that_waits_for_approval_resumes_in_the_next_run(
    client, provider, converse, second_tool, per_call
):
    book = tool(weather, name="book", approval_mode="always_require")
    calls = [tool_call("c1", "book", city="Oslo"), tool_call("c2", second_tool, city="Rome")]
    provider.script(Reply(tool_calls=calls), "Booked.")

    async def chat(agent):
        session = agent.create_session()
        reply = await agent.run("Book it", session=session)
        while requests := reply.user_input_requests:
            approvals = [each.to_function_approval_response(True) for each in requests]
            reply = await agent.run(Message("user", approvals), session=session)
        await agent.run("Thanks", session=session)

    store = TurnkeepHistoryProvider(client)
    converse(store, chat, tools=[weather, book], require_per_service_call_history_persistence=per_call)
    assert [line[:2] for line in transcript(provider.last_messages)] == [
        ("user", "Book it"),
        *((kind, call_id) for kind in ("call", "result") for call_id in ("c1", "c2")),
        ("assistant", "Booked."),
        ("user", "Thanks"),
    ]


def test_a_run_gets_a_valid_window_and_get_messages_the_whole_transcript(client, provider, converse, history):
    said = [{"role": "user", "content": each} for each in ("one", "two", "three")]
    abandoned = {"role": "assistant", "content": None, "tool_calls": [tool_call("c1", "weather")]}
    history.append_messages(session_id="s", messages=openai.to_turnkeep([*said, abandoned]))
    store = TurnkeepHistoryProvider(client, max_messages=2)
    converse(store, lambda agent: agent.run("four", session=agent.create_session(session_id="s")))
    assert [message["content"] for message in provider.last_messages] == ["two", "three", "four"]
    texts = [message.text for message in asyncio.run(store.get_messages("s"))]
    assert texts == ["one", "two", "three", "", "four", "answer 1"]


def test_runs_without_a_session_share_nothing(client, provider, converse):
    async def chat(agent):
        await agent.run("one")
        await agent.run("two")

    store = TurnkeepHistoryProvider(client)
    converse(store, chat)
    assert transcript(provider.last_messages) == [("user", "two")]
    with pytest.raises(InvalidInputError, match="no session id"):
        asyncio.run(store.save_messages(None, [Message("user", ["hi"])]))


def test_an_unreachable_service_fails_the_run_before_the_model_is_called(provider, converse, tmp_path):
    store = TurnkeepHistoryProvider(f"unix:{tmp_path}/none", retry_for=0)
    with pytest.raises(UnavailableError):
        converse(store, lambda agent: agent.run("hi", session=agent.create_session()))
    assert provider.requests == []


def test_a_result_is_stored_once_and_a_failure_and_a_refusal_are_marked():
    result = Content.from_function_result("c1", result="secret", exception="boom")
    [stored] = to_turnkeep([Message("tool", [result])])
    assert str(stored).count("secret") == 1
    assert stored.parts[0].tool_result.is_error
    refusal = openai.to_turnkeep([{"role": "assistant", "refusal": "No."}])
    assert to_turnkeep(from_turnkeep(refusal))[0].parts[0].refusal == "No."


maybe = st.none() | text
common = {"additional_properties": st.none() | json_object, "annotations": st.none() | few(json_object)}
call = st.builds(
    Content.from_function_call,
    text,
    text,
    arguments=maybe | json_object,
    informational_only=st.booleans(),
    id=maybe,
    **common,
)
output = st.one_of(
    st.builds(Content.from_text, text, **common),
    st.builds(Content.from_uri, uri, media_type=st.sampled_from([None, "image/png"]), name=maybe, **common),
    st.builds(Content.from_error, message=text),
)
content = st.one_of(
    output,
    call,
    st.builds(Content.from_text_reasoning, id=maybe, text=maybe, protected_data=maybe, **common),
    st.builds(Content.from_function_result, text, result=value | few(output), exception=maybe, **common),
    st.builds(Content, st.just("function_result"), call_id=text, result=value, items=st.none() | few(output)),
    st.builds(Content.from_function_approval_request, name, call),
)
message = st.builds(
    Message,
    st.sampled_from(["system", "user", "assistant", "tool", "narrator"]),
    few(content),
    author_name=maybe,
    message_id=maybe,
    additional_properties=json_object,
)


@given(few(message))
def test_any_messages_come_back_as_the_framework_serialises_them(messages):
    restored = from_turnkeep(to_turnkeep(messages))
    assert [each.to_dict() for each in restored] == [each.to_dict() for each in messages]


KEYS = ["fields", "result", "json", "null", "arguments", "type", "items", "additional_properties", "hosted"]


@given(stored_messages("agent_framework", KEYS))
def test_odd_hints_and_fields_lose_no_text(messages):
    contents = [content for each in from_turnkeep(messages) for content in each.contents]
    texts = {part.text for each in messages for part in each.parts if part.HasField("text")}
    assert texts <= {content.text for content in contents}
