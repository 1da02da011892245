"""A large import is stored piece by piece, and still appears all at once or not at all."""

import queue
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import grpc
import pytest

from tests.support.messages import fails, say, texts, transcript
from tests.support.servers import wait_until
from turnkeep.v1 import history_pb2 as pb
from turnkeep.v1.history_pb2_grpc import HistoryServiceStub
from turnkeep_server.stores import Query, SessionKey, StoreOptions, open_store

NAME = {"user_id": "u", "session_id": "s"}
LONG = [say(str(number)) for number in range(1200)]


@pytest.fixture
def importing(history_server, tenant):
    """Starts an import, and gives a function that ends it once the server has stored a piece."""

    @contextmanager
    def started():
        pieces = queue.SimpleQueue()
        with grpc.insecure_channel(history_server.address) as channel:
            call = HistoryServiceStub(channel).ImportSession.future(
                iter(pieces.get, None), metadata=[("turnkeep-tenant", tenant)]
            )
            pieces.put(pb.ImportSessionRequest(session=NAME, messages=LONG[:1000]))
            pieces.put(pb.ImportSessionRequest(messages=LONG[1000:]))

            def finish():
                pieces.put(pb.ImportSessionRequest(last=True))
                pieces.put(None)
                return call.result()

            try:
                yield finish
            finally:
                call.cancel()
                pieces.put(None)

    return started


@pytest.fixture
def stored(history_server, tenant):
    """Looks past the service, where a second process can open the store."""
    flags = history_server.flags
    url = flags.get("store", f"sqlite:///{history_server.folder}/.turnkeep/history.db")
    with closing(open_store(url, StoreOptions(redis_prefix=flags.get("redis_prefix", "")))) as store:
        yield lambda: store.read(SessionKey(tenant, "u", "s"), Query())


shared_stores = pytest.mark.parametrize(
    "history_server", ["sqlite", "redis-7", "postgres"], indirect=True, scope="session"
)


@shared_stores
def test_pieces_are_stored_as_they_come_and_shown_only_at_the_end(history, importing, stored):
    with importing() as finish:
        wait_until(stored)
        with fails("SESSION_NOT_FOUND"):
            history.get_session(**NAME)
        assert not history.list_sessions(all_users=True).sessions
        assert not history.list_user_states().user_ids
        assert not history.search_messages(user_id="u", query="1").matches
        assert finish().message_count == 1200
    assert texts(transcript(history, user_id="u", page_size=1000)) == texts(LONG)
    assert not history.get_session(**NAME).session.HasField("expire_time")


@shared_stores
def test_pieces_go_with_their_caller_with_erasure_and_with_another_write(history, importing, stored):
    with importing():
        wait_until(stored)
    wait_until(lambda: not stored())

    with importing() as finish:
        wait_until(stored)
        assert history.delete_user(user_id="u").deleted_count == 0
        assert not stored()
        with pytest.raises(grpc.RpcError, match="nothing was imported"):
            finish()
    assert not stored()

    with importing() as finish:
        wait_until(stored)
        assert history.append_messages(**NAME, messages=[say("mine")]).first_sequence == 1
        with pytest.raises(grpc.RpcError, match="nothing was imported"):
            finish()
    assert texts(transcript(history, user_id="u")) == ["mine"]


@pytest.mark.parametrize("history_server", ["sqlite"], indirect=True, scope="session")
def test_the_pieces_of_a_stalled_import_are_set_to_expire_and_give_way_to_a_retry(history, importing, stored):
    with importing():
        head = pb.Session.FromString(wait_until(stored).head)
        assert 0 < head.expire_time.seconds - time.time() <= 300
        assert history.import_session(session=NAME, messages=LONG).outcome == pb.IMPORT_OUTCOME_IMPORTED
    assert len(history.get_window(**NAME).messages) == 1200


def test_of_equal_large_imports_at_once_one_lands_and_a_large_fork_is_whole(history):
    session = NAME | {"state": {str(number): "1" for number in range(1100)}}
    with ThreadPoolExecutor(2) as pool:
        replies = pool.map(lambda _: history.import_session(session=session, messages=LONG), range(2))
    assert sorted(each.outcome for each in replies) == [
        pb.IMPORT_OUTCOME_IMPORTED,
        pb.IMPORT_OUTCOME_IDENTICAL,
    ]
    assert history.fork_session(**NAME, new_session_id="copy").message_count == 1200
    window = history.get_window(user_id="u", session_id="copy")
    assert (texts(window.messages), window.state) == (texts(LONG), session["state"])
