import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.messages import calls, fails, numbers, results, say, texts, transcript
from turnkeep import ConflictError, InvalidInputError
from turnkeep.v1.message_pb2 import Message


def test_ids_that_look_alike_are_different_sessions(history):
    ids = ["a", "A", " a", "a:messages", "../a", "{a}", "a*", "a|b", "a\0", "é", "e\u0301", "x" * 512]
    for each in ids:
        history.append_messages(session_id=each, messages=[say(each)])
    assert [texts(transcript(history, each)) for each in ids] == [[each] for each in ids]


def test_one_id_under_two_users_or_tenants_is_two_sessions(history, tenant):
    other = history.with_options(tenant=tenant.upper())
    places = [(history, "", "a:b"), (history, "a", "b"), (history, "a:", "b"), (history, "a", ":b")]
    places += [(history, "A", "b"), (other, "a", "b")]
    for index, (client, user, session) in enumerate(places):
        client.append_messages(user_id=user, session_id=session, messages=[say(str(index))])
    for index, (client, user, session) in enumerate(places):
        assert texts(transcript(client, session, user_id=user)) == [str(index)]


def test_every_kind_of_content_reads_back_equal(history):
    odd = "nul \0 separator \u2028 emoji 😀 crlf \r\n bom \ufeff"
    image = random.Random(1).randbytes(10_000_000)
    sent = [
        say(odd, id=odd, author_name=odd, labels={odd: odd}, create_time={"seconds": 1, "nanos": 123456700}),
        say(""),
        Message(role="assistant"),
        Message(
            role="critic", parts=[{"refusal": ""}, {"opaque": {"format": "x", "json": " [1.0, 1e999] "}}]
        ),
        Message(
            role="user", parts=[{"media": {"data": image, "media_type": "image/png"}}, {"media": {"uri": ""}}]
        ),
        Message(
            role="assistant", parts=[{"reasoning": {"protected_data": "p"}, "format_hints": {"x": "{}"}}]
        ),
        calls("c"),
        results("c"),
        say("extra", provider_fields={"openai": '{"b": 1, "a": 18446744073709551616}'}),
    ]
    state = {"big": str(2**64), "none": "null", odd: '{"z": 1.10, "a": "\\ud800"}'}
    history.append_messages(session_id="s", messages=sent, set_state=state, title=odd)
    window = history.get_window(session_id="s")
    for read in (transcript(history), list(window.messages)):
        assert numbers(read) == list(range(1, len(sent) + 1))
        for message in read:
            assert message.append_time.seconds > 0
            message.ClearField("sequence")
            message.ClearField("append_time")
        assert read == sent
    assert window.state == state
    assert history.get_session(session_id="s").session.title == odd


def test_a_turn_with_one_bad_message_stores_nothing(history):
    with pytest.raises(InvalidInputError, match="not valid Unicode"):
        history.append_messages(
            session_id="s", messages=[say("fine"), {"role": "user", "parts": [{"text": "\ud83d"}]}]
        )
    with fails("INVALID_FIELD", r"messages\[1\].role"):
        history.append_messages(session_id="s", messages=[say("fine"), say("no role", "")])
    with fails("INVALID_FIELD", "set_state"):
        history.append_messages(session_id="s", messages=[say("fine")], set_state={"name": "unquoted"})
    assert not history.list_sessions().sessions


def test_a_retry_reports_the_first_outcome_even_after_later_writes(history):
    first = history.append_messages(session_id="s", messages=[say("A")], request_id="a", etag="absent")
    history.append_messages(session_id="s", messages=[say("B")], request_id="b")
    retry = history.append_messages(session_id="s", messages=[say("A")], request_id="a", etag="absent")
    assert (retry.etag, retry.first_sequence, retry.replayed, first.replayed) == (first.etag, 1, True, False)
    assert texts(transcript(history)) == ["A", "B"]


def test_a_request_id_with_other_content_is_refused(history):
    history.append_messages(session_id="s", messages=[say("A")], request_id="a")
    with fails("REQUEST_ID_REUSED"):
        history.append_messages(session_id="s", messages=[say("B")], request_id="a")
    with fails("REQUEST_ID_REUSED"):
        history.update_session(session_id="s", title="t", request_id="a")
    with fails("REQUEST_ID_REUSED"):
        history.delete_session(session_id="s", request_id="a")
    assert texts(transcript(history)) == ["A"]


def test_a_write_after_deletion_is_a_new_write(history):
    history.append_messages(
        session_id="s", messages=[say("A")], request_id="a", set_state={"k": "1"}, title="t"
    )
    assert history.delete_session(session_id="s").deleted
    assert not history.delete_session(session_id="s").deleted
    again = history.append_messages(session_id="s", messages=[say("B")], request_id="a")
    session = history.get_session(session_id="s").session
    assert (again.replayed, session.title, session.state, texts(transcript(history))) == (
        False,
        "",
        {},
        ["B"],
    )


def test_equal_content_is_never_merged(history):
    for _ in range(2):
        history.append_messages(session_id="s", messages=[say("yes", id="same"), say("ok", "assistant")])
    assert texts(transcript(history)) == ["yes", "ok", "yes", "ok"]


def test_equal_or_decreasing_timestamps_keep_their_order(history):
    for index, seconds in enumerate([30, 30, 20, 10]):
        history.append_messages(session_id="s", messages=[say(str(index), create_time={"seconds": seconds})])
    assert texts(history.get_window(session_id="s").messages) == ["0", "1", "2", "3"]


@pytest.mark.parametrize("earlier", [0, 1], ids=["new session", "existing session"])
def test_of_writers_with_one_etag_one_wins(history, earlier):
    if earlier:
        history.append_messages(session_id="s", messages=[say("start")])
    etag = history.get_window(session_id="s").etag

    def write(index):
        try:
            return bool(history.append_messages(session_id="s", messages=[say(str(index))], etag=etag))
        except ConflictError:
            return False

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(write, range(8))) == 1
    assert len(transcript(history)) == earlier + 1


def test_replacing_drops_the_tail_and_reuses_no_number(history):
    history.append_messages(session_id="s", messages=[say("q"), say("old", "assistant"), say("later")])
    history.append_messages(session_id="s", messages=[say("new", "assistant")], replace_from_sequence=2)
    assert [(m.sequence, m.parts[0].text) for m in transcript(history)] == [(1, "q"), (4, "new")]
    history.append_messages(session_id="s", replace_from_sequence=1)
    assert history.append_messages(session_id="s", messages=[say("anew")]).first_sequence == 5
    assert history.get_session(session_id="s").session.message_count == 1


@pytest.mark.slow
def test_a_session_remembers_its_last_thousand_request_ids(history):
    def write(index):
        return history.append_messages(session_id="s", set_state={"n": str(index)}, request_id=str(index))

    for index in range(1001):
        write(index)
    assert write(1).replayed
    assert not write(0).replayed
