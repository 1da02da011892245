import pytest

from tests.support.messages import calls, numbers, results, say, texts, thinking, transcript

Q, A, RULES = say("q"), say("a", "assistant"), say("rules", "system")
ITEM = say("a", "assistant", generation={"id": "resp_1"})
LOOP = [Q, A, Q, *[calls("x"), results("x")] * 40, calls("y")]

CASES = {
    "a limit drops a whole turn": ([Q, A, Q, A], {"max_messages": 3}, [3, 4]),
    "also from the oldest": ([A, Q, A, Q, A], {"max_messages": 3, "keep_oldest": True}, [2, 3]),
    "a greeting cannot open": ([RULES, A, Q, A], {}, [1, 3, 4]),
    "instructions come first": ([Q, RULES, A], {}, [2, 1, 3]),
    "neighbours are joined": ([Q, Q, A, A], {}, [1, 3]),
    "also around a lost call": ([Q, calls("a"), Q, A], {}, [1, 4]),
    "also around an empty answer": ([Q, say("", "assistant"), Q, thinking(), Q, A], {}, [1, 6]),
    "reasoning stays before its answer": ([Q, thinking(), A], {}, [1, 2, 3]),
    "items of one answer stay apart": ([Q, ITEM, ITEM], {}, [1, 2, 3]),
    "a turn over the limit goes": ([Q, calls("a"), results("a"), A], {"max_messages": 3}, []),
    "a tool loop keeps its question": (
        LOOP,
        {"max_messages": 6, "pending_call_ids": ["y"]},
        [3, 80, 81, 82, 83, 84],
    ),
    "whatever the limit": (LOOP, {"max_tokens": 0, "pending_call_ids": ["y"]}, [3, 84]),
    "and from either end": (
        LOOP,
        {"max_messages": 3, "pending_call_ids": ["y"], "keep_oldest": True},
        [1, 2, 3, 84],
    ),
}


@pytest.mark.parametrize(("stored", "fields", "expected"), CASES.values(), ids=CASES)
def test_whole_turns(history, stored, fields, expected):
    history.append_messages(session_id="s", messages=stored)
    assert numbers(history.get_window(session_id="s", whole_turns=True, **fields).messages) == expected


def test_the_summary_opens_as_the_user_and_storage_stays_as_it_was(history):
    etag = history.append_messages(session_id="s", messages=[RULES, Q, A, Q, A]).etag
    summary = {"message": say("gist ", "assistant"), "through_sequence": 3}
    history.save_summary(session_id="s", summary=summary, source_etag=etag)
    window = history.get_window(session_id="s", whole_turns=True).messages
    assert [(each.role, each.sequence) for each in window] == [("system", 1), ("user", 0), ("assistant", 5)]
    assert texts(window) == ["rules", "gist q", "a"]
    assert texts(transcript(history)) == ["rules", "q", "a", "q", "a"]
    assert history.get_window(session_id="s").messages[1].role == "assistant"
