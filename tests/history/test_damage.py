"""Damage is DATA_LOSS, a damaged session can be deleted, and an export goes on past it."""

import errno
import json
import os
import random
import sqlite3
from contextlib import closing

import grpc
import pytest

from tests.support.messages import fails, say, texts, transcript
from tests.support.servers import Server, run_cli
from turnkeep import ServiceError
from turnkeep_server.history.stores.files.folder import sync_folder
from turnkeep_server.stores import SessionKey

NAME = {"user_id": "robin", "session_id": "bad"}
TURN = NAME | {"messages": [say("rules", "system"), say("hi")], "set_state": {"k": "1"}, "request_id": "r"}
SUMMARY = {"message": say("gist"), "through_sequence": 1}
JUNK = b"\xff\xff\xff"
# Where each part of a session is: its table and column, and its Redis key's ending and field.
PARTS = {
    "head": ("sessions", "head", "", "head"),
    "message": ("messages", "data", "", "2"),
    "state": ("state", "value", ":state", "k"),
    "summary": ("summaries", "data", "", "summary"),
}


def fill(history):
    for session_id in ("before", "bad", "after"):
        name = NAME | {"session_id": session_id}
        history.save_summary(**name, summary=SUMMARY, source_etag=history.append_messages(**TURN | name).etag)


def spoil(request, flags, tenant, part, value=JUNK):
    table, column, ending, field = PARTS[part]
    url, digest = flags["store"], SessionKey(tenant, **NAME).digest
    session = f"(SELECT id FROM sessions WHERE key_digest = '{digest}')"
    update = f"UPDATE {table} SET {column} = %s WHERE {'id' if part == 'head' else 'session'} = {session}"
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db, db:
            assert db.execute(update % "?", (value,)).rowcount
    elif url.startswith("postgresql"):
        with request.getfixturevalue("postgres_server").admin() as db:
            db.execute(f"SET search_path = {url.rpartition('=')[2]}")
            assert db.execute(update, (value,)).rowcount
    elif url.startswith("redis"):
        redis = request.getfixturevalue("redis_server")
        redis.client.hset(*redis.keys(f"*:{digest}{ending}"), field, value)
    else:
        [path] = request.getfixturevalue("tmp_path").rglob(f"*{digest}.json")
        path.write_bytes(path.read_bytes().replace(b"gist", value))


def assert_deletable(history):
    assert history.delete_session(**NAME).deleted
    assert [each.session_id for each in history.list_sessions(user_id="robin").sessions] == [
        "after",
        "before",
    ]
    assert not history.append_messages(**TURN).replayed
    assert texts(transcript(history, **NAME)) == ["rules", "hi"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sqlite", "files", "redis", "postgres"])
def test_any_damaged_part_is_data_loss_and_spares_the_other_sessions(request, kind, new_store, tenant):
    flags = new_store(kind)
    with Server("history", **flags) as server:
        for part in PARTS:
            history = server.history(tenant=tenant + part)
            fill(history)
            spoil(request, flags, tenant + part, part)
            for limit in (None, 5):
                with fails("STORE_DAMAGED") as failure:
                    history.get_window(**NAME, max_messages=limit)
                assert failure.value.code is grpc.StatusCode.DATA_LOSS
            if part == ("head" if kind in ("files", "redis") else "message"):
                done = run_cli(
                    "sessions",
                    "export",
                    "--all-users",
                    "--history",
                    server.address,
                    "--tenant",
                    tenant + part,
                )
                lines = list(map(json.loads, done.stdout.splitlines()))
                assert [each["session"]["session_id"] for each in lines if "session" in each] == [
                    "after",
                    "before",
                ]
                assert (done.returncode, lines[-1]) == (1, {"end": {"sessions": 2}})
                assert {"files": ".json is damaged", "redis": "record is damaged"}.get(
                    kind, "'bad'"
                ) in done.stderr
            assert_deletable(history)


def test_no_single_bad_byte_in_a_record_is_an_internal_error(request, new_store, tenant):
    flags, choose, reasons = new_store("sqlite"), random.Random(1), set()
    with Server("history", **flags) as server:
        history = server.history(tenant=tenant)
        fill(history)
        head = history.list_sessions(user_id="robin").sessions[1]
        records = {
            "head": head,
            "message": transcript(history, **NAME)[1],
            "summary": history.get_session(**NAME).session.summary,
        }
        for part, record in records.items():
            good = record.SerializeToString()
            for place in range(len(good)):
                spoil(request, flags, tenant, part, good[:place] + choose.randbytes(1) + good[place + 1 :])
                for call, fields in [
                    (history.get_window, NAME),
                    (history.list_messages, NAME | {"page_size": 1}),
                    (history.list_sessions, {"user_id": "robin", "page_size": 2}),
                    (history.search_messages, {"user_id": "robin", "query": "hi"}),
                ]:
                    try:
                        call(**fields)
                    except ServiceError as error:
                        reasons.add(error.code)
            spoil(request, flags, tenant, part, good)
    assert reasons == {grpc.StatusCode.DATA_LOSS}


def test_a_session_with_a_zeroed_page_can_be_deleted(new_store, tmp_path):
    with Server("history", **new_store("sqlite")) as server:
        history = server.history()
        fill(history)
        history.append_messages(
            **NAME, messages=[say("padding " * 50)] * 40 + [say("doomed " * 50)] + [say("padding " * 50)] * 40
        )
        assert server.stop() == 0
        data = bytearray((tmp_path / "history.db").read_bytes())
        page = data.index(b"doomed") // 4096 * 4096
        data[page : page + 4096] = bytes(4096)
        (tmp_path / "history.db").write_bytes(data)
        history = server.start().history()
        with fails("STORE_DAMAGED"):
            history.get_window(**NAME)
        assert_deletable(history)


@pytest.mark.parametrize("how", ["lose a field", "become a string"])
def test_a_mangled_redis_key_is_named_and_can_be_deleted(how, new_store, redis_server, tenant):
    with Server("history", **new_store("redis")) as server:
        history = server.history(tenant=tenant)
        fill(history)
        digest = SessionKey(tenant, **NAME).digest
        [key] = redis_server.keys(f"*:{digest}")
        redis_server.client.hdel(key, "position") if how == "lose a field" else redis_server.client.set(
            key, "x"
        )
        with fails("STORE_DAMAGED"):
            history.append_messages(**NAME, messages=[say("more")])
        with fails("STORE_DAMAGED", digest):
            history.list_sessions(user_id="robin")
        assert_deletable(history)


def test_the_file_store_needs_no_handle_of_its_folder(tmp_path, monkeypatch):
    def refuse(number):
        def open_(path, *_):
            raise OSError(number, os.strerror(number))

        monkeypatch.setattr(os, "open", open_)

    refuse(errno.EACCES)  # As Windows does.
    sync_folder(tmp_path)
    refuse(errno.EIO)
    with pytest.raises(OSError, match="Input/output"):
        sync_folder(tmp_path)
