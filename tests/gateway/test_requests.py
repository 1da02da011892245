"""The transcript stays verbatim, and what is sent is a request that a strict provider takes."""

import itertools
import json

import pytest

from tests.gateway.marks import ASYNC_IS_SLOW
from tests.gateway.streams import chunk, text_block, thinking
from tests.support.messages import say, texts, transcript
from tests.support.provider import Reply, tool_call
from turnkeep import SummarizingWindow, Window

pytestmark = ASYNC_IS_SLOW

CALL = tool_call("c1", "look")


def result(call_id="c1"):
    return {"role": "tool", "tool_call_id": call_id, "content": "done"}


def roles(provider):
    return [message["role"] for message in provider.last_messages]


@pytest.mark.parametrize("way", ["session", "stream", "no session"])
def test_empty_reasoning_goes_back_as_it_came(chat, provider, way):
    events = [chunk(reasoning_content="", tool_calls=[CALL | {"index": 0}]), chunk("tool_calls")]
    provider.script(Reply(tool_calls=[CALL], fields={"reasoning_content": ""}, events=events))
    if way == "no session":
        chat("Look", chat("Look").choices[0].message, result())
    else:
        reply = chat("Look", session_id="s", stream=way == "stream")
        assert way == "session" or list(chat.chunks(reply))
        chat(result(), session_id="s")
    sent = {"role": "assistant", "content": None, "tool_calls": [CALL], "reasoning_content": ""}
    assert provider.last_messages[1] == sent


def test_a_providers_own_fields_go_back_to_it_alone(open_chat, provider, history):
    first, other = open_chat(), open_chat(client={"base_url": f"{provider.base_url}/other"})
    provider.check_messages = lambda messages: None
    signed = CALL | {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    own = {"content": [thinking("Hm."), text_block("Looking.")], "reasoning_content": "", "seal": "x"}
    provider.script(Reply(tool_calls=[signed], fields=own))
    first("Look", session_id="s")
    history.fork_session(session_id="s", new_session_id="copy")
    first(result(), session_id="s")
    assert provider.last_messages[1] == {"role": "assistant", "tool_calls": [signed]} | own
    other(result(), session_id="copy")
    assert provider.last_messages[1] == {"role": "assistant", "content": "Looking.", "tool_calls": [CALL]}


def test_fields_of_no_known_provider_go_to_any(chat, provider, history):
    answer = say("Yes", "assistant", provider_fields={"openai": '{"seal": "x"}'})
    history.append_messages(session_id="s", messages=[say("Hi"), answer])
    chat("More", session_id="s")
    assert provider.last_messages[1]["seal"] == "x"


@pytest.mark.parametrize(
    "empty",
    [Reply(""), Reply(" \n"), Reply(None, finish_reason="length", fields={"reasoning_content": "Hm"})],
)
def test_an_empty_answer_is_stored_and_left_out(chat, provider, history, empty):
    provider.script(empty)
    chat("One", session_id="s")
    chat("Two", session_id="s")
    assert provider.last_texts == ["One", "Two"]
    assert len(transcript(history)) == 4


@pytest.mark.parametrize(
    ("written", "sent"), [('{"city": "Os', {"invalid_arguments": '{"city": "Os'}), ("", {})]
)
def test_cut_off_arguments_are_stored_as_written_and_sent_as_json(chat, provider, history, written, sent):
    provider.script(Reply(tool_calls=[CALL | {"function": {"name": "look", "arguments": written}}]))
    chat("Look", session_id="s")
    chat(result(), session_id="s")
    assert json.loads(provider.last_messages[1]["tool_calls"][0]["function"]["arguments"]) == sent
    assert transcript(history)[1].parts[0].tool_call.arguments == written


@pytest.mark.parametrize(
    "window",
    [
        Window(max_messages=6),
        Window(max_messages=2, keep_oldest=True),
        Window(max_messages=4, whole_turns=True),
        SummarizingWindow(max_messages=4, model="small"),
        lambda messages: messages[:2],
    ],
    ids=["newest", "oldest", "whole turns", "summary", "reducer"],
)
def test_a_tool_loop_is_always_sent_its_question(chat, provider, window):
    numbers = itertools.count()

    def answer(body):
        return (
            "So far"
            if body["model"] == "small"
            else Reply(tool_calls=[tool_call(f"c{next(numbers)}", "look")])
        )

    chat("An earlier question", session_id="s")
    provider.script(*[answer] * 20)
    chat("The task", session_id="s")
    for number in range(5):
        chat(result(f"c{number}"), session_id="s", window=window)
        assert provider.last_texts.count("The task") == 1
        assert provider.last_texts.index("The task") < roles(provider).index("tool")


def test_a_user_message_after_a_result_does_not_stand_in_for_the_question(chat, provider):
    provider.script(Reply(tool_calls=[CALL]))
    chat("The task", session_id="s")
    chat(result(), "The screenshot", session_id="s", window=Window(max_messages=1))
    assert provider.last_texts == ["The task", None, "done", "The screenshot"]


def test_a_question_that_a_reducer_rewrote_is_not_sent_again(chat, provider):
    provider.script(Reply(tool_calls=[CALL]))
    chat("My card is 4711", session_id="s")
    chat(result(), session_id="s", window=lambda messages: [each | {"content": "***"} for each in messages])
    assert provider.last_texts == ["***", None, "done"]


@pytest.mark.parametrize(
    "window",
    [
        Window(max_messages=3, whole_turns=True),
        SummarizingWindow(max_messages=3, whole_turns=True),
        Window(reducer=lambda messages: messages[-3:], whole_turns=True),
        Window(reducer=lambda messages: messages[:2] + messages[-1:], whole_turns=True),
    ],
    ids=["window", "summary", "reducer", "reducer with a gap"],
)
def test_whole_turns_open_on_the_user_and_alternate(chat, provider, window):
    for number in range(6):
        if number == 3:
            provider.script(
                *[lambda body: "" if body["messages"][0]["content"] == "Be brief." else "Sum"] * 2
            )
        chat({"role": "system", "content": "Be brief."}, f"Question {number}", session_id="s", window=window)
        _, *spoken = roles(provider)
        assert spoken == ["user", "assistant"] * (len(spoken) // 2) + ["user"]
        assert f"Question {number}" in str(provider.last_texts[-1])


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_whole_turns_take_in_the_context_and_a_turn_longer_than_the_window(chat, provider, api):
    provider.script(Reply(tool_calls=[CALL]), "Found", "It was a task")
    chat("The task", session_id="s")
    chat(result(), session_id="s")
    (chat if api == "chat" else chat.respond)(
        "Next",
        session_id="s",
        window=SummarizingWindow(max_messages=3, whole_turns=True),
        context=[{"role": "user", "content": "A passage"}],
    )
    summary, answer, question = provider.requests[-1]["messages" if api == "chat" else "input"]
    assert (summary["role"], summary["content"].endswith("It was a task")) == ("user", True)
    assert answer == {"role": "assistant", "content": "Found"}
    assert [part["text"] for part in question["content"]] == ["A passage", "Next"]


def test_a_late_result_is_summarised_with_its_call(chat, provider, history):
    call = {"role": "assistant", "parts": [{"tool_call": {"id": "c1", "name": "look", "arguments": "{}"}}]}
    late = {"role": "tool", "parts": [{"tool_result": {"call_id": "c1", "parts": [{"text": "4711"}]}}]}
    history.append_messages(session_id="s", messages=[say("Look"), call, say("Well?"), late])
    chat("Next", session_id="s", window=SummarizingWindow(max_messages=2))
    assert "4711" in provider.requests[0]["messages"][-1]["content"]
    assert provider.last_texts[1:] == ["Well?", "Next"]


@pytest.mark.parametrize("speakers", [("user", "assistant"), ("assistant", "assistant")])
def test_a_summary_keeps_the_pieces_done_before_a_failure(chat, provider, history, speakers):
    backlog = [say(f"<{number}> {'x' * 100}", speakers[number % 2]) for number in range(2000)]
    for start in (0, 1000):
        history.append_messages(session_id="s", messages=backlog[start : start + 1000])
    summarizing = {"session_id": "s", "window": SummarizingWindow(max_messages=4, model="small")}
    provider.script("first", Reply("second", finish_reason="eos"), Reply(status=500))
    chat("Now?", **summarizing)
    done = history.get_session(session_id="s").session.summary.through_sequence
    chat("Then?", **summarizing)
    pieces = [body["messages"][-1]["content"] for body in provider.requests if body["model"] == "small"]
    assert f"<{done - 1}>" in pieces[1]
    assert "second" in pieces[3]
    later = "".join(pieces[3:])
    assert [number for number in range(2000) if f"<{number}>" in later] == list(range(done, 2000))
    assert texts(history.get_window(session_id="s").messages)[1:3] == ["Now?", "answer 4"]
