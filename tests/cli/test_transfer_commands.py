import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest

from tests.support.servers import ROOT, Server
from turnkeep import InvalidInputError
from turnkeep._transfer.output import write_file
from turnkeep._transfer.snapshots import session_names, snapshot
from turnkeep.formats import openai
from turnkeep.v1.message_pb2 import Message, Part

SAMPLES = ROOT / "tests/formats/samples"


def chat(*texts):
    return [{"role": "user", "content": text} for text in texts]


def say(history, session_id, *texts, **fields):
    return history.append_messages(session_id=session_id, messages=openai.to_turnkeep(chat(*texts)), **fields)


def everything(history):
    """Each session as the service reports it, but for the etag."""
    found = {}
    for listed in history.list_sessions(all_users=True).sessions:
        name = {"user_id": listed.user_id, "session_id": listed.session_id}
        session = history.get_session(**name).session
        session.ClearField("etag")
        found[listed.user_id, listed.session_id] = session, list(history.list_messages(**name).messages)
    return found


def test_a_backup_restores_everything_in_another_store_and_only_once(turnkeep, history, tmp_path):
    fields = {"title": "Trip", "ttl": timedelta(days=1), "set_state": {"n": "[1.0,  9007199254740993]"}}
    say(history, "a", "one", "two", "three", "four", user_id="ann", **fields)
    etag = history.delete_messages(user_id="ann", session_id="a", sequences=[2, 4]).etag
    summary = {"message": Message(role="system", parts=[Part(text="So far")]), "through_sequence": 1}
    history.save_summary(user_id="ann", session_id="a", summary=summary, source_etag=etag)
    history.append_messages(session_id="only state", set_state={"k": "null"})

    backup = turnkeep("sessions export --all-users").stdout
    with Server("history", store=f"file://{tmp_path}/store") as other:
        command = f"sessions import /dev/stdin --history {other.address} --tenant t --json"
        first, second = turnkeep(command, input=backup), turnkeep(command, input=backup)
        assert everything(other.history(tenant="t")) == everything(history)
    assert first == {"imported": 2, "identical": 0, "expired": 0, "messages": 2, "refused": []}
    assert second == first | {"imported": 0, "identical": 2, "messages": 0}


def test_a_folder_of_all_formats_imports_but_for_its_bad_file(turnkeep, history, tmp_path):
    folder = shutil.copytree(SAMPLES, tmp_path / "in")
    (folder / "2026").mkdir()
    (folder / "2026/log.jsonl").write_text(f"{json.dumps({'messages': chat('a')})}\n{json.dumps(chat('b'))}")
    (folder / "bad.jsonl").write_text(f'{json.dumps(chat("fine"))}\n[{{"content": "no role"}}]')
    (folder / "notes.txt").write_text("Not a conversation")
    done = turnkeep("sessions import in --user robin", status=1)
    assert "in/bad.jsonl: line 2: No message has a `role`. The accepted formats are" in done.stderr
    assert done.stdout == "Imported 5 sessions (14 messages). Skipped 1 expired. Refused 1 file.\n"
    ids = ["2026/log-1", "2026/log-2", "dotnet_history_camel_case", "dotnet_history_default", "empty"]
    assert sorted(everything(history)) == [("robin", each) for each in ids]

    turnkeep("sessions export dotnet_history_default --user robin --format dotnet -o out.json")
    original = json.loads((SAMPLES / "dotnet_history_default.json").read_bytes())
    assert json.loads((tmp_path / "out.json").read_bytes()) == original


@pytest.mark.parametrize(
    ("third", "cause"),
    [({"session_id": "taken"}, "ALREADY_EXISTS"), ({"messages": [{"role": "x" * 513}]}, "512 bytes")],
)
def test_a_file_imports_nothing_if_the_server_refuses_its_third_conversation(
    turnkeep, history, tmp_path, third, cause
):
    say(history, "taken", "mine")
    say(history, "log-1", "one")
    before = everything(history)
    lines = [{"messages": chat("one")}, {"messages": chat("two")}, {"messages": chat("three")} | third]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    [refused] = turnkeep("sessions import log.jsonl --json", status=1)["refused"]
    assert refused["error"].startswith("line 3: ")
    assert cause in refused["error"]
    assert everything(history) == before


def test_ids_stay_text_in_file_names_and_come_back(turnkeep, history, server, tenant, tmp_path):
    names = [("", "../a"), ("", "A"), ("", "a"), ("../..", "/etc/x"), ("Ann", "user=b/c"), ("", "é" * 256)]
    for user, session_id in names:
        say(history, session_id, session_id, user_id=user)
    files = turnkeep("sessions export --all-users --format openai -o deep/out --json")["files"]
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len({str(path).lower() for path in written}) == len(names)
    assert all(path.is_relative_to(tmp_path / "deep/out") for path in written)
    for file in files:
        assert json.loads((tmp_path / file["path"]).read_bytes()) == chat(file["session_id"])
    turnkeep(f"sessions import deep/out --tenant {tenant}-copy")
    assert set(everything(server.history(tenant=f"{tenant}-copy"))) > set(names[:-1])


def test_an_export_neither_overwrites_unasked_nor_leaves_half_a_file(turnkeep, history, tmp_path):
    say(history, "a", "hi")
    target = tmp_path / "backup.jsonl"
    target.write_text("precious")
    assert "Give --force" in turnkeep("sessions export a -o backup.jsonl", status=1).stderr
    assert "no session 'z'" in turnkeep("sessions export a z -o backup.jsonl --force", status=1).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]
    write_file(target, [b"new"], overwrite=True)
    assert target.read_text() == "new"


def test_a_file_that_appears_during_an_export_is_spared(tmp_path):
    def chunks():
        (tmp_path / "out").write_text("theirs")
        yield b"ours"

    with pytest.raises(InvalidInputError, match="exists"):
        write_file(tmp_path / "out", chunks(), overwrite=False)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


@contextmanager
def writing(step):
    """Calls `step` with 0, 1, 2 and so on in another thread."""
    stop = threading.Event()

    def run():
        for number in range(100_000):
            step(number)
            if stop.is_set():
                return

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(run)
        try:
            yield
        finally:
            stop.set()
        writer.result()


def test_a_session_of_several_pages_is_read_as_of_one_moment_while_it_is_written(history):
    for _ in range(3):
        say(history, "s", *["old"] * 1000)
    say(history, "s", "-1", set_state={"last": "-1"})

    def write(number):
        # Each step adds one message; now and then it replaces the one before.
        replaced = 3001 + number if number % 40 == 20 else None
        say(history, "s", str(number), set_state={"last": str(number)}, replace_from_sequence=replaced)

    with writing(write):
        views = [snapshot(history, "", "s") for _ in range(12)]
    assert len({view.session.last_sequence for view in views}) > 1
    for session, messages, _ in views:
        assert (len(messages), messages[-1].parts[0].text) == (session.message_count, session.state["last"])


def test_no_session_is_missed_while_old_ones_get_messages():
    with Server("history", store="memory://") as server:
        history = server.history()
        for number in range(1100):
            say(history, str(number), "hi")
        with writing(lambda number: say(history, str(number % 1100), "again")):
            assert [len(session_names(history, None)) for _ in range(5)] == [1100] * 5
