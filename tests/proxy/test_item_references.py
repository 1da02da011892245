"""Earlier answers that a client resends by their ids alone."""

import pytest

from tests.proxy.calls import ROBIN, SESSION, events, refusal
from tests.support.messages import transcript
from tests.support.provider import Reply, tool_call

HI, MORE = ({"role": "user", "content": text} for text in ("Hi", "More"))


def output(response):
    streamed = response.headers["content-type"] == "text/event-stream"
    return (events(response)[-1]["response"] if streamed else response.json())["output"]


def references(items):
    return [{"type": "item_reference", "id": item["id"]} for item in items]


def hit(caller, **fields):
    return output([caller("Hi", ROBIN, "responses", **fields) for _ in range(2)][1])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("resent", [references, list])
def test_a_cached_answer_reaches_the_provider_as_its_text(member, provider, stream, resent):
    assert member([HI, *resent(hit(member, stream=stream)), MORE], ROBIN, "responses").status_code == 200
    sent = provider.requests[-1]["input"][1]
    assert (sent["content"][0]["text"], "id" in sent) == ("answer 1", False)


@pytest.mark.parametrize("change", ["refresh", "invalidate", "another key"])
def test_a_reference_never_gets_another_answer_than_it_named(caller, provider, cache, change):
    conversation, headers = [HI, *references(hit(caller)), MORE], ROBIN
    if change == "refresh":
        caller("Hi", ROBIN | {"Cache-Control": "no-cache"}, "responses")
    elif change == "invalidate":
        cache.invalidate(user_id="robin")
    else:
        headers = ROBIN | {"Authorization": "Bearer another"}
    status, message = refusal(caller(conversation, headers, "responses"))
    assert (status, "came from Turnkeep's cache" in message, "More" in str(provider.requests)) == (
        400,
        True,
        False,
    )


def test_a_sessions_own_items_are_filled_in_and_no_other_sessions(member, provider, history):
    provider.script(Reply("Looking.", [tool_call("c1", "look")], reasoning="sealed"))
    headers = SESSION | {"Turnkeep-Transcript": "true"}
    *said, call = output(member([HI], headers, "responses"))
    result = {"type": "function_call_output", "call_id": "c1", "output": "Sunny"}
    conversation = [HI, *references(said), call, result]
    assert member(conversation, headers, "responses").status_code == 200
    assert provider.requests[-1]["input"] == [HI, *said, call, result]
    assert [message.role for message in transcript(history)] == [
        "user",
        *["assistant"] * 3,
        "tool",
        "assistant",
    ]
    assert "item_reference" in refusal(member(conversation, {"Turnkeep-Session": "other"}, "responses"))[1]


def test_a_cached_answer_that_a_session_took_in_outlasts_its_entry(caller, provider, cache):
    conversation = [HI, *references(hit(caller)), MORE]
    headers = ROBIN | SESSION | {"Turnkeep-Transcript": "true"}
    conversation += [*references(output(caller(conversation, headers, "responses"))), MORE]
    cache.invalidate(user_id="robin")
    assert caller(conversation, headers, "responses").status_code == 200
    assert provider.requests[-1]["input"][1]["content"][0]["text"] == "answer 1"


def test_the_id_of_a_resent_hit_splits_no_key(caller):
    replies = [caller([HI, *references(hit(caller)), MORE], ROBIN, "responses") for _ in range(2)]
    assert ["hit" in each.headers["cache-status"] for each in replies] == [False, True]
