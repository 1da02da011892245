import time
from datetime import timedelta

from tests.support.messages import fails, numbers, pages, say, texts, transcript
from tests.support.servers import wait_until


def names(history, **fields):
    listing = pages(history.list_sessions, **fields)
    return [(session.user_id, session.session_id) for page in listing for session in page.sessions]


def test_an_unknown_session_has_an_empty_window_and_is_otherwise_not_found(history):
    window = history.get_window(session_id="s")
    assert (list(window.messages), window.state, window.omitted) == ([], {}, False)
    for call in (history.get_session, history.list_messages, history.update_session):
        with fails("SESSION_NOT_FOUND"):
            call(session_id="s")
    assert names(history) == []


def test_setting_a_key_replaces_its_value_and_removal_is_explicit(history):
    history.append_messages(session_id="s", set_state={"a": '{"x": 1}', "b": "2", "c": "3"})
    history.update_session(
        session_id="s", set_state={"a": '{"y": 2}', "b": "null"}, remove_state=["c", "unknown"]
    )
    assert history.get_session(session_id="s").session.state == {"a": '{"y": 2}', "b": "null"}


def test_the_etag_follows_messages_and_state_but_not_the_title(history):
    first = history.append_messages(session_id="s", messages=[say("hi")]).etag
    assert history.update_session(session_id="s", title="Hello", etag=first).etag == first
    second = history.update_session(session_id="s", set_state={"k": "1"}, etag=first).etag
    assert second != first
    with fails("ETAG_MISMATCH"):
        history.update_session(session_id="s", title="Stale", etag=first)
    with fails("ETAG_MISMATCH"):
        history.delete_session(session_id="s", etag=first)
    assert history.get_session(session_id="s").session.title == "Hello"
    assert history.delete_session(session_id="s", etag=second).deleted


def test_the_ttl_takes_the_whole_session(history):
    history.append_messages(session_id="kept", messages=[say("stays")])
    old = {"messages": [say("rules", "system")], "set_state": {"k": "1"}, "request_id": "r"}
    history.append_messages(session_id="s", ttl=timedelta(milliseconds=100), **old)
    wait_until(lambda: not history.get_window(session_id="s").messages)
    assert names(history) == [("", "kept")]
    history.append_messages(session_id="s", messages=[say("new")], request_id="r")
    window = history.get_window(session_id="s")
    assert (texts(window.messages), window.state) == (["new"], {})
    assert not history.get_session(session_id="s").session.HasField("expire_time")


def test_an_append_restarts_the_ttl_and_reads_do_not(history):
    def expiry():
        return history.get_session(session_id="s").session.expire_time.ToMicroseconds()

    history.append_messages(session_id="s", messages=[say("1")], ttl=timedelta(hours=1))
    first = expiry()
    history.get_window(session_id="s")
    history.update_session(session_id="s", title="t")
    assert expiry() == first
    history.append_messages(session_id="s", messages=[say("2")])
    assert expiry() > first


def test_removing_or_lengthening_the_ttl_spares_everything_in_the_session(history):
    changes = {"removed": timedelta(0), "longer": timedelta(hours=1)}
    for name, ttl in changes.items():
        contents = {"messages": [say("rules", "system"), say("hi")], "set_state": {"k": "1"}}
        history.append_messages(session_id=name, ttl=timedelta(seconds=1.5), **contents)
        history.update_session(session_id=name, ttl=ttl)
    time.sleep(1.6)
    for name in changes:
        window = history.get_window(session_id=name, max_messages=1)
        assert (texts(window.messages), window.state) == (["rules", "hi"], {"k": "1"})
    assert len(names(history)) == 2


def test_sessions_list_by_latest_message_for_one_user_or_all(history):
    for user, session in [("u", "a"), ("v", "b"), ("", "c"), ("u", "d"), ("u", "a")]:
        history.append_messages(user_id=user, session_id=session, messages=[say("hi")], set_state={"k": "1"})
    history.update_session(user_id="v", session_id="b", title="no new message")
    assert names(history, user_id="u", page_size=1) == [("u", "a"), ("u", "d")]
    assert names(history) == [("", "c")]
    assert names(history, all_users=True, page_size=3) == [("u", "a"), ("u", "d"), ("", "c"), ("v", "b")]
    listed = history.list_sessions(user_id="u").sessions[0]
    assert (listed.message_count, listed.state) == (2, {})


def test_sessions_with_one_timestamp_are_each_listed_once(history):
    for index in range(12):
        history.import_session(session={"session_id": str(index), "last_message_time": {"seconds": 5}})
    assert sorted(int(name) for _, name in names(history, page_size=5)) == list(range(12))


def test_a_page_token_serves_only_its_own_listing(history, tenant):
    for name in "ab":
        history.append_messages(session_id=name, messages=[say("1"), say("2")])
    sessions = history.list_sessions(page_size=1).next_page_token
    messages = history.list_messages(session_id="a", page_size=1).next_page_token
    for call, fields in [
        (history.with_options(tenant=f"other-{tenant}").list_sessions, {"page_token": sessions}),
        (history.list_sessions, {"page_token": sessions, "all_users": True}),
        (history.list_messages, {"page_token": messages, "session_id": "b"}),
        (history.list_messages, {"page_token": "nonsense", "session_id": "a"}),
    ]:
        with fails("INVALID_FIELD", "page_token"):
            call(**fields)


def test_messages_page_in_either_order_and_filter(history):
    sent = [
        say(str(n), "user" if n % 2 else "assistant", author_name=f"a{n % 3}", create_time={"seconds": n})
        for n in range(1, 11)
    ]
    history.append_messages(session_id="s", messages=[*sent, say("undated")])
    assert numbers(transcript(history, page_size=3)) == list(range(1, 12))
    assert numbers(transcript(history, page_size=4, newest_first=True)) == list(range(11, 0, -1))
    assert numbers(transcript(history, page_size=1, role="user", author_name="a0")) == [3, 9]
    assert numbers(transcript(history, start_time={"seconds": 4}, end_time={"seconds": 6})) == [4, 5]
    assert numbers(transcript(history, start_time={"seconds": 10})) == [10, 11]
    assert len(pages(history.list_messages, session_id="s", page_size=11)) == 1


def test_a_page_stops_at_three_mebibytes_unless_its_one_message_is_larger(history):
    history.append_messages(session_id="s", messages=[say("x" * n * 10**6) for n in (1, 1, 2, 5, 0)])
    listing = pages(history.list_messages, session_id="s")
    assert [numbers(page.messages) for page in listing] == [[1, 2], [3], [4], [5]]


def test_deleting_a_user_spares_other_users_and_tenants(history, tenant):
    other = history.with_options(tenant=f"other-{tenant}")
    for client, user, name in [
        (history, "u", "a"),
        (history, "u", "b"),
        (history, "U", "a"),
        (other, "u", "a"),
    ]:
        client.append_messages(user_id=user, session_id=name, messages=[say("hi")])
    history.append_messages(session_id="a", messages=[say("nobody's")])
    with fails("INVALID_FIELD", "user_id"):
        history.delete_user(user_id="")
    assert history.delete_user(user_id="u").deleted_count == 2
    assert names(history, all_users=True) == [("", "a"), ("U", "a")]
    assert names(other, all_users=True) == [("u", "a")]
