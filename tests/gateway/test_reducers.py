import pytest

from tests.support.messages import say, texts, transcript
from tests.support.provider import Reply, tool_call
from turnkeep import InvalidInputError, SummarizingWindow, Window

SUMMARIZING = {"session_id": "s", "window": SummarizingWindow(max_messages=4, model="small")}
FACTS = [f"fact {number}" for number in range(1, 7)]


@pytest.fixture
def six_facts(history):
    messages = [say(fact, ("user", "assistant")[index % 2]) for index, fact in enumerate(FACTS)]
    history.append_messages(session_id="s", messages=messages)


@pytest.mark.parametrize(
    ("window", "kept"),
    [
        (Window(max_messages=2), [5, 6]),
        (Window(max_messages=2, keep_oldest=True), [1, 2]),
        (Window(max_tokens=10), [6]),
        (Window(role="user"), [1, 3, 5]),
        (lambda messages: messages[::5], [1, 6]),
        (Window(max_messages=3, reducer=lambda messages: messages[:1]), [4]),
    ],
)
def test_a_window_chooses_what_the_provider_sees(chat, provider, history, six_facts, window, kept):
    chat("Now?", session_id="s", window=window)
    assert provider.last_texts == [*(f"fact {number}" for number in kept), "Now?"]
    assert len(transcript(history)) == 8


def test_a_name_is_in_no_request_once_its_message_is_deleted(chat, provider, history):
    def robin(text, **arguments):
        return chat({"role": "user", "name": "robin", "content": text}, session_id="s", **arguments)

    told = robin("My name is Robin Hale")
    robin("Forget my name")
    robin("What is my name?", window=Window(max_messages=1, keep_oldest=True, author_name="robin"))
    assert provider.last_texts == ["My name is Robin Hale", "What is my name?"]
    history.delete_messages(session_id="s", sequences=[told.turnkeep.first_sequence])
    for window in (None, Window(max_messages=1, keep_oldest=True, author_name="robin")):
        robin("What is my name?", window=window)
        assert "Hale" not in str(provider.requests[-1])


def test_a_reducer_cannot_part_a_call_from_its_result(chat, provider):
    provider.script(Reply(tool_calls=[tool_call("c1", "look")]), "Found it")
    chat("Look", session_id="s")
    chat({"role": "tool", "tool_call_id": "c1", "content": "here"}, session_id="s", window=lambda _: [])
    assert provider.last_texts == ["Look", None, "here"]
    chat("Thanks", session_id="s", window=lambda messages: messages[-2:])
    assert provider.last_texts == ["Found it", "Thanks"]


def test_a_reducer_that_returns_nothing_is_named(chat, six_facts):
    with pytest.raises(InvalidInputError, match="reducer"):
        chat("Now?", session_id="s", window=lambda messages: None)


def test_a_summary_is_made_only_on_overflow_and_then_stands_in(chat, provider, history, six_facts):
    provider.script("four facts", "A", "B")
    chat("Now?", **SUMMARIZING)
    asked = provider.requests[0]
    assert asked["model"] == "small"
    assert [fact in asked["messages"][-1]["content"] for fact in FACTS] == [True] * 4 + [False] * 2
    chat("Then?", **SUMMARIZING)
    summary, *rest = provider.last_texts
    assert summary.endswith("four facts")
    assert rest == ["fact 5", "fact 6", "Now?", "A", "Then?"]
    assert len(provider.requests) == 3
    assert texts(transcript(history))[:6] == FACTS


def test_a_summary_has_the_calls_headers_but_not_its_idempotency_key(chat, provider, six_facts):
    chat("Now?", **SUMMARIZING, extra_headers={"Idempotency-Key": "k", "X-Team": "a"})
    sent = [(each.get("Idempotency-Key"), each.get("X-Team")) for each in provider.headers]
    assert sent == [(None, "a"), ("k", "a")]


@pytest.mark.parametrize("failure", [Reply(status=500), Reply("Cut o", finish_reason="length"), Reply("")])
def test_a_failed_summary_loses_nothing(chat, provider, history, six_facts, failure):
    provider.script(failure, "A")
    assert chat("Now?", **SUMMARIZING).turnkeep.truncated
    assert provider.last_texts == [*FACTS[2:], "Now?"]
    assert texts(history.get_window(session_id="s").messages) == [*FACTS, "Now?", "A"]


def test_an_append_during_summarising_survives(chat, provider, history, six_facts):
    provider.script(
        Reply("sum", before=lambda: history.append_messages(session_id="s", messages=[say("new")]))
    )
    chat("Now?", **SUMMARIZING)
    assert provider.last_texts[0].endswith("sum")
    assert provider.last_texts[1:] == ["fact 5", "fact 6", "new", "Now?"]


def test_a_deletion_during_summarising_is_not_undone(chat, provider, history, six_facts):
    provider.script(Reply("of fact 3", before=lambda: history.delete_messages(session_id="s", sequences=[3])))
    chat("Now?", **SUMMARIZING)
    assert "fact 3" not in str(provider.last_messages)
    assert not history.get_session(session_id="s").session.HasField("summary")
