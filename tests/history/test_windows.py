import pytest

from tests.support.messages import calls, fails, numbers, results, say, thinking
from turnkeep.v1.message_pb2 import Message

Q, A, RULES = say("question"), say("answer", "assistant"), say("rules", "system")
HOSTED = Message(role="assistant", parts=[*calls("h").parts, *results("h").parts, {"text": "done"}])

CASES = {
    "no limit is everything": ([Q, A, Q, A], {}, [1, 2, 3, 4]),
    "the newest by count": ([Q, A, Q, A], {"max_messages": 3}, [2, 3, 4]),
    "the oldest by count": ([Q, A, Q, A], {"max_messages": 3, "keep_oldest": True}, [1, 2, 3]),
    "instructions outlast any limit": ([RULES, Q, say("more", "developer"), A], {"max_tokens": 0}, [1, 3]),
    "instructions are not counted": ([RULES, Q, A], {"max_messages": 1}, [1, 3]),
    "one role": ([Q, A, Q, A], {"role": "user"}, [1, 3]),
    "an author's first": (
        [Q, say("a", author_name="Robin"), say("b", author_name="Robin")],
        {"author_name": "Robin", "max_messages": 1, "keep_oldest": True},
        [2],
    ),
    "a filter keeps a group whole": ([Q, calls("a"), results("a"), A], {"role": "assistant"}, [2, 3, 4]),
    "as of a number": ([Q, A, RULES, Q], {"before_sequence": 3}, [1, 2]),
    "a group goes whole": ([Q, calls("a", "b"), results("a"), results("b"), A], {"max_messages": 3}, [5]),
    "a group stays whole": ([Q, calls("a", "b"), results("b", "a"), A], {"max_messages": 3}, [2, 3, 4]),
    "adjacent calls and reasoning are one group": (
        [Q, thinking(), calls("a"), calls("b"), results("a"), results("b"), A],
        {"max_messages": 5},
        [7],
    ),
    "reasoning stays with its answer": ([Q, thinking(), A], {"max_messages": 1}, []),
    "an unanswered call is left out": ([Q, thinking(), calls("a", "b"), results("a"), Q], {}, [1, 5]),
    "a result without a call is left out": ([Q, results("a"), say("bare", "tool"), A], {}, [1, 4]),
    "a second result is left out": ([Q, calls("a"), results("a"), results("a")], {}, [1, 2, 3]),
    "a repeated id pairs with the nearest call": ([calls("a"), Q, calls("a"), results("a")], {}, [2, 3, 4]),
    "a late result moves up to its call": ([calls("a"), Q, A, results("a")], {}, [1, 4, 2, 3]),
    "a very late result is given up": ([calls("a"), *[Q] * 101, results("a")], {}, list(range(2, 103))),
    "a provider's own tool is complete": ([Q, HOSTED], {}, [1, 2]),
    "the group being answered outlasts any limit": (
        [Q, thinking(), calls("a", "b"), results("a")],
        {"pending_call_ids": ["b"], "max_bytes": 0},
        [2, 3, 4],
    ),
    "the group being answered comes last": ([Q, calls("a"), Q, A], {"pending_call_ids": ["a"]}, [1, 3, 4, 2]),
    "the group being answered is found past a small window": (
        [calls("a"), *[Q] * 90],
        {"pending_call_ids": ["a"], "max_messages": 1},
        [91, 1],
    ),
    "the group being answered joins an oldest window": (
        [*[Q] * 300, calls("a")],
        {"pending_call_ids": ["a"], "max_messages": 1, "keep_oldest": True},
        [1, 301],
    ),
    "a group only partly answered is left out": ([Q, calls("a", "b")], {"pending_call_ids": ["a"]}, [1]),
}


@pytest.mark.parametrize(("stored", "request_fields", "expected"), CASES.values(), ids=CASES)
def test_the_window_holds(history, stored, request_fields, expected):
    history.append_messages(session_id="s", messages=stored)
    window = history.get_window(session_id="s", **request_fields)
    assert numbers(window.messages) == expected
    assert window.omitted == (len(expected) < len(stored) and "before_sequence" not in request_fields)


def test_the_reply_says_whether_a_limit_cut_it_and_which_calls_are_not_waiting(history):
    history.append_messages(session_id="s", messages=[Q, A, calls("a")])
    exact = history.get_window(session_id="s", max_messages=2, pending_call_ids=["a", "z"])
    assert (exact.truncated, exact.unmatched_call_ids) == (False, ["z"])
    assert history.get_window(session_id="s", max_messages=1).truncated
    assert history.get_window(session_id="unknown", pending_call_ids=["a"]).unmatched_call_ids == ["a"]


def test_a_summary_does_not_swallow_the_group_being_answered(history):
    etag = history.append_messages(session_id="s", messages=[Q, calls("a"), *[Q] * 80]).etag
    history.save_summary(session_id="s", summary={"message": RULES, "through_sequence": 81}, source_etag=etag)
    assert numbers(history.get_window(session_id="s", pending_call_ids=["a"], max_messages=1).messages) == [
        0,
        82,
        2,
    ]


@pytest.mark.parametrize(
    ("message", "tokens"),
    [
        (say("abcdef"), 4 + 2),
        (say("重置密码"), 4 + 8),
        (say("[1234]"), 4 + 2 + 3),
        (Message(role="user", parts=[{"media": {"data": b"x" * 100_000}}]), 4 + 2000),
    ],
)
def test_the_token_budget_follows_the_documented_estimate(history, message, tokens):
    history.append_messages(session_id="s", messages=[message, message])
    window = history.get_window(session_id="s", max_tokens=2 * tokens - 1)
    assert (numbers(window.messages), window.estimated_tokens) == ([2], tokens)
    assert len(history.get_window(session_id="s", max_tokens=2 * tokens).messages) == 2


@pytest.mark.parametrize("field", ["max_messages", "max_tokens", "max_bytes", "before_sequence"])
def test_a_negative_limit_is_refused_by_name(history, field):
    with fails("INVALID_FIELD", field):
        history.get_window(session_id="s", **{field: -1})
