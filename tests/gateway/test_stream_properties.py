"""However an answer is cut into chunks, it is stored as if it had come whole."""

import json
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.gateway.streams import any_events, any_stream, cut, text_block, thinking, whole
from tests.support import responses
from tests.support.messages import transcript
from tests.support.provider import Reply
from turnkeep import Gateway

TEXT = st.text(st.sampled_from('ab {}"\n\\é😀'), min_size=1, max_size=12).filter(str.strip)
RANDOM = st.randoms(use_true_random=True)


@st.composite
def calls(draw):
    made = []
    for number in range(draw(st.integers(0, 3))):
        arguments = json.dumps({"text": draw(TEXT), "n": number}, ensure_ascii=False)
        function = {"name": draw(st.sampled_from(["look", "book"])), "arguments": arguments}
        made.append({"id": f"call-{number}", "type": "function", "function": function})
    return made


@st.composite
def messages(draw):
    message = {"content": draw(TEXT | st.builds(lambda a, b: [thinking(a), text_block(b)], TEXT, TEXT))}
    if made := draw(calls()):
        made[0] |= draw(st.sampled_from([{}, {"extra_content": {"google": {"thought_signature": "c2ln"}}}]))
        message |= {"tool_calls": made} | draw(st.sampled_from([{}, {"content": None}]))
    if draw(st.booleans()):
        message["reasoning_content"] = draw(TEXT | st.just(""))
    if thoughts := draw(st.lists(TEXT, max_size=2)):
        message["reasoning_details"] = [
            {"type": "reasoning.text", "index": index, "text": text, "signature": f"sig{index}"}
            for index, text in enumerate(thoughts)
        ] + [{"type": "reasoning.encrypted", "index": 0, "data": "c2VhbGVk"}]
    return message


@pytest.fixture
def gateway(server, provider, tenant):
    with (
        provider.client() as client,
        Gateway(client, **server.addresses, tenant=tenant, cache_timeout=30) as opened,
    ):
        yield opened


def content(history, session_id):
    """What a later request or a cache key is made of."""
    kept = transcript(history, session_id)
    history.delete_session(session_id=session_id)
    return [
        (
            message.role,
            message.id,
            {name: json.loads(text) for name, text in message.provider_fields.items()},
            [_without_hints(part) for part in message.parts],
        )
        for message in kept
    ]


def _without_hints(part):
    part.ClearField("format_hints")
    return part


@settings(max_examples=60)
@given(message=messages(), random=RANDOM)
def test_a_chat_stream_is_stored_as_the_whole_answer(gateway, provider, history, message, random):
    finish_reason = "tool_calls" if "tool_calls" in message else "stop"
    chunks = any_stream(message, finish_reason, random)
    provider.script(Reply(body=whole(finish_reason, **message)), Reply(events=chunks))
    call = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "cache": False}
    gateway.chat.completions.create(**call, session_id="whole")
    list(gateway.chat.completions.create(**call, session_id="cut", stream=True))
    assert content(history, "cut") == content(history, "whole")


@settings(max_examples=40)
@given(text=TEXT | st.none(), made=calls(), reasoning=st.sampled_from([None, "", "c2VhbGVk"]), random=RANDOM)
def test_a_responses_stream_is_stored_as_the_whole_answer(
    gateway, provider, history, text, made, reasoning, random
):
    body = responses.response({"model": "m"}, responses.output(text, made, reasoning))
    events = any_events(responses.events(body, lambda each: cut(each, random)), random)
    provider.script(Reply(body=body), Reply(events=events))
    gateway.responses.create(model="m", input="Hi", cache=False, session_id="whole")
    list(gateway.responses.create(model="m", input="Hi", cache=False, session_id="cut", stream=True))
    assert content(history, "cut") == content(history, "whole")


@settings(max_examples=20)
@given(text=TEXT, on_chat=st.booleans(), random=RANDOM)
def test_a_replayed_hit_passes_the_sdks_stream_helpers(gateway, provider, text, on_chat, random):
    view = gateway.with_options(cache_streams=True, scope=uuid.uuid4().hex)
    asked = [{"role": "user", "content": "Hi"}]
    if on_chat:
        provider.script(
            Reply(events=any_stream({"content": text, "reasoning_content": text}, "stop", random))
        )
        list(view.chat.completions.create(model="m", messages=asked, stream=True))
    else:
        events = responses.events(responses.response({}, responses.output(text, reasoning="c2VhbGVk")))
        provider.script(Reply(events=any_events(events, random)))
        list(view.responses.create(model="m", input=asked, stream=True))
    with view.chat.completions.stream(model="m", messages=asked) as stream:
        assert "".join(event.delta for event in stream if event.type == "content.delta") == text
        completion = stream.get_final_completion()
    with view.responses.stream(model="m", input=asked) as stream:
        assert [event.snapshot for event in stream if event.type == "response.output_text.delta"] == [text]
        response = stream.get_final_response()
    assert (completion.choices[0].message.content, response.output_text) == (text, text)
    assert completion.turnkeep.source == response.turnkeep.source == "cache"
