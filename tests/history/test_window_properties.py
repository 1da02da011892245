import random
import uuid
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.messages import calls, numbers, results, say, thinking
from tests.support.validity import assert_valid_request
from turnkeep.formats.openai import from_turnkeep

IDS = st.lists(st.sampled_from("abc"), min_size=1, max_size=2)
TEXT = st.builds(
    say,
    st.text("ab1é", min_size=1, max_size=30),
    st.sampled_from(["user", "user", "assistant", "assistant", "system"]),
    author_name=st.sampled_from(["", "Robin"]),
)
ANY_MESSAGE = (
    TEXT | IDS.map(lambda ids: calls(*ids)) | IDS.map(lambda ids: results(*ids)) | st.just(thinking())
)
TOOL_TURN = IDS.map(lambda ids: [thinking(), *map(calls, ids), *map(results, reversed(ids))])
HISTORIES = st.lists(ANY_MESSAGE.map(lambda one: [one]) | TOOL_TURN, min_size=4, max_size=30).map(
    lambda pieces: [message for piece in pieces for message in piece]
)
VIEWS = st.fixed_dictionaries(
    {},
    optional={
        "keep_oldest": st.booleans(),
        "role": st.sampled_from(["", "user", "assistant"]),
        "author_name": st.sampled_from(["", "Robin"]),
        "before_sequence": st.integers(1, 60),
        "pending_call_ids": IDS,
    },
)
LIMITS = st.fixed_dictionaries(
    {"max_messages": st.integers(0, 12)},
    optional={"max_tokens": st.integers(0, 200), "max_bytes": st.integers(0, 700)},
)


def owed(messages):
    """The results that the window's last group is waiting for."""
    waiting = []
    for part in (part for message in messages for part in message.parts):
        if part.HasField("tool_call"):
            waiting.append(part.tool_call.id)
        elif part.HasField("tool_result"):
            waiting.remove(part.tool_result.call_id)
    return waiting


@settings(max_examples=200)
@given(stored=HISTORIES, covered=st.integers(0, 4), view=VIEWS, limits=LIMITS)
def test_any_window_is_a_valid_request_within_its_limits(history, stored, covered, view, limits):
    name = {"session_id": uuid.uuid4().hex}
    etag = history.append_messages(**name, messages=stored).etag
    if covered:
        history.save_summary(
            **name, summary={"message": say("gist"), "through_sequence": covered}, source_etag=etag
        )
    whole, window, always = (
        history.get_window(**name, **view, **fields) for fields in ({}, limits, {"max_messages": 0})
    )

    for each in (whole, window):
        assert set(owed(each.messages)) <= set(view.get("pending_call_ids", ()))
        new = [results(call_id) for call_id in owed(each.messages)] or [say("next")]
        assert_valid_request(from_turnkeep([*each.messages, *new]))

    kept = set(numbers(always.messages))
    assert kept <= set(numbers(window.messages))
    before = view.get("before_sequence", 999)
    assert {n for n, message in enumerate(stored, 1) if message.role == "system" and n < before} <= kept
    chosen = [n for n in numbers(window.messages) if n not in kept]
    assert len(chosen) <= limits["max_messages"]
    if chosen:
        assert window.estimated_tokens <= limits.get("max_tokens", 0)
        assert sum(message.ByteSize() for message in window.messages) <= limits.get("max_bytes", 10**9)

    # However little of the session the server read, the window is one end of the unlimited one.
    candidates = [n for n in numbers(whole.messages) if n not in kept]
    start = 0 if view.get("keep_oldest") else len(candidates) - len(chosen)
    assert chosen == candidates[start : start + len(chosen)]
    assert window.truncated == (len(chosen) < len(candidates))


@settings(max_examples=150)
@given(stored=HISTORIES, covered=st.integers(0, 4), view=VIEWS, limits=LIMITS)
def test_whole_turns_open_on_the_user_and_alternate(history, stored, covered, view, limits):
    name = {"session_id": uuid.uuid4().hex}
    etag = history.append_messages(**name, messages=stored).etag
    if covered:
        summary = {"message": say("gist", "assistant"), "through_sequence": covered}
        history.save_summary(**name, summary=summary, source_etag=etag)
    window, always = (
        history.get_window(**name, **view, **fields, whole_turns=True)
        for fields in (limits, {"max_messages": 0})
    )

    new = [results(call_id) for call_id in owed(window.messages)] or [say("next")]
    assert_valid_request(from_turnkeep([*window.messages, *new]))
    instructions = sum(message.role == "system" for message in window.messages)
    assert all(message.role == "system" for message in window.messages[:instructions])
    talk = window.messages[instructions:]
    asked = any(message.role == "user" for message in stored[: view.get("before_sequence", 999) - 1])
    if talk and (asked or not owed(talk)):
        assert talk[0].role == "user"
    if window.summary_through_sequence:
        assert (talk[0].sequence, talk[0].parts[0].text) == (0, "gist")
    for earlier, later in pairwise(talk):
        if earlier.role == later.role != "tool":
            one_answer = earlier.parts[-1].HasField("reasoning") or later.parts[0].HasField("reasoning")
            assert one_answer or later.parts[0].HasField("tool_call")

    if window.messages != always.messages:
        assert len(window.messages) - len(always.messages) <= limits["max_messages"]
        assert window.estimated_tokens <= limits.get("max_tokens", 0)
        assert sum(message.ByteSize() for message in window.messages) <= limits.get("max_bytes", 10**9)


def test_a_window_of_many_pages_is_the_one_that_a_single_read_gives(history):
    choose = random.Random(1)
    kinds = [say("q"), say("a", "assistant"), say("rules", "system"), thinking()]
    kinds += [make(*ids) for make in (calls, results) for ids in ("a", "b", "ab")]
    stored = [*choose.choices(kinds, k=2300), say("q"), calls("z")]
    etag = history.import_session(session={"session_id": "s"}, messages=stored).etag
    history.save_summary(
        session_id="s", summary={"message": say("gist"), "through_sequence": 99}, source_etag=etag
    )
    for view in (
        {"ignore_summary": True},
        {"whole_turns": True, "pending_call_ids": ["z", "y"]},
        {"role": "assistant", "before_sequence": 2100, "keep_oldest": True},
    ):
        paged, single = (history.get_window(session_id="s", **view, max_messages=n) for n in (None, 9999))
        assert len(paged.messages) > 500
        assert paged == single
