"""The Responses API, with the sessions, cache and failures of Chat Completions."""

import json

import openai
import pydantic
import pytest
from openai.types.responses import Response

from tests.gateway.marks import ASYNC_IS_SLOW
from tests.support import responses
from tests.support.messages import texts, transcript
from tests.support.provider import Reply, tool_call
from turnkeep import SHARED_SCOPE, IncompleteStreamError, InvalidInputError, SummarizingWindow, Window

QUESTION, PARAPHRASE = "How do I reset my password?", "How can I reset my password?"
CALL = tool_call("c1", "weather", city="Oslo")
OUTPUT = {"type": "function_call_output", "call_id": "c1", "output": "sunny"}


def sent(provider):
    return provider.requests[-1]["input"]


def test_a_call_without_a_session_passes_through(chat, provider):
    reply = chat.respond("Hi", instructions="Be brief.", temperature=0, extra_body={"top_k": 3})
    assert provider.requests == [
        {"model": "m", "input": "Hi", "instructions": "Be brief.", "temperature": 0, "top_k": 3}
    ]
    assert isinstance(reply, Response)
    assert (reply.output_text, reply.turnkeep.cache_status) == ("answer 1", "miss")
    assert "turnkeep" not in reply.model_dump_json()


def test_instructions_are_sent_and_not_stored(chat, provider, history):
    first = chat.respond("My name is Robin", instructions="Be brief.", session_id="s")
    chat.respond("Who am I?", instructions="Be kind.", session_id="s")
    said = [{"role": "user", "content": text} for text in ("My name is Robin", "Who am I?")]
    assert sent(provider) == [said[0], first.output[0].to_dict(), said[1]]
    assert provider.requests[-1]["instructions"] == "Be kind."
    assert texts(transcript(history)) == ["My name is Robin", "answer 1", "Who am I?", "answer 2"]


@pytest.mark.parametrize("window", [None, Window(max_messages=1), lambda messages: messages[-1:]])
def test_reasoning_returns_intact_through_a_tool_loop(chat, provider, window):
    provider.script(Reply(tool_calls=[CALL], reasoning="sealed"), Reply("Sunny", reasoning="sealed too"))
    call = {"session_id": "s", "store": False, "window": window}
    first = chat.respond("Weather?", **call)
    second = chat.respond([OUTPUT], **call)
    assert sent(provider)[1:] == [*(item.to_dict() for item in first.output), OUTPUT]
    chat.respond("Thanks", **call | {"window": window if callable(window) else None})
    assert sent(provider)[-3:-1] == [item.to_dict() for item in second.output]


def test_reasoning_that_the_provider_could_not_take_back_is_left_out(open_chat, chat, provider):
    provider.script(Reply("One", reasoning=""), Reply(None, reasoning="sealed", finish_reason="length"))
    for text in ("Not stored", "Cut off", "Next"):
        chat.respond(text, session_id="s", store=False)
    assert [item.get("role") for item in sent(provider)] == ["user", "assistant", "user", "user"]
    provider.script(Reply("Two", reasoning="sealed"))
    chat.respond("Sealed", session_id="t")
    open_chat(client={"base_url": f"{provider.base_url}/other"}).respond("Next", session_id="t")
    assert sent(provider)[1:-1] == [{"role": "assistant", "content": "Two"}]


def test_a_built_in_tool_that_the_caller_runs_keeps_its_output(chat, provider):
    call = {"type": "shell_call", "id": "sh_1", "call_id": "c1", "action": {"commands": ["ls"]}}
    output = {"type": "shell_call_output", "call_id": "c1", "output": [{"stdout": "a.txt"}]}
    provider.script(Reply(body=responses.response({}, [call])))
    for given in ("List", [output], "Thanks"):
        chat.respond(given, session_id="s")
    assert sent(provider)[1:3] == [call, output]


def test_a_session_begun_on_one_api_continues_on_the_other(chat, provider):
    provider.script(
        Reply("Looking.", [CALL], reasoning="sealed"), Reply(tool_calls=[tool_call("c2", "book")])
    )
    chat.respond("Weather?", session_id="s")
    chat({"role": "tool", "tool_call_id": "c1", "content": "sunny"}, session_id="s")
    assert provider.last_messages[1] == {"role": "assistant", "content": "Looking.", "tool_calls": [CALL]}
    chat.respond([OUTPUT | {"call_id": "c2"}], session_id="s")
    kinds = [item.get("type") or item["role"] for item in sent(provider)]
    assert kinds == ["user", "reasoning", "message", *["function_call", "function_call_output"] * 2]


def test_a_hit_has_fresh_ids_and_nothing_of_the_first_caller(chat, provider, cache):
    provider.script(Reply("Use the link.", reasoning="sealed"))
    shared = {"scope": SHARED_SCOPE, "ignored_options": ["user", "metadata"]}
    first = chat.respond(QUESTION, user="robin", metadata={"of": "robin"}, **shared)
    hits = [chat.respond(PARAPHRASE, user="sam", **shared) for _ in range(2)]
    assert [(hit.output_text, hit.turnkeep.cache_status) for hit in hits] == [
        ("Use the link.", "semantic")
    ] * 2
    assert len({each.id for reply in (first, *hits) for each in (reply, *reply.output)}) == 7
    assert Response.model_validate(hits[0].to_dict()).user == "sam"
    request = {"shared_scope": True, "provider": provider.base_url, "model": "m"}
    entry = cache.lookup(
        request=request | {"messages": [{"role": "user", "parts": [{"text": QUESTION}]}]}
    ).hit
    for private in ("robin", "sealed", "Thinking", first.id, first.output[1].id):
        assert private not in hits[0].model_dump_json() + str(entry.response)
    assert "Use the link." in str(entry.response)


def test_a_hit_is_continued_by_a_session_or_its_items_and_never_by_its_id(chat, provider):
    chat.respond(QUESTION)
    hit = chat.respond(QUESTION, session_id="s")
    reference = {"type": "item_reference", "id": hit.output[0].id}
    for given, arguments in (("More", {"previous_response_id": hit.id}), ([reference], {})):
        with pytest.raises(InvalidInputError, match=r"session_id.*cache=False"):
            chat.respond(given, **arguments)
    more = {"role": "user", "content": "More"}
    chat.respond([more], session_id="s", cache=False)
    chat.respond([{"role": "user", "content": QUESTION}, *hit.output, more], cache=False)
    assert sent(provider) == provider.requests[-2]["input"]
    assert "turnkeep" not in json.dumps(sent(provider))


def test_provider_side_state_and_hosted_tools_bypass(chat, provider):
    earlier = chat.respond("Hi")
    for arguments, reason in [
        ({"previous_response_id": earlier.id}, "provider_state"),
        ({"conversation": "conv_1"}, "provider_state"),
        ({"tools": [{"type": "web_search"}], "cache_tools": True}, "tools"),
    ]:
        assert chat.respond("Hi", **arguments).turnkeep.reason == reason


@pytest.mark.parametrize("state", [{"previous_response_id": "resp_1"}, {"conversation": "conv_1"}])
def test_provider_side_state_is_refused_beside_a_session(chat, provider, state):
    with pytest.raises(InvalidInputError, match="history twice"):
        chat.respond("Hi", session_id="s", **state)
    assert not provider.requests


def test_instructions_and_the_order_of_a_schema_count_in_the_key(chat, provider):
    provider.script(*["{}"] * 3)

    def source(names, instructions):
        schema = {"type": "json_schema", "name": "n", "schema": {"properties": dict.fromkeys(names, True)}}
        return chat.respond("Hi", text={"format": schema}, instructions=instructions).turnkeep.source

    asked = [("ab", "One"), ("ba", "One"), ("ab", "Two"), ("ab", "One")]
    assert [source(*each) for each in asked] == ["provider"] * 3 + ["cache"]


class City(pydantic.BaseModel):
    name: str


def test_parse_and_stream_work_on_fresh_and_cached_answers(chat, provider):
    provider.script('{"title": 1}', '{"name": "Oslo"}')
    with pytest.raises(pydantic.ValidationError):
        chat.respond("A city?", "parse", text_format=City)
    replies = [chat.respond("A city?", "parse", text_format=City) for _ in range(2)]
    with chat.entered(chat.respond("A city?", "stream", text_format=City, cache_streams=True)) as stream:
        replies.append(chat.wait(stream.get_final_response()))
    assert [reply.output_parsed for reply in replies] == [City(name="Oslo")] * 3
    assert [reply.turnkeep.source for reply in replies] == ["provider", "cache", "cache"]


def test_parse_reads_a_pydantic_tool_and_its_items_can_be_sent_back(chat, provider):
    provider.script(Reply(tool_calls=[tool_call("c1", "City", name="Oslo")]))
    reply = chat.respond("A city?", "parse", tools=[openai.pydantic_function_tool(City)])
    assert reply.output[0].parsed_arguments == City(name="Oslo")
    chat.respond([*reply.output, OUTPUT])
    assert "parsed_arguments" not in sent(provider)[0]


def test_a_stream_is_saved_before_its_last_event_and_a_stopped_one_only_if_asked(chat, provider, history):
    stream = chat.respond("Hi", session_id="s", stream=True)
    next(event for event in chat.chunks(stream) if event.type == "response.completed")
    assert (texts(transcript(history)), stream.turnkeep.last_sequence) == (["Hi", "answer 1"], 2)
    chat.wait(stream.close())
    provider.script(Reply("one two", pause_after=5))
    with chat.entered(chat.respond("Count", "stream", session_id="s", keep_partial=True)) as helper:
        next(event for event in chat.chunks(helper) if event.type == "response.output_text.delta")
    assert texts(transcript(history))[2:] == ["Count", "one "]


FAILED = responses.response({}, []) | {"status": "failed", "error": {"message": "It broke", "code": "x"}}


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        (Reply(body=FAILED), openai.APIError, "It broke"),
        (Reply(events=responses.events(FAILED)), openai.APIError, "It broke"),
        (Reply(events=[{"type": "error", "message": "It broke"}]), openai.APIError, "It broke"),
        (Reply("a b c", cut_after=6), IncompleteStreamError, "ended early"),
    ],
)
def test_a_failed_response_raises_and_stores_nothing(chat, provider, history, reply, error, message):
    provider.script(reply)
    with pytest.raises(error, match=message):
        list(chat.chunks(chat.respond("Hi", session_id="s", stream=not reply.body, cache_streams=True)))
    assert not history.list_sessions().sessions
    assert chat.respond("Hi").output_text == "answer 2"


def test_a_cut_off_or_contradictory_response_is_kept_and_not_cached(chat, provider, history):
    events = responses.events(responses.response({}, responses.output("Not safe.")))
    events[-1] = responses.events(responses.response({}, responses.output("safe.")))[-1]
    provider.script(Reply("Cut o", finish_reason="length"), Reply(events=events))
    for name in "ab":
        list(chat.chunks(chat.respond("Hi", session_id=name, stream=True, cache_streams=True)))
    assert texts(transcript(history, "a")) == ["Hi", "Cut o"]
    assert texts(transcript(history, "b")) == ["Hi", "Not safe."]
    assert chat.respond("Hi").output_text == "answer 3"


@pytest.mark.parametrize(
    "item", [{}, {"type": 7}, {"type": "message", "content": [7]}, {"type": "function_call", "call_id": "c1"}]
)
@ASYNC_IS_SLOW
def test_a_malformed_item_is_kept_and_does_not_spoil_the_session(chat, provider, history, item):
    provider.script(Reply(events=[{"type": "response.completed", "response": {"output": [item]}}]))
    list(chat.chunks(chat.respond("Hi", session_id="s", stream=True)))
    assert chat.respond("More", session_id="s").output_text == "answer 2"
    assert len(transcript(history)) == 4


def test_text_that_only_the_deltas_hold_is_kept(chat, provider, history):
    events = responses.events(responses.response({}, responses.output("Not safe.")))
    events[-2]["item"]["content"].clear()  # In the last event too.
    provider.script(Reply(events=events))
    list(chat.chunks(chat.respond("Hi", session_id="s", stream=True)))
    assert texts(transcript(history)) == ["Hi", "Not safe."]


def test_a_summary_is_asked_for_on_the_same_api(chat, provider):
    for text in ("One", "Two", "Three"):
        chat.respond(text, session_id="s", store=False, window=SummarizingWindow(max_messages=2))
    asked = provider.requests[-2]
    assert (asked["store"], "user: One" in asked["input"]) == (False, True)
    assert sent(provider)[0]["content"].endswith("answer 3")
