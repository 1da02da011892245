"""The cache and sessions, over HTTP."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.gateway.streams import chunk, whole
from tests.proxy.calls import APIS, PARAPHRASE, QUESTION, ROBIN, SESSION, events, refusal, text_of
from tests.support.messages import texts, transcript
from tests.support.provider import Reply, tool_call
from tests.support.servers import wait_until

on_both_apis = pytest.mark.parametrize("api", APIS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True])


@on_both_apis
@streamed_or_not
def test_a_paraphrase_hits_and_the_headers_say_so(caller, provider, api, stream):
    miss, hit = (caller(text, ROBIN, api, stream=stream) for text in (QUESTION, PARAPHRASE))
    assert (text_of(miss), text_of(hit), len(provider.requests)) == ("answer 1", "answer 1", 1)
    stored = "" if stream else "; stored"
    assert miss.headers["cache-status"] == f"Turnkeep; fwd=miss{stored}; detail=no_entries"
    assert hit.headers["cache-status"] == "Turnkeep; hit; detail=semantic"
    assert (hit.headers["age"].isdecimal(), len(hit.headers["turnkeep-entry-id"])) == (True, 64)
    assert "reset" not in str(hit.headers) + hit.text
    assert hit.text.endswith("[DONE]\n\n") == miss.text.endswith("[DONE]\n\n")


@on_both_apis
@streamed_or_not
def test_a_session_is_remembered_and_its_numbers_are_told(caller, provider, history, api, stream):
    caller("One", SESSION, api, stream=stream)
    second = caller("Two", SESSION, api, stream=stream)
    assert len(provider.requests[1].get("messages") or provider.requests[1]["input"]) == 3
    assert texts(transcript(history)) == ["One", "answer 1", "Two", "answer 2"]
    if stream:
        assert ": turnkeep first-sequence=3 last-sequence=4 " in second.text
    else:
        assert [second.headers[f"turnkeep-{end}-sequence"] for end in ("first", "last")] == ["3", "4"]


def test_a_miss_is_the_providers_own_response_and_nothing_of_turnkeep_reaches_it(caller, provider, key):
    body = whole(content="Yes") | {"unknown": {"kept": True}}
    provider.script(Reply(body=body, headers={"x-ratelimit-remaining-tokens": "9", "Set-Cookie": "a=b"}))
    headers = ROBIN | SESSION | {"Turnkeep-Scope": "team", "X-Title": "app", "Cookie": "c=d"}
    response = caller("Hi", headers, top_k=3, turnkeep={"tags": ["faq"]})
    assert (response.content, response.headers["x-ratelimit-remaining-tokens"]) == (
        json.dumps(body).encode(),
        "9",
    )
    assert provider.requests == [{"model": "m", "messages": [{"role": "user", "content": "Hi"}], "top_k": 3}]
    caller("More")
    assert (provider.headers[0]["authorization"], provider.headers[0]["x-title"]) == (f"Bearer {key}", "app")
    assert not [
        name for each in provider.headers for name in each if name.lower().startswith(("turnk", "cookie"))
    ]


@streamed_or_not
@pytest.mark.parametrize(
    "failure",
    [Reply(status=429, headers={"Retry-After": "7"}), Reply(body={"error": {"message": "scripted"}})],
)
def test_the_providers_errors_pass_through_and_nothing_is_kept(caller, provider, history, stream, failure):
    provider.script(failure)
    response = caller("Hi", ROBIN | SESSION, stream=stream)
    assert (response.status_code, response.headers.get("retry-after")) == (
        failure.status,
        failure.headers.get("Retry-After"),
    )
    assert "scripted" in response.json()["error"]["message"]
    assert not history.list_sessions(all_users=True).sessions
    assert text_of(caller("Hi", ROBIN)) == "answer 2"


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Reply("a b c", error_after=2), "scripted failure"),
        (Reply("a b c", cut_after=2), "ended early"),
        (Reply(events=[chunk(content="a"), '{"choices": [', chunk("stop")]), "not JSON"),
    ],
)
def test_a_broken_stream_ends_in_an_error_and_nothing_is_kept(caller, provider, history, reply, said):
    provider.script(reply)
    assert said in events(caller("Hi", ROBIN | SESSION, stream=True))[-1]["error"]["message"]
    assert not history.list_sessions(all_users=True).sessions
    assert text_of(caller("Hi", ROBIN)) == "answer 2"


def test_a_stream_that_is_answered_whole_is_still_kept(caller, provider, history):
    provider.script(Reply(body=whole(content="Yes")))
    assert text_of(caller("Hi", SESSION, stream=True)) == "Yes"
    assert texts(transcript(history)) == ["Hi", "Yes"]


def test_each_event_comes_as_it_arrives_and_a_hang_up_cancels_the_call(caller, provider, history):
    provider.script(Reply("one two", pause_after=2, until_hang_up=True))
    stream = caller.open("Hi", ROBIN | SESSION, turnkeep={"cache_lease": 600, "keep_partial": True})
    next(line for line in stream.iter_lines() if "one " in line)
    stream.close()
    wait_until(lambda: provider.hang_ups)
    assert text_of(caller("Hi", ROBIN)) == "answer 2"
    assert texts(transcript(history, user_id="robin")) == ["Hi", "one "]


def test_a_hang_up_before_any_answer_cancels_the_call_and_releases_the_claim(caller, proxy, provider):
    provider.script(Reply(until_hang_up=True))
    request = caller.request("Hi", ROBIN, turnkeep={"cache_lease": 600})
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    with socket.create_connection(tuple(proxy.address.split(":"))) as connection:
        connection.sendall(f"POST {request.url.path} HTTP/1.1\r\n{head}\r\n".encode() + request.content)
        wait_until(lambda: provider.requests)
    wait_until(lambda: provider.hang_ups)
    assert text_of(caller("Hi", ROBIN)) == "answer 2"


def test_the_scope_decides_who_shares_an_answer(caller, member):
    asked = [
        {},
        {},
        ROBIN,
        {"Turnkeep-User": "sam"},
        ROBIN,
        *[{"Turnkeep-User": n, "Turnkeep-Scope": "t"} for n in "ab"],
    ]
    assert [text_of(caller("Hi", each))[-1] for each in asked] == list("1234355")
    shared = [{}, {}, {"Turnkeep-User": ""}, {"Turnkeep-User": "kim"}]
    assert [text_of(member("Hi", each))[-1] for each in shared] == list("6678")


def test_cache_control_skips_or_refreshes_the_cache(caller):
    directives = [None, "no-store", None, "max-age=0, No-Cache", None]
    responses = [caller("Hi", ROBIN | {"Cache-Control": each}) for each in directives]
    assert [text_of(each)[-1] for each in responses] == list("12133")
    assert responses[1].headers["cache-status"] == "Turnkeep; fwd=bypass; detail=off"
    assert responses[3].headers["cache-status"] == "Turnkeep; fwd=request; stored; detail=refresh"


def test_a_resent_conversation_is_stored_once(caller, provider, history):
    conversation = []
    for text in ("One", "Two", "Three"):
        conversation.append({"role": "user", "content": text})
        answer = text_of(caller(conversation, SESSION | {"Turnkeep-Transcript": "true"}))
        assert provider.last_messages == conversation
        conversation.append({"role": "assistant", "content": answer})
    assert texts(transcript(history)) == [message["content"] for message in conversation]
    assert "transcript" in refusal(caller([*conversation, conversation[0]], SESSION))[1]


def test_the_body_sets_a_window_context_and_title_and_names_may_be_any_text(caller, provider, history):
    named = {"Turnkeep-Session": "séance/1".encode(), "Turnkeep-User": "罗宾".encode()}
    for text in ("One", "Two"):
        caller(text, named)
    context = [{"role": "system", "content": "A passage"}]
    caller("Three", named, turnkeep={"window": {"max_messages": 3}, "context": context, "title": "Counting"})
    assert provider.last_texts == ["Two", "answer 2", "A passage", "Three"]
    assert history.get_session(user_id="罗宾", session_id="séance/1").session.title == "Counting"
    caller("Four", named, turnkeep={"window": {"max_messages": 4, "summary": {"model": "small"}}})
    assert provider.requests[-2]["model"] == "small"


@on_both_apis
@streamed_or_not
def test_a_repeat_under_one_idempotency_key_gets_the_stored_answer(caller, provider, history, api, stream):
    provider.script(Reply("Looking.", [tool_call("c1", "look")], reasoning="sealed"))
    keyed = SESSION | {"Idempotency-Key": "k1"}
    first = caller("Look", keyed, api, stream=stream)
    caller("Never mind", SESSION, api)
    count = len(transcript(history))
    again = caller("Look", keyed, api, stream=stream)
    assert (len(provider.requests), len(transcript(history))) == (2, count)
    assert again.headers["turnkeep-first-sequence"] == "1"
    if api == "responses":
        first, again = (events(each)[-1]["response"] if stream else each.json() for each in (first, again))
        assert (again["id"], again["output"]) == (first["id"], first["output"])
    else:
        assert (text_of(again), '"c1"' in again.text) == ("Looking.", True)
    caller("Another body", keyed, api)
    assert len(provider.requests) == 3


def test_a_repeated_hit_never_has_the_id_of_the_first_callers_answer(caller):
    original = caller(QUESTION, ROBIN).json()["id"]
    keyed = ROBIN | SESSION | {"Idempotency-Key": "k"}
    hit, again = (caller(QUESTION, keyed, "responses") for _ in range(2))
    assert original not in hit.text + again.text
    assert (again.json()["output"], again.json()["store"]) == (hit.json()["output"], False)


def test_repeats_that_overlap_pay_once(caller, provider, history):
    provider.script(Reply("Yes", delay=0.3))
    with ThreadPoolExecutor(3) as threads:
        answers = threads.map(lambda _: text_of(caller("Hi", SESSION | {"Idempotency-Key": "k"})), range(3))
    assert (list(answers), len(provider.requests), len(transcript(history))) == (["Yes"] * 3, 1, 2)


def test_a_repeat_too_late_for_the_search_still_stores_one_turn(caller, history):
    keyed = SESSION | {"Idempotency-Key": "k"}
    caller("Hi", keyed)
    history.append_messages(session_id="s", messages=[{"role": "user"}] * 200)
    assert (text_of(caller("Hi", keyed)), len(transcript(history))) == ("answer 1", 202)


@pytest.mark.parametrize(
    ("headers", "settings", "cause"),
    [
        ({"Turnkeep-Sesion": "s"}, None, "not a header of Turnkeep's"),
        ({"Turnkeep-Session": ""}, None, "session_id is empty"),
        ({"Turnkeep-Session": "x" * 513}, None, "512 bytes"),
        ({"Turnkeep-User": b"\xe9"}, None, "UTF-8"),
        ({"Turnkeep-Transcript": "yes"}, None, "true or false"),
        *(
            ({}, {name: "x"}, "not a setting")
            for name in ("tenant", "token", "scope", "include_matched_prompt")
        ),
        ({}, "strict", "turnkeep"),
        ({}, {"guard": "loose"}, "turnkeep.guard"),
        ({}, {"max_distance": 3}, "from 0 to 2"),
        ({}, {"window": {"max_messages": -1}}, "turnkeep.window.max_messages"),
        ({}, {"cache_context": ""}, "cache_context is empty"),
    ],
)
def test_a_bad_setting_is_named_before_the_provider(caller, provider, headers, settings, cause):
    status, message = refusal(caller("Hi", headers, turnkeep=settings))
    assert (status, cause in message, provider.requests) == (400, True, [])


@pytest.mark.parametrize("body", [b"", b"[]", b'{"a": NaN}', b'{"a": 1e999}', b"[" * 100_000, b'"\xff"'])
def test_a_body_that_is_no_json_object_is_refused(caller, http, body):
    assert refusal(http.post(f"{caller.base_url}/responses", content=body))[0] == 400


def test_a_request_that_turnkeep_cannot_read_is_the_providers_to_judge_unless_it_names_a_session(
    caller, provider
):
    odd = [{"role": "user", "content": 7}]
    assert "neither text nor a list" in refusal(caller(odd, ROBIN))[1]
    assert "must be a string" in refusal(caller(odd, SESSION))[1]
    assert len(provider.requests) == 1


def test_a_cached_responses_id_is_refused_and_not_sent(caller, provider):
    hit = [caller("Hi", ROBIN, "responses") for _ in range(2)][1].json()
    assert "cache=False" in refusal(caller("More", api="responses", previous_response_id=hit["id"]))[1]
    assert len(provider.requests) == 1


def test_headers_that_tracing_agents_add_reach_the_provider_and_split_no_key(caller, provider):
    names = [
        "sentry-trace",
        "x-datadog-parent-id",
        "x-ms-client-request-id",
        "Request-Id",
        "X-Correlation-ID",
    ]
    answers = [text_of(caller("Hi", ROBIN | dict.fromkeys(names, each))) for each in "ab"]
    assert (answers, provider.headers[0]["sentry-trace"]) == (["answer 1"] * 2, "a")
    assert text_of(caller("Hi", ROBIN | {"X-Model-Id": "other"})) == "answer 2"
