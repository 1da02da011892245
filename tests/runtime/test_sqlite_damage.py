"""Damage to a SQLite file is DATA_LOSS, and a file that has gone takes no more writes."""

import os
import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from tests.runtime.notes import add, everything, open_notes
from tests.support.messages import fails, say, texts, transcript
from tests.support.rpcs import healths
from tests.support.servers import Server, wait_until
from turnkeep.v1.errors_pb2 import ERROR_REASON_STORE_DAMAGED, ErrorReason
from turnkeep_server.runtime.errors import CallError, StartupError

NOTES = [(f"owner {number % 7}", f"note {number} " * 12) for number in range(150)]


def bad_byte(data, chance):
    # Most of a file is text or zeros, so aim for where the structure is too.
    page = chance.randrange(len(data) // 4096) * 4096
    data[chance.choice([page + chance.randrange(4096), page + chance.randrange(12), 4095 - page // 512])] ^= (
        0xA5
    )


def bad_schema(data, chance):
    data[chance.randrange(data.index(b"CREATE TABLE"), 4096)] ^= chance.choice([0x01, 0x80])


def zeroed_page(data, chance):
    page = chance.randrange(len(data) // 4096) * 4096
    data[page : page + 4096] = bytes(4096)


def cut(data, chance):
    del data[chance.randrange(1, len(data)) :]


@pytest.mark.parametrize("damage", [bad_byte, bad_schema, zeroed_page, cut])
def test_damage_is_named_as_such_and_never_as_a_fault_in_turnkeep(tmp_path, damage):
    with closing(open_notes(tmp_path / "good.db")) as database:
        add(database, *NOTES)
    good, chance, outcomes = (tmp_path / "good.db").read_bytes(), random.Random(1), Counter()
    for _ in range(20):
        damage(data := bytearray(good), chance)
        shutil.rmtree(folder := tmp_path / "copy", ignore_errors=True)
        folder.mkdir()
        (folder / "bad.db").write_bytes(data)
        try:
            with closing(open_notes(folder / "bad.db")) as database:
                with database.reading() as db:
                    db.execute("SELECT * FROM notes, owners WHERE owner = id").fetchall()
                add(database, ("owner 1", "more"))
                database.delete("owners", "name = ?", "owner 2")
                database.scrub()
            outcomes["unnoticed"] += 1
        except CallError as error:
            outcomes[ErrorReason.Name(error.reason)] += 1
        except StartupError as error:
            outcomes["ERROR_REASON_STORE_DAMAGED" if "is damaged" in str(error) else str(error)] += 1
    assert outcomes.keys() - {"unnoticed"} == {"ERROR_REASON_STORE_DAMAGED"}


def replace(path):
    shutil.copy(path, copy := path.with_name("copy"))
    copy.replace(path)


@pytest.mark.parametrize(
    ("fate", "harm"),
    [
        ("removed", os.unlink),
        ("removed", lambda path: os.unlink(f"{path}-wal")),  # noqa: PTH108
        ("replaced", replace),
        ("cut short|is damaged", lambda path: os.truncate(path, 8192)),
    ],
)
def test_a_file_that_is_lost_while_open_takes_no_more_writes(tmp_path, fate, harm):
    path = tmp_path / "notes.db"
    with closing(open_notes(path)) as database:
        add(database, *NOTES)
    with closing(open_notes(path)) as database:
        everything(database)
        harm(path)
        for attempt in (lambda: add(database, ("sam", "lost")), database.ping):
            with pytest.raises(CallError, match=fate) as caught:
                attempt()
            assert caught.value.reason == ERROR_REASON_STORE_DAMAGED


def test_a_vacuum_by_the_operator_is_no_damage(tmp_path):
    path = tmp_path / "notes.db"
    with closing(open_notes(path)) as database:
        add(database, *NOTES)
    with closing(open_notes(path)) as database, closing(sqlite3.connect(path)) as operator:
        database.delete("owners", "1")
        size = path.stat().st_size
        operator.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
        assert path.stat().st_size < size
        add(database, ("sam", "more"))
        assert everything(database) == [("sam", "more")]


def test_a_file_cut_to_nothing_is_not_taken_for_a_new_store(tmp_path):
    path = tmp_path / "notes.db"
    open_notes(path).close()
    path.write_bytes(b"")
    with pytest.raises(StartupError, match="cut to nothing"):
        open_notes(path)
    path.unlink()
    open_notes(path).close()


@pytest.mark.slow
def test_a_server_whose_folder_was_removed_says_so_and_can_still_be_read():
    with Server("history") as server:
        history = server.history()
        history.append_messages(session_id="s", messages=[say("hello")])
        shutil.rmtree(server.folder / ".turnkeep")
        with fails("STORE_DAMAGED", "was removed"):
            history.append_messages(session_id="s", messages=[say("lost")])
        wait_until(lambda: healths(server) == ["NOT_SERVING"])
        assert texts(transcript(history)) == ["hello"]
