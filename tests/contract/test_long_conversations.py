from datetime import timedelta

import grpc
import pytest

from tests.support.messages import fails, numbers, say, texts, transcript
from turnkeep.v1 import history_pb2 as pb
from turnkeep.v1.history_pb2_grpc import HistoryServiceStub


@pytest.fixture
def etag(history):
    """Of session `s`, which holds a system message and the messages 2 to 6."""
    messages = [say("rules", "system"), *(say(str(n)) for n in range(2, 7))]
    return history.append_messages(session_id="s", messages=messages, set_state={"k": "1"}, title="t").etag


def summarise(history, etag, through=4):
    summary = {"message": say("gist", "system"), "through_sequence": through}
    return history.save_summary(session_id="s", summary=summary, source_etag=etag)


def window(history, session_id="s", **fields):
    return texts(history.get_window(session_id=session_id, **fields).messages)


def test_a_summary_stands_in_for_a_prefix_and_the_transcript_stays_whole(history, etag):
    assert summarise(history, etag).etag == etag
    assert window(history) == ["rules", "gist", "5", "6"]
    assert window(history, max_messages=0) == ["rules", "gist"]
    assert window(history, max_messages=1, keep_oldest=True) == ["rules", "gist", "5"]
    assert window(history, before_sequence=5) == ["rules", "gist"]
    assert window(history, before_sequence=4) == ["rules", "2", "3"]
    assert window(history, ignore_summary=True) == texts(transcript(history)) == ["rules", *"23456"]


def test_an_append_during_summarising_survives(history, etag):
    history.append_messages(session_id="s", messages=[say("7")])
    summarise(history, etag, through=6)
    assert window(history) == ["rules", "gist", "7"]


@pytest.mark.parametrize("how", ["delete", "replace", "recreate"])
def test_a_delete_during_summarising_is_not_undone(history, etag, how):
    if how == "delete":
        history.delete_messages(session_id="s", sequences=[2])
    elif how == "replace":
        history.append_messages(session_id="s", messages=[say("new")], replace_from_sequence=3)
    else:
        history.delete_session(session_id="s")
        history.append_messages(session_id="s", messages=[say("new")] * 6)
    with fails("SUMMARY_STALE"):
        summarise(history, etag)
    assert "gist" not in window(history)


def test_a_summary_cannot_cover_messages_yet_to_come(history, etag):
    with fails("INVALID_FIELD", "through_sequence"):
        summarise(history, etag, through=7)


def test_deleting_a_message_takes_a_summary_that_covered_it(history, etag):
    summarise(history, etag)
    first = history.delete_messages(session_id="s", sequences=[5, 5, 99, 2**62], request_id="r")
    retry = history.delete_messages(session_id="s", sequences=[5, 5, 99, 2**62], request_id="r")
    assert (first.deleted_count, retry.deleted_count, retry.replayed) == (1, 1, True)
    assert window(history) == ["rules", "gist", "6"]
    history.delete_messages(session_id="s", sequences=[4, 1])
    assert window(history) == ["2", "3", "6"]


def test_a_fork_is_an_independent_copy_up_to_a_number(history, etag):
    summarise(history, etag)
    fork = {"session_id": "s", "new_session_id": "late", "through_sequence": 5, "request_id": "r"}
    assert history.fork_session(**fork).message_count == 5
    history.fork_session(session_id="s", new_session_id="early", through_sequence=3, etag=etag)
    with fails("SESSION_EXISTS"):
        history.fork_session(session_id="s", new_session_id="late")
    with fails("SESSION_NOT_FOUND"):
        history.fork_session(user_id="another", session_id="s", new_session_id="theirs")
    with fails("ETAG_MISMATCH"):
        history.fork_session(session_id="s", new_session_id="stale", etag="old")
    history.delete_session(session_id="s")
    assert history.fork_session(**fork).replayed
    assert history.append_messages(session_id="early", messages=[say("own")]).first_sequence == 4
    assert window(history, "early") == ["rules", "2", "3", "own"]
    assert window(history, "late") == ["rules", "gist", "5"]
    copy = history.get_session(session_id="late").session
    assert (copy.title, copy.state) == ("t", {"k": "1"})


def test_an_import_restores_a_session_exactly_and_only_once(history, etag, tenant):
    summarise(history, etag)
    history.delete_messages(session_id="s", sequences=[6])
    history.update_session(session_id="s", ttl=timedelta(days=1))
    session, messages = history.get_session(session_id="s").session, transcript(history)
    target = history.with_options(tenant=f"restored-{tenant}")
    assert target.import_session(session=session, messages=messages).outcome == pb.IMPORT_OUTCOME_IMPORTED
    assert target.import_session(session=session, messages=messages).outcome == pb.IMPORT_OUTCOME_IDENTICAL
    with fails("SESSION_EXISTS"):
        target.import_session(session=session, messages=messages[:-1])
    restored = target.get_session(session_id="s").session
    restored.etag = session.etag
    assert (restored, transcript(target)) == (session, messages)
    assert target.append_messages(session_id="s", messages=[say("next")]).first_sequence == 7


def test_a_long_import_keeps_its_order_and_can_be_cut_short(history):
    history.import_session(session={"session_id": "s"}, messages=(say(str(n)) for n in range(9000)))
    assert window(history, max_messages=2) == ["8998", "8999"]
    history.append_messages(session_id="s", replace_from_sequence=3)
    assert window(history) == ["0", "1"]


def test_the_highest_sequence_numbers_stay_exact(history):
    top = 2**53 - 1
    history.import_session(session={"session_id": "s"}, messages=[say("a", sequence=top - 2)])
    history.append_messages(session_id="s", messages=[say("b"), say("c")])
    history.delete_messages(session_id="s", sequences=[top - 1])
    assert numbers(transcript(history, page_size=1)) == [top - 2, top]
    with fails("LIMIT_EXCEEDED"):
        history.append_messages(session_id="s", messages=[say("d")])


def test_an_import_that_goes_bad_or_breaks_off_leaves_nothing(history, history_server, tenant):
    with fails("INVALID_FIELD", "sequence"):
        history.import_session(
            session={"session_id": "s"}, messages=[*[say("ok")] * 1500, say("", sequence=3)]
        )
    with grpc.insecure_channel(history_server.address) as channel:
        unfinished = iter([pb.ImportSessionRequest(session={"session_id": "s"}, messages=[say("ok")])])
        with pytest.raises(grpc.RpcError, match="nothing was imported"):
            HistoryServiceStub(channel).ImportSession(unfinished, metadata=[("turnkeep-tenant", tenant)])
    expired = {"session_id": "s", "ttl": {"seconds": 60}, "expire_time": {"seconds": 60}}
    assert history.import_session(session=expired).outcome == pb.IMPORT_OUTCOME_EXPIRED
    assert not history.list_sessions().sessions
