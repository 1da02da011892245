import asyncio

import openai
import pytest

from tests.support.messages import texts, transcript
from tests.support.provider import Reply, tool_call
from tests.support.servers import wait_until
from turnkeep import AsyncGateway, IncompleteStreamError

STREAM = {"stream": True, "session_id": "s"}


def test_chunks_come_as_they_are_sent_and_the_turn_lands_with_the_finish_reason(chat, provider, history):
    provider.script(Reply("one two three", pause_after=2))
    stream = chat("Count", **STREAM, stream_options={"include_usage": True})
    chunks = chat.chunks(stream)
    assert [next(chunks).choices[0].delta.content for _ in range(2)] == [None, "one "]
    assert not history.list_sessions().sessions
    provider.resume.set()
    next(chunk for chunk in chunks if chunk.choices[0].finish_reason)
    assert texts(transcript(history)) == ["Count", "one two three"]
    assert stream.turnkeep.last_sequence == 2
    assert [chunk.usage.total_tokens for chunk in chunks] == [19]


def test_streamed_tool_calls_are_stored_whole(chat, provider):
    calls = [tool_call("c1", "weather", city="Oslo"), tool_call("c2", "weather", city="Rome")]
    provider.script(Reply(tool_calls=calls))
    chat.streamed(chat("Weather?", **STREAM))
    chat(
        *({"role": "tool", "tool_call_id": call["id"], "content": "sunny"} for call in calls), session_id="s"
    )
    assert provider.last_messages[1] == {"role": "assistant", "content": None, "tool_calls": calls}


def test_streams_use_the_cache_only_if_asked_and_a_hit_is_replayed_as_chunks(chat, history):
    chat("Hi")
    bypassed = chat("Hi", stream=True)
    assert (chat.streamed(bypassed), bypassed.turnkeep.reason) == ("answer 2", "stream")
    hit = chat("Hi", **STREAM, cache_streams=True, stream_options={"include_usage": True})
    text, finish, usage = chat.chunks(hit)
    assert hit.turnkeep.source == "cache"
    assert (text.choices[0].delta.content, finish.choices[0].finish_reason) == ("answer 1", "stop")
    assert usage.usage.total_tokens == 19
    assert texts(transcript(history)) == ["Hi", "answer 1"]


def test_a_streamed_answer_serves_a_plain_call(chat):
    chat.streamed(chat("Hi", stream=True, cache_streams=True))
    assert chat.text("Hi") == "answer 1"


@pytest.mark.parametrize(
    ("reply", "error"),
    [(Reply("a b c", cut_after=3), IncompleteStreamError), (Reply("a b c", error_after=3), openai.APIError)],
)
def test_a_stream_that_ends_early_raises_and_stores_nothing(chat, provider, history, reply, error):
    provider.script(reply)
    with pytest.raises(error):
        chat.streamed(chat("Hi", **STREAM, cache_streams=True, keep_partial=True))
    assert not history.list_sessions().sessions
    assert chat.text("Hi") == "answer 2"


def test_a_stream_cut_off_by_length_is_kept_in_history_and_not_cached(chat, provider, history):
    provider.script(Reply("Cut o", finish_reason="length"))
    chat.streamed(chat("Hi", **STREAM, cache_streams=True))
    assert texts(transcript(history)) == ["Hi", "Cut o"]
    assert chat.text("Hi") == "answer 2"


@pytest.mark.parametrize("keep_partial", [False, True])
def test_a_stream_that_the_caller_stops_is_kept_only_if_asked(chat, provider, history, keep_partial):
    provider.script(Reply("one two three", pause_after=2))
    stream = chat("Count", **STREAM, cache_streams=True, keep_partial=keep_partial)
    next(chunk for chunk in chat.chunks(stream) if chunk.choices[0].delta.content)
    chat.wait(stream.close())
    kept = history.get_window(session_id="s").messages
    assert texts(kept) == (["Count", "one "] if keep_partial else [])
    assert all(dict(message.labels) == {"turnkeep.partial": "true"} for message in kept[1:])
    assert chat.text("Count") == "answer 2"


def test_cancellation_propagates_stores_nothing_and_frees_the_claim(server, provider, tenant, history):
    provider.script(Reply("late", before=lambda: provider.resume.wait(60)))
    call = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "cache_lease": 600}

    async def cancel_then_ask():
        options = server.addresses | {"tenant": tenant, "cache_timeout": 30}
        async with provider.async_client() as client, AsyncGateway(client, **options) as gateway:
            task = asyncio.create_task(gateway.chat.completions.create(**call, session_id="s"))
            await asyncio.to_thread(wait_until, lambda: provider.requests)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            return await gateway.chat.completions.create(**call)

    assert asyncio.run(cancel_then_ask()).choices[0].message.content == "answer 2"
    assert not history.list_sessions().sessions
