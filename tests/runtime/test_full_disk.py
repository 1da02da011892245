"""SQLite stores on a disk that really fills."""

import itertools

import pytest

from tests.support.disks import small_disk
from tests.support.messages import asking, fails, keep, reused, say, texts, transcript
from tests.support.servers import Server, wait_until
from turnkeep import ServiceError
from turnkeep.v1.errors_pb2 import ERROR_REASON_STORE_FULL

MARKER = "zanzibarite"
MEGABYTE = 1 << 20


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path, 16) as mounted:
        yield mounted


def serving(service, disk, **flags):
    stores = {f"{name}_store": f"sqlite:///{disk.inside}/{name}.db" for name in ("history", "cache")}
    return Server(service, wrapper=disk.wrapper, **stores, **flags)


def until_full(write):
    """Returns how many writes were acknowledged."""
    for count in itertools.count():
        try:
            write(count)
        except ServiceError as error:
            refusal = error
            break
    assert refusal.reason == ERROR_REASON_STORE_FULL
    return count


def page(number, size=2000):
    return say(f"{number} {MARKER} ".ljust(size, "x"))


@pytest.mark.parametrize("neighbour", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_full_store_keeps_what_it_took_and_can_be_emptied_after_a_restart(disk, neighbour):
    with serving("history", disk) as server:
        history = server.history()

        def write(number):
            if neighbour and number == 30:
                disk.fill()
            history.append_messages(session_id=f"s{number}", messages=[page(number)] * 50)

        count = until_full(write)
        assert count >= (30 if neighbour else 60)
        server.kill()
        server.start()
        history = server.history()
        with fails("STORE_FULL"):
            history.append_messages(session_id="more", messages=[page(0)] * 200)
        for number in range(count):
            assert history.get_session(session_id=f"s{number}").session.message_count == 50
            assert history.delete_session(session_id=f"s{number}").deleted
        history.append_messages(session_id="more", messages=[page(0)] * 50)


@pytest.mark.slow
def test_a_clean_stop_leaves_room_to_start_on_a_disk_that_has_since_filled(disk):
    with serving("history", disk) as server:
        server.history().append_messages(session_id="s", messages=[page(0)] * 50)
        assert server.stop() == 0
        disk.fill()
        server.start()
        assert server.history().delete_session(session_id="s").deleted


@pytest.mark.slow
def test_a_store_that_the_release_nearly_filled_is_upgraded_and_emptied(disk, released_env):
    with serving("history", disk, env=released_env) as old:
        for number in range(30):
            old.history().append_messages(session_id=f"s{number}", messages=[page(number)] * 50)
        assert old.stop() == 0
    (spare := disk.outside / "spare").write_bytes(bytes(MEGABYTE))
    disk.fill()
    spare.unlink()
    with serving("history", disk) as server:
        assert all(server.history().delete_session(session_id=f"s{number}").deleted for number in range(30))


@pytest.mark.slow
def test_a_write_too_large_for_the_disk_takes_no_room_from_later_ones(disk):
    with serving("history", disk) as server:
        history = server.history()
        for count in (20, 10):  # Too large for the log; and for the log and the file together.
            with fails("STORE_FULL"):
                history.append_messages(session_id="s", messages=[page(0, MEGABYTE)] * count)
            assert disk.free() > 12 * MEGABYTE
        assert history.append_messages(session_id="s", messages=[page(0, MEGABYTE)] * 3).last_sequence == 3


@pytest.mark.parametrize(
    ("way", "size"),
    [
        ("delete_session", 2000),
        ("delete_user", 3 * MEGABYTE),  # Each message is larger than the reserve.
        pytest.param("delete_session", 3 * MEGABYTE, marks=pytest.mark.slow),
        pytest.param("delete_user", 2000, marks=pytest.mark.slow),
        pytest.param("expiry", 2000, marks=pytest.mark.slow),
        pytest.param("expiry", 3 * MEGABYTE, marks=pytest.mark.slow),
    ],
)
def test_one_session_that_fills_the_disk_can_go_and_gives_the_room_back(disk, size, way):
    name = {"user_id": "robin", "session_id": "s"}
    with serving("history", disk) as server:
        history = server.history()
        history.append_messages(user_id="sam", session_id="s", messages=[say("mine")])
        batch = [page(0, size)] * max(200_000 // size, 1)
        assert until_full(lambda _: history.append_messages(**name, messages=batch)) > 2
        disk.fill()
        if way == "expiry":
            history.update_session(**name, ttl={"nanos": 1_000_000})
        elif way == "delete_user":
            assert history.delete_user(user_id="robin").deleted_count == 1
            assert not disk.holds(MARKER)
        else:
            assert history.delete_session(**name).deleted
        wait_until(lambda: disk.free() > 6 * MEGABYTE)
        assert texts(transcript(history, "s", user_id="sam")) == ["mine"]


def test_a_user_is_erased_on_a_disk_with_no_room_for_a_copy(disk):
    with serving("history", disk) as server:
        history = server.history()

        def write(number):
            user, text = ("robin", MARKER) if number % 10 == 0 else ("sam", "quetzalite")
            history.append_messages(user_id=user, session_id=f"s{number}", messages=[say(text * 90)] * 100)

        count = until_full(write)
        assert history.delete_user(user_id="robin").deleted_count == len(range(0, count, 10))
        assert not disk.holds(MARKER)
        assert texts(transcript(history, "s1", user_id="sam")) == ["quetzalite" * 90] * 100


@pytest.mark.slow
def test_a_full_cache_goes_on_hitting_and_can_be_emptied(disk):
    with serving("cache", disk) as server:
        cache = server.cache()
        count = until_full(lambda number: keep(cache, asking(f"What is order {number}?"), "x" * 150_000))
        disk.fill()
        assert reused(cache, asking("What is order 0?"))
        assert cache.invalidate(whole_cache=True).deleted_count == count
        keep(cache, asking("What is order 0?"), "x" * 150_000)
