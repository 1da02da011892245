"""Wiping a SQLite file in place: nothing of the deleted stays, and nothing else changes."""

import random
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.runtime.notes import add, everything, open_notes
from tests.support.messages import asking, keep, say
from tests.support.servers import Server, wait_until
from turnkeep_server.runtime.sqlite import erasure


@pytest.fixture
def path(tmp_path):
    return tmp_path / "notes.db"


def stored_bytes(path):
    # In another process: closing a descriptor here would drop SQLite's locks.
    return subprocess.check_output(["cat", *path.parent.iterdir()])


def wipes(database):
    with database.reading() as db:
        return erasure.read_stains(db).wipes


def erase(database, name):
    database.delete("owners", "name = ?", name)
    database.scrub()


@pytest.mark.slow
@pytest.mark.parametrize(
    "page_bytes", [4096, *(pytest.param(n, marks=pytest.mark.slow) for n in (512, 65536))]
)
def test_no_copy_of_a_deleted_row_stays_or_comes_back_and_the_rest_is_intact(path, page_bytes):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA page_size = {page_bytes}; VACUUM")
    chance, kept, strays = random.Random(1), [], 0
    names = [f"<{number:03}>" for number in range(60)]
    with closing(open_notes(path)) as database, closing(open_notes(path)) as replica:
        for round_ in range(6):
            gone, living = names[: 8 * round_ + 8], names[8 * round_ :]
            for writer in (database, replica):
                owners = chance.choices(living, k=700)
                notes = [(n, f"{chance.random()}{n * chance.choice([1, 5, 30, 30, 1000])}") for n in owners]
                add(writer, *notes)
                kept += notes
            for name in gone:
                database.delete("owners", "name = ?", name)
            with closing(sqlite3.connect(path)) as db:
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            before = stored_bytes(path)
            strays += sum(name.encode() in before for name in gone)
            database.scrub()
            kept = [note for note in kept if note[0] not in gone]
            # Both still hold pages in memory from before the wipe.
            for writer in (database, replica):
                notes = [(name, "later") for name in living[8:]]
                add(writer, *notes)
                kept += notes
            after = stored_bytes(path)
            assert [name for name in gone if name.encode() in after] == []
            assert everything(replica) == sorted(kept)
        with database.reading() as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert strays, "secure_delete left nothing, so the wipe was not put to the test"


def test_what_another_program_deleted_without_zeroing_goes_too(path):
    with closing(open_notes(path)) as database:
        add(database, ("sam", "kept"), ("robin", "x"), *[("robin", "zanzibarite" * n) for n in (1, 9, 9000)])
        with closing(sqlite3.connect(path)) as db:
            db.executescript("PRAGMA secure_delete = OFF; DELETE FROM notes WHERE text LIKE 'z%'")
        erase(database, "robin")
        assert b"zanzibarite" not in stored_bytes(path)
        assert everything(database) == [("sam", "kept")]


def test_a_wipe_runs_only_if_something_was_deleted_even_before_a_restart(path):
    with closing(open_notes(path)) as database:
        add(database, ("robin", "hello"))
        with database.writing() as db:
            db.execute("INSERT INTO leases VALUES ('a')")
            db.execute("DELETE FROM leases")
        erase(database, "nobody")
        assert wipes(database) == 0
        database.delete("owners", "name = ?", "robin")
    with closing(open_notes(path)) as database:
        for _ in range(2):
            erase(database, "robin")
            assert wipes(database) == 1


def test_erasures_that_arrive_together_share_a_wipe(path):
    with closing(open_notes(path)) as database, ThreadPoolExecutor(12) as pool:
        add(database, *[(f"<{number}>", "hello") for number in range(12)])
        deleted = threading.Barrier(12)

        def erase_together(number):
            database.delete("owners", "name = ?", f"<{number}>")
            deleted.wait(30)
            database.scrub()
            return f"<{number}>".encode() in stored_bytes(path)

        assert not any(pool.map(erase_together, range(12)))
        assert wipes(database) == 1


def test_writers_here_and_in_a_replica_wait_out_a_wipe_that_is_longer_than_their_timeout(path, monkeypatch):
    zero, wiping = erasure.zero_unused_bytes, threading.Event()

    def as_on_a_large_file(*arguments):
        wiping.set()
        time.sleep(0.8)
        zero(*arguments)

    monkeypatch.setattr(erasure, "zero_unused_bytes", as_on_a_large_file)
    with (
        closing(open_notes(path, timeout=0.2)) as database,
        closing(open_notes(path, timeout=0.2)) as replica,
        ThreadPoolExecutor() as pool,
    ):
        add(database, ("robin", "hello"))
        erased = pool.submit(erase, database, "robin")
        assert wiping.wait(30)
        assert everything(database) == []
        list(pool.map(add, (database, replica), [("sam", "here"), ("sam", "there")]))
        erased.result()
        assert everything(database) == [("sam", "here"), ("sam", "there")]


def test_a_deferred_wipe_is_kept_across_a_restart(path):
    with closing(open_notes(path, erasure_delay=0.5)) as database:
        add(database, ("robin", "zanzibarite"))
        erase(database, "robin")
        assert (everything(database), wipes(database)) == ([], 0)
    with closing(open_notes(path)) as database:
        wait_until(lambda: wipes(database))
        assert b"zanzibarite" not in stored_bytes(path)


@pytest.mark.slow
def test_both_services_take_the_erasure_delay():
    with Server("all", sqlite_erasure_delay=3600) as server:
        server.history().append_messages(user_id="robin", session_id="s", messages=[say("hello")])
        keep(server.cache(), asking("Hello?", user_id="robin"))
        assert server.history().delete_user(user_id="robin").deleted_count == 1
        assert server.cache().invalidate(user_id="robin").deleted_count == 1
        for name in ("history", "cache"):
            with closing(sqlite3.connect(server.folder / f".turnkeep/{name}.db")) as db:
                stains = erasure.read_stains(db)
            assert stains.wipes == 0
            assert 3000 < stains.due_us / 1e6 - time.time() <= 3600


@pytest.mark.slow
def test_erasure_succeeds_while_another_process_writes_without_a_pause(path):
    store, done = f"sqlite:///{path}", threading.Event()
    with (
        Server("history", store=store) as first,
        Server("history", store=store) as second,
        ThreadPoolExecutor() as pool,
    ):
        eraser, writer = first.history(timeout=60), second.history(timeout=60)

        def write(name):
            count = 0
            while not done.is_set():
                count = writer.append_messages(session_id=name, messages=[say("x" * 900)]).last_sequence
            return count

        counts = {name: pool.submit(write, name) for name in "abc"}
        try:
            for _ in range(5):
                eraser.append_messages(user_id="robin", session_id="s", messages=[say("zanzibarite")])
                assert eraser.delete_user(user_id="robin").deleted_count == 1
                assert b"zanzibarite" not in stored_bytes(path)
        finally:
            done.set()
        for name, count in counts.items():
            assert count.result() == eraser.get_session(session_id=name).session.message_count
