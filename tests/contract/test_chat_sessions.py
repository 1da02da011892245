"""Creating, labelling and forking sessions, their token totals, catching up, and a user's own state."""

from datetime import timedelta

from tests.support.messages import fails, numbers, pages, say, transcript
from turnkeep.v1 import history_pb2 as pb


def session(history, session_id="s", **fields):
    return history.get_session(session_id=session_id, fields_version=2, **fields).session


def listed(history, **fields):
    return [each.session_id for page in pages(history.list_sessions, **fields) for each in page.sessions]


def answer(read, written, source="PROVIDER"):
    usage = {"input_tokens": read, "output_tokens": written}
    return say("a", "assistant", generation={"usage": usage, "source": f"GENERATION_SOURCE_{source}"})


def totals(history, session_id="s"):
    usage = session(history, session_id).usage
    return [(each.input_tokens, each.output_tokens) for each in (usage.provider, usage.cache)]


def test_an_empty_titled_session_can_be_created_once(history):
    fields = {"session_id": "s", "title": "New chat", "labels": {"pinned": ""}, "state": {"k": "1"}}
    created = history.create_session(**fields, ttl=timedelta(days=1), request_id="r")
    retry = history.create_session(**fields, ttl=timedelta(days=1), request_id="r")
    assert (retry.etag, retry.replayed, created.replayed) == (created.etag, True, False)
    with fails("SESSION_EXISTS"):
        history.create_session(**fields)
    found = session(history)
    assert (found.title, found.labels, found.state) == ("New chat", {"pinned": ""}, {"k": "1"})
    assert (found.message_count, found.ttl.seconds, listed(history)) == (0, 86_400, ["s"])
    assert (
        history.append_messages(session_id="s", messages=[say("hi")], etag=created.etag).first_sequence == 1
    )


def test_listings_return_labels_and_filter_by_them(history):
    labels = {"a": {"project": "x"}, "b": {"project": "y"}, "c": {"project": "x", "archived": ""}, "d": {}}
    etags = {name: history.create_session(session_id=name, labels=own).etag for name, own in labels.items()}
    assert listed(history, labels={"project": "x"}, page_size=1) == ["c", "a"]
    assert listed(history, labels={"archived": ""}) == ["c"]
    assert listed(history, without_labels=["archived"], page_size=2) == ["d", "b", "a"]
    changed = history.update_session(session_id="c", set_labels={"project": "y"}, remove_labels=["archived"])
    assert changed.etag == etags["c"]
    assert listed(history, labels={"project": "y"}, without_labels=["archived"]) == ["c", "b"]
    assert history.list_sessions(fields_version=2).sessions[1].labels == {"project": "y"}
    assert not history.list_sessions().sessions[1].labels
    with fails("LIMIT_EXCEEDED", "64 items"):
        history.update_session(session_id="a", set_labels={str(n): "" for n in range(64)})


def test_a_fork_records_its_origin_and_an_import_restores_that(history, tenant):
    history.create_session(session_id="s", labels={"project": "x"})
    history.append_messages(session_id="s", messages=[say("q"), answer(5, 1), say("q"), answer(9, 2)])
    history.fork_session(session_id="s", new_session_id="copy", through_sequence=2)
    copy = session(history, "copy")
    assert copy.forked_from == pb.ForkOrigin(session_id="s", through_sequence=2)
    assert (copy.labels, totals(history, "copy")) == ({"project": "x"}, [(5, 1), (0, 0)])
    plain = history.get_session(session_id="copy").session
    assert not {"labels", "forked_from", "usage"} & {field.name for field, _ in plain.ListFields()}

    other = history.with_options(tenant=f"other-{tenant}")
    copy.etag = other.import_session(
        session=copy, messages=transcript(history, "copy", fields_version=2)
    ).etag
    assert session(other, "copy") == copy


def test_token_totals_follow_the_messages_and_count_the_cache_apart(history):
    turn = {"session_id": "s", "messages": [answer(10, 1), answer(20, 2, "CACHE")], "request_id": "r"}
    history.append_messages(**turn)
    history.append_messages(**turn)
    history.append_messages(session_id="s", messages=[say("q"), answer(40, 4), answer(80, 8, "UNSPECIFIED")])
    assert totals(history) == [(130, 13), (20, 2)]
    history.delete_messages(session_id="s", sequences=[2, 4])
    assert totals(history) == [(90, 9), (0, 0)]
    history.append_messages(session_id="s", messages=[answer(1, 1)], replace_from_sequence=3)
    assert totals(history) == [(11, 2), (0, 0)]


def test_a_second_tab_catches_up_after_a_number(history):
    history.append_messages(session_id="s", messages=[say("hi")] * 6)
    assert numbers(transcript(history, after_sequence=3, page_size=2)) == [4, 5, 6]
    assert numbers(transcript(history, after_sequence=3, page_size=2, newest_first=True)) == [6, 5, 4]
    assert transcript(history, after_sequence=2**63 - 1) == []


def test_an_append_that_follows_a_window_still_sees_retries_and_other_writes(history):
    turn = {"session_id": "s", "messages": [say("hi")], "request_id": "r"}
    history.append_messages(**turn)
    history.get_window(session_id="s")
    assert history.append_messages(**turn).replayed
    history.get_window(session_id="s")
    etag = history.update_session(session_id="s", set_state={"k": "1"}, title="kept").etag
    assert history.append_messages(session_id="s", messages=[say("more")], etag=etag).first_sequence == 2
    assert session(history).title == "kept"


def test_a_users_state_has_the_rules_of_a_sessions(history):
    empty = history.get_user_state(user_id="u")
    write = {
        "user_id": "u",
        "set_state": {"diet": '"vegan"', "k": "1"},
        "request_id": "r",
        "etag": empty.etag,
    }
    first = history.update_user_state(**write)
    second = history.update_user_state(user_id="u", remove_state=["k"], etag=first.etag)
    retry = history.update_user_state(**write)
    assert (empty.state, retry.etag, retry.replayed) == ({}, first.etag, True)
    with fails("ETAG_MISMATCH"):
        history.update_user_state(user_id="u", set_state={"k": "2"}, etag=first.etag)
    with fails("REQUEST_ID_REUSED"):
        history.update_user_state(user_id="u", set_state={"k": "2"}, request_id="r")
    found = history.get_user_state(user_id="u")
    assert (found.state, found.etag) == ({"diet": '"vegan"'}, second.etag)
    for call in (history.get_user_state, history.update_user_state, history.delete_user_state):
        with fails("INVALID_FIELD", "user_id"):
            call(user_id="")


def test_a_users_state_is_no_session_and_is_erased_with_them(history):
    for user in "uvw":
        history.update_user_state(user_id=user, set_state={"k": "1"})
    history.append_messages(user_id="u", session_id="s", messages=[say("hi")])
    assert listed(history, all_users=True, page_size=1) == listed(history, user_id="u") == ["s"]
    assert sorted(
        user for page in pages(history.list_user_states, page_size=2) for user in page.user_ids
    ) == [*"uvw"]
    assert history.delete_user(user_id="u").deleted_count == 1
    assert [history.delete_user_state(user_id=user).deleted for user in "uv"] == [False, True]
    assert history.list_user_states().user_ids == ["w"]
