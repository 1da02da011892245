from datetime import timedelta

from tests.support.messages import fails, pages, say
from tests.support.servers import wait_until


def found(history, query, user_id="u", **fields):
    listing = pages(history.search_messages, user_id=user_id, query=query, **fields)
    return [(match.session_id, match.sequence) for page in listing for match in page.matches]


def write(history, session_id, *texts, user_id="u", **fields):
    history.append_messages(user_id=user_id, session_id=session_id, messages=map(say, texts), **fields)


def test_matches_come_newest_first_across_sessions_and_pages(history):
    for session_id in "abacb":
        write(history, session_id, "about Oslo", "other", title=session_id.upper())
    history.fork_session(user_id="u", session_id="a", new_session_id="fork", through_sequence=1)
    expected = [("b", 3), ("c", 1), ("a", 3), ("b", 1), ("a", 1), ("fork", 1)]
    for size in (1, 2, 100):
        assert found(history, "oslo", page_size=size) == expected
    match = history.search_messages(user_id="u", query="oslo").matches[0]
    assert (match.session_title, match.role, match.snippet) == ("B", "user", "about Oslo")
    assert found(history, "oslo", role="assistant") == []


def test_only_that_users_living_messages_are_found(history, tenant):
    for user in ("v", ""):
        write(history, "s", "needle", user_id=user)
    write(history.with_options(tenant=f"other-{tenant}"), "s", "needle")
    write(history, "expired", "needle", ttl=timedelta(milliseconds=1))
    write(history, "deleted", "needle")
    write(history, "s", "needle", "needle", "needle")
    history.delete_session(user_id="u", session_id="deleted")
    history.delete_messages(user_id="u", session_id="s", sequences=[2])
    history.update_user_state(user_id="u", set_state={"needle": '"needle"'})
    wait_until(lambda: found(history, "needle") == [("s", 3), ("s", 1)])
    assert found(history, "needle", user_id="") == [("s", 1)]
    token = history.search_messages(user_id="u", query="needle", page_size=1).next_page_token
    with fails("INVALID_FIELD", "page_token"):
        history.search_messages(user_id="v", query="needle", page_token=token)


def test_the_first_page_covers_the_newest_thousand_and_later_ones_the_rest(history):
    old = [say("needle"), *[say("hay")] * 5200]
    history.import_session(session={"user_id": "u", "session_id": "long"}, messages=old)
    write(history, "short", "needle", *["hay"] * 998)
    write(history, "long", "hay")
    first, second = pages(history.search_messages, user_id="u", query="needle")
    assert [(m.session_id, m.sequence) for m in (*first.matches, *second.matches)] == [
        ("short", 1),
        ("long", 1),
    ]
    assert len(first.matches) == 1
