import pytest

from tests.support.messages import texts, transcript
from tests.support.provider import Reply


@pytest.fixture
def variables(variables, provider):
    return variables | provider.env() | {"TURNKEEP_MODEL": "m"}


def test_chat_resumes_a_session_and_shows_where_each_answer_came_from(turnkeep, provider):
    provider.script("Use the \x1b[2J[bold]link.")
    first = turnkeep("chat --session s --user robin", input="\ufeffHow do I reset my password?\r\n\r\n")
    assert first.stdout == "Use the \\x1b[2J[bold]link.\n"
    assert "--session s --user robin" in first.stderr
    assert "[provider, cache miss" in first.stderr

    second = turnkeep("chat --session s --user robin", input="Thanks\n/new\nHow can I reset my password?\n")
    assert "Resuming s: 2 messages." in second.stderr
    assert provider.last_texts == ["How do I reset my password?", "Use the \x1b[2J[bold]link.", "Thanks"]
    assert "[cache, a question at distance 0.0" in second.stderr


@pytest.mark.slow
def test_a_wrong_answer_is_replaced_and_a_failed_turn_stops_a_script(turnkeep, provider, history):
    provider.script("first", "second", Reply(status=400))
    done = turnkeep("chat --session s", input="Hi\n/retry\nMore\nNever sent\n", status=1)
    assert "The provider failed" in done.stderr
    assert texts(transcript(history)) == ["Hi", "second"]
    turnkeep("chat --session t", input="Hi\n/wrong\n")
    assert texts(transcript(history, "t")) == ["Hi", "answer 4"]
