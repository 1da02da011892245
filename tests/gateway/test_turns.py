"""Conversations through the gateway."""

import copy
import pickle

import openai
import pytest
from openai.types.chat import ChatCompletion

from tests.checks.conversations import check_conversation
from tests.support.messages import say, texts, transcript
from tests.support.provider import Reply, tool_call
from turnkeep import AppendError, ConflictError, InvalidInputError, ServiceError
from turnkeep.formats import openai as openai_format

TOOLS = [{"type": "function", "function": {"name": "weather"}}]
TWO_CALLS = [tool_call("c1", "weather", city="Oslo"), tool_call("c2", "weather", city="Rome")]


def result(call_id, content="sunny"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def test_the_window_goes_between_the_instructions_and_the_new_messages(chat, provider, history):
    chat({"role": "system", "content": "Be brief."}, "My name is Robin", session_id="s")
    reply = chat({"role": "developer", "content": "Be kind."}, "Who am I?", session_id="s")
    assert provider.last_texts == ["Be kind.", "My name is Robin", "answer 1", "Who am I?"]
    assert texts(transcript(history)) == ["My name is Robin", "answer 1", "Who am I?", "answer 2"]
    assert (reply.turnkeep.first_sequence, reply.turnkeep.last_sequence) == (3, 4)
    assert reply.turnkeep.etag == history.get_session(session_id="s").session.etag


def test_a_reply_is_the_sdks_own_and_its_data_holds_nothing_of_turnkeep(chat):
    reply = chat("Hi", session_id="s")
    assert isinstance(reply, ChatCompletion)
    assert "turnkeep" not in reply.model_dump_json()
    assert reply._request_id == "req-scripted"
    for twin in (copy.deepcopy(reply), reply.model_copy(), pickle.loads(pickle.dumps(reply))):
        assert (twin.to_dict(), twin.turnkeep) == (reply.to_dict(), reply.turnkeep)


def test_other_arguments_pass_through_and_none_is_added(chat, provider):
    chat(
        "Hi", session_id="s", user_id="u", temperature=0, seed=None, stop=openai.omit, extra_body={"top_k": 3}
    )
    messages = [{"role": "user", "content": "Hi"}]
    assert provider.requests == [
        {"model": "m", "messages": messages, "temperature": 0, "seed": None, "top_k": 3}
    ]


def test_without_a_session_nothing_is_kept(chat, history):
    chat("Hi", user_id="robin")
    assert not history.list_sessions(all_users=True).sessions


def test_one_id_under_two_users_or_tenants_is_two_conversations(chat, provider, tenant):
    for owner in ({"user_id": "a"}, {"user_id": "b"}, {"user_id": "a", "tenant": f"{tenant}-other"}):
        chat(str(owner), session_id="s", cache=False, **owner)
        assert provider.last_texts == [str(owner)]


def test_parallel_tool_calls_are_answered_in_the_next_call(chat, provider, history):
    provider.script(Reply(tool_calls=TWO_CALLS), "Both sunny")
    chat("Weather in Oslo and Rome?", session_id="s", tools=TOOLS)
    assert chat.text(result("c2"), result("c1"), session_id="s", tools=TOOLS) == "Both sunny"
    assert provider.last_messages[1]["tool_calls"] == TWO_CALLS
    assert [each.role for each in transcript(history)] == ["user", "assistant", "tool", "tool", "assistant"]


def test_a_turn_stopped_between_a_call_and_its_result_does_not_break_the_next(chat, provider):
    provider.script(Reply(tool_calls=TWO_CALLS))
    chat("Weather?", session_id="s", tools=TOOLS)
    assert chat.text("Never mind", session_id="s", tools=TOOLS) == "answer 2"
    assert provider.last_texts == ["Weather?", "Never mind"]


@pytest.mark.parametrize("results", [["c1"], ["c1", "c2", "c3"], ["c9"]])
def test_results_that_do_not_match_the_calls_are_refused_before_the_provider(chat, provider, results):
    provider.script(Reply(tool_calls=TWO_CALLS))
    chat("Weather?", session_id="s", tools=TOOLS)
    with pytest.raises(InvalidInputError, match="one result for each call"):
        chat(*map(result, results), session_id="s", tools=TOOLS)
    assert len(provider.requests) == 1


def test_sending_the_whole_conversation_again_is_refused_but_saying_yes_twice_is_not(chat, provider, history):
    provider.script("ok", "ok")
    first = chat("yes", session_id="s")
    with pytest.raises(InvalidInputError, match="only the new messages"):
        chat("yes", first.choices[0].message, "More", session_id="s")
    chat("yes", session_id="s")
    assert texts(transcript(history)) == ["yes", "ok", "yes", "ok"]


def test_an_edit_replaces_the_turn_and_is_asked_without_it(chat, provider, history):
    chat("One", session_id="s")
    second = chat("Two", session_id="s")
    chat("Two, edited", session_id="s", replace_from=second.turnkeep.first_sequence)
    assert provider.last_texts == ["One", "answer 1", "Two, edited"]
    assert texts(transcript(history)) == ["One", "answer 1", "Two, edited", "answer 3"]


def test_a_regenerate_asks_the_provider_again_and_a_failed_one_leaves_the_old_answer(chat, provider, history):
    provider.script("first", Reply(status=500), "second")
    answer = chat("Hi", session_id="s").turnkeep.last_sequence
    with pytest.raises(openai.InternalServerError):
        chat(session_id="s", replace_from=answer)
    assert texts(transcript(history)) == ["Hi", "first"]
    chat(session_id="s", replace_from=answer)
    assert texts(transcript(history)) == ["Hi", "second"]


def test_a_regenerate_never_deletes_a_turn_that_landed_meanwhile(chat, provider, history):
    interrupt = Reply("late", before=lambda: history.append_messages(session_id="s", messages=[say("mine")]))
    provider.script("first", interrupt)
    chat("Hi", session_id="s")
    with pytest.raises(AppendError) as caught:
        chat(session_id="s", replace_from=2)
    assert isinstance(caught.value, ConflictError)
    assert caught.value.reply.choices[0].message.content == "late"
    assert texts(transcript(history)) == ["Hi", "first", "mine"]


def test_a_stale_etag_is_refused_before_the_provider(chat, provider):
    stale = chat("One", session_id="s").turnkeep.etag
    chat("Two", session_id="s", etag=stale)
    with pytest.raises(ConflictError):
        chat("Three", session_id="s", etag=stale)
    assert len(provider.requests) == 2


def test_odd_content_and_a_large_image_reach_the_provider_again_unchanged(chat, provider):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "QUJD" * 3_500_000}}
    odd = [{"role": "user", "content": content} for content in ("", "a\0b\u2028😀", [image])]
    provider.script(Reply(""))
    chat(*odd, session_id="s")
    chat("Next", session_id="s")
    assert provider.last_messages == [*odd, {"role": "user", "content": "Next"}]


def test_an_answer_with_null_content_does_not_break_the_next_question(chat, provider):
    provider.script(Reply(None, finish_reason="content_filter"), Reply(None, fields={"refusal": "No."}))
    for prompt in ("One", "Two"):
        assert chat.text(prompt, session_id="s") is None
    assert chat.text("Three", session_id="s") == "answer 3"


def test_text_that_cannot_be_encoded_stores_no_half_turn(chat, provider, history):
    with pytest.raises(InvalidInputError, match="surrogate"):
        chat("cut \ud83d", session_id="s")
    assert not provider.requests
    provider.script("cut \ud83d")
    with pytest.raises(AppendError, match="surrogate") as caught:
        chat("Hi", session_id="s")
    assert caught.value.reply.choices[0].message.content == "cut \ud83d"
    assert not history.list_sessions().sessions


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"session_id": ""}, "session_id is empty"),
        ({"session_id": 7}, "session_id must be str"),
        ({"session_id": "x" * 513}, "512 bytes"),
        ({"replace_from": 1}, "needs a session_id"),
        ({"guard": "loose"}, "guard must be"),
        ({"max_distance": float("nan")}, "from 0 to 2"),
        ({"tags": "faq"}, "list of strings"),
        ({"scope": 7}, "scope must be"),
        ({"window": 20}, "window must be"),
    ],
)
def test_a_bad_argument_is_named_before_the_provider(chat, provider, arguments, cause):
    with pytest.raises((InvalidInputError, ServiceError), match=cause):
        chat("Hi", **arguments)
    assert not provider.requests


def test_a_session_needs_history(open_chat):
    with pytest.raises(InvalidInputError, match="history=None"):
        open_chat(history=None)("Hi", session_id="s")


def test_a_conversation_with_tools_reads_back_equal_and_is_valid_at_every_window_size(history):
    asks = {"role": "assistant", "content": None, "tool_calls": TWO_CALLS}
    turn = [{"role": "user", "content": "Weather?"}, asks, result("c1"), result("c2", "")]
    messages = [
        {"role": "system", "content": "Be brief."},
        *turn,
        {"role": "assistant", "content": ""},
        *turn,
    ]
    assert check_conversation(history, "s", messages) == 22
    assert openai_format.from_turnkeep(history.get_window(session_id="s").messages) == messages
