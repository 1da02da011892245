"""Whatever was accepted can be exported and imported again."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.sidecar.parts import watching_memory
from tests.support.messages import fails, say, transcript
from tests.support.redis_servers import RedisServer
from tests.support.rpcs import Rpcs
from tests.support.servers import Server, run_cli
from turnkeep.v1 import history_pb2 as pb
from turnkeep.v1.message_pb2 import Message

MIB = 1 << 20
NAME = {"user_id": "robin", "session_id": "s"}


def command(server, *words, status=0, tenant="default"):
    done = run_cli("sessions", *words, "--history", server.address, "--tenant", tenant, "--timeout=120")
    assert done.returncode == status, done.stderr
    return done


def contents(history):
    session = history.get_session(**NAME, fields_version=2).session
    session.ClearField("etag")
    messages = transcript(history, **NAME, fields_version=2, page_size=1000)
    return session, messages, history.get_user_state(user_id="robin").state


def photos(count):
    return [
        Message(role="user", parts=[{"media": {"data": random.Random(n).randbytes(3 * MIB)}}])
        for n in range(count)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["sqlite", "redis"])
def test_history_moves_to_postgres_by_export_and_import(source, new_store, tmp_path):
    with Server("history", **new_store(source)) as old, Server("history", **new_store("postgres")) as new:
        history = old.history()
        history.create_session(**NAME, title="nul \0", labels={"pinned": ""}, state={"k\0": "1"})
        answer = say("a", "assistant", generation={"usage": {"input_tokens": 3}})
        etag = history.append_messages(**NAME, messages=[say("q \0"), answer]).etag
        history.save_summary(
            **NAME, summary={"message": say("gist"), "through_sequence": 1}, source_etag=etag
        )
        for user in ("robin", "has no sessions"):
            history.update_user_state(user_id=user, set_state={"diet": '"vegan"'})
        assert (
            "the state of 2 users"
            in command(old, "export", "--all-users", "-o", tmp_path / "all.jsonl").stdout
        )
        counts = json.loads(command(new, "import", tmp_path / "all.jsonl", "--json").stdout)
        assert (counts["imported"], counts["user_states"]) == (1, 2)
        assert contents(new.history()) == contents(history)


def test_the_import_limit_is_a_setting_that_the_export_and_the_refusal_name(tmp_path):
    with Server("history", store="memory://", max_import_bytes="1KiB") as server:
        server.history().append_messages(**NAME, messages=[say("x" * 2000)])
        warned = command(server, "export", "--user=robin", "-o", tmp_path / "all.jsonl").stderr
        refused = command(server, "import", tmp_path / "all.jsonl", status=1, tenant="other").stderr
    assert all(
        "1,024" in each and "--max-import-bytes" in each and "'s'" in each for each in (warned, refused)
    )


def test_a_different_user_state_refuses_the_file_and_nothing_of_it_stays(server, tenant, tmp_path):
    source, target = server.history(tenant=tenant), server.history(tenant=f"{tenant}-copy")
    source.append_messages(**NAME, messages=[say("hi")])
    source.update_user_state(user_id="robin", set_state={"k": "1"})
    target.update_user_state(user_id="robin", set_state={"k": "2"})
    where = "--history", server.addresses["history"], "--tenant"
    export = run_cli("sessions", "export", "--user=robin", *where, tenant).stdout
    refused = run_cli("sessions", "import", "/dev/stdin", *where, f"{tenant}-copy", input=export)
    assert "the state of 'robin'" in refused.stderr
    assert not target.list_sessions(all_users=True).sessions
    assert target.get_user_state(user_id="robin").state == {"k": "2"}


def test_messages_that_each_held_the_most_parts_import_together(history):
    messages = [Message(role="user", parts=[{"text": ""}] * 60_000)] * 2
    assert history.import_session(session=NAME, messages=messages).message_count == 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sqlite", "files", "redis", "postgres"])
def test_state_a_summary_and_a_message_that_each_filled_a_request_are_restored(kind, new_store, tmp_path):
    append = pb.AppendMessagesRequest(**NAME, messages=[say("x" * (32 * MIB - 100))])
    append.messages[0].parts[0].text += "x" * (32 * MIB - append.ByteSize())
    assert append.ByteSize() == 32 * MIB
    with Server("history", store_timeout=60, **new_store(kind)) as server:
        history = server.history(timeout=120)
        history.append_messages(**NAME, messages=append.messages)
        for key in "ab":
            etag = history.update_session(**NAME, set_state={key: f'"{"x" * 17 * MIB}"'}).etag
            history.update_user_state(user_id="robin", set_state={key: f'"{"y" * 17 * MIB}"'})
        history.save_summary(
            **NAME, summary={"message": say("z" * 20 * MIB), "through_sequence": 1}, source_etag=etag
        )
        command(server, "export", "--user=robin", "-o", tmp_path / "all.jsonl")
        command(server, "import", tmp_path / "all.jsonl", tenant="copy")
        assert "Skipped 1 already there" in command(server, "import", tmp_path / "all.jsonl").stdout
        same = contents(server.history(tenant="copy", timeout=120)) == contents(history)
        assert same


@pytest.mark.slow
def test_90_photos_import_into_redis_in_little_memory_and_fail_no_neighbour():
    session = photos(90)
    with RedisServer() as redis, Server("history", store=redis.url, store_timeout=1) as server:
        history, neighbour, done = (
            server.history(timeout=120),
            server.history(tenant="other"),
            threading.Event(),
        )

        def keep_writing():
            while not done.wait(0.01):
                neighbour.append_messages(session_id="s", messages=[say("hi")])

        with ThreadPoolExecutor(1) as pool, watching_memory(server) as growth:
            writing = pool.submit(keep_writing)
            try:
                history.import_session(session=NAME, messages=session)
            finally:
                done.set()
        writing.result()
        assert max(growth) < 100
        assert redis.client.info("memory")["used_memory_peak"] < 1.4 * 270 * MIB
        same = [each.parts for each in transcript(history, **NAME)] == [each.parts for each in session]
        assert same


def test_a_later_piece_may_not_name_a_session_again(server, tenant):
    with Rpcs(server) as rpcs:
        for later in ({"session": NAME}, {"session": {}}, {"fragment": b"x", "messages": [say("hi")]}):
            failure = rpcs["ImportSession"]({"session": NAME}, later, {"last": True}, tenant=tenant)
            assert failure.reason == "INVALID_FIELD"
    with fails("SESSION_NOT_FOUND"):
        server.history(tenant=tenant).get_session(**NAME)
