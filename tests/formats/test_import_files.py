import json
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.formats.strategies import stored_messages
from turnkeep import InvalidInputError
from turnkeep._transfer import backup, names, sources
from turnkeep._transfer.conversation import Conversation
from turnkeep.v1.history_pb2 import Session

SAMPLES = Path(__file__).parent / "samples"
BACKUP = (SAMPLES / "turnkeep_version_1.jsonl").read_text(encoding="utf-8")
CHAT = [{"role": "user", "content": "a\u2028é"}, {"role": "assistant", "content": "b\r\nc"}]


@pytest.fixture
def read(tmp_path):
    def read(text, name="chat.json"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        [source] = sources.find(path)
        return [(each.session, each.messages) for each in sources.read(source, None)]

    return read


def test_a_version_1_export_stays_readable_and_is_written_the_same_way(read):
    conversations = read(BACKUP)
    session, messages = conversations[0]
    assert (session.user_id, session.title, session.ttl.seconds) == ("robin", "Trip", 86400)
    assert (session.state["n"], session.summary.through_sequence) == ("9007199254740993", 1)
    assert [message.sequence for message in messages] == [1, 3]
    assert b"".join(backup.write(Conversation(*each) for each in conversations)).decode() == BACKUP


@settings(max_examples=40)
@given(stored_messages("openai", ["content", "empty"]))
def test_any_messages_come_back_from_an_export(messages):
    lines = list(backup.write([Conversation(Session(session_id="s"), messages)]))
    assert len(b"".join(lines).decode().splitlines()) == len(messages) + 3
    [conversation] = backup.read(enumerate(map(json.loads, lines), 1))
    assert conversation.messages == messages


def test_an_export_cut_at_any_byte_is_refused(read):
    whole = BACKUP.rstrip().encode()
    for length in range(len(whole)):
        with pytest.raises(InvalidInputError):
            read(whole[:length])


@pytest.mark.parametrize(
    ("name", "clean"),
    [
        ("backup.jsonl", BACKUP),
        ("chat.json", json.dumps(CHAT, indent=2, ensure_ascii=False)),
        ("chat.json", json.dumps({"messages": CHAT})),
        ("chats.jsonl", f"{json.dumps(CHAT, ensure_ascii=False)}\n{json.dumps({'messages': CHAT})}"),
        ("dotnet.json", (SAMPLES / "dotnet_history_camel_case.json").read_text(encoding="utf-8")),
    ],
    ids=["turnkeep", "array", "object", "lines", "dotnet"],
)
def test_a_byte_order_mark_crlf_and_blank_lines_change_nothing(read, name, clean):
    expected = read(clean, name)
    assert expected[0][1]
    assert read("\ufeff\r\n" + clean.replace("\n", "\r\n \r\n") + "\r\n\r\n", name) == expected


def test_an_indented_document_is_read_under_a_jsonl_name_too(read):
    [(_, messages)] = read(json.dumps(CHAT, indent=2), "chat.jsonl")
    assert messages == read(json.dumps(CHAT))[0][1]


def test_conversations_are_named_by_their_file_unless_they_name_themselves(read):
    named = {"session_id": 7, "user_id": "robin", "messages": CHAT, "tools": [1]}
    (first, _), (second, _) = read(f"{json.dumps(CHAT)}\n{json.dumps(named)}", "log.jsonl")
    assert first == Session(session_id="log-1")
    assert second == Session(session_id="7", user_id="robin", state={"tools": "[1]"})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (" \n", "The file is empty"),
        ("[]".encode("utf-16"), "not UTF-8"),
        ('[\n{"role": "user",}\n]', "line 2, column 17: Not valid JSON"),
        ('[]\n\n[{"role": "user", "content": 5}]', r"line 3: messages\[0\]\.content must be"),
        ('[{"role": "user", "content": "a", "content": "b"}]', "the key 'content' twice"),
        ('{"messages": [], "n": 1e999}', "not a finite number"),
        ('{"role": "user", "content": "a"}', "A conversation is an array of messages"),
        ('[{"messages": []}, {"messages": []}]', "an array of conversations"),
        ('[{"role": "User ", "content": "a"}]', r"messages\[0\] has the role 'User '. Write 'user'"),
        ("[" * 100_000, "nested too deeply"),
        (BACKUP.replace('"version": 1', '"version": 99'), "line 1: A newer Turnkeep wrote this file"),
        (BACKUP.replace('"role"', '"rôle"'), "line 2: Not a valid session"),
        (BACKUP.replace('"message_count": "2"', '"message_count": "3"'), "line 2: .* is 3, but 2 follow"),
        (BACKUP.replace('"sessions": 2', '"sessions": 3'), "line 6: .* count of sessions"),
        (BACKUP + BACKUP, "line 7: There is more after the `end` line"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(read, text, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        read(text)


@given(st.text(min_size=1, max_size=12))
@example("..")
@example("../a")
@example("nul.x")
@example("%41")
@example("-rf")
def test_a_file_name_is_harmless_and_gives_its_id_back(identifier):
    name = names.to_name(identifier)
    assert names.from_name(name) == identifier
    assert name.isascii()
    assert not set(name) & set('/\\:*?"<>| \0')
    assert not name.startswith((".", "-", "nul."))


def test_ids_that_differ_in_case_or_only_at_the_end_get_different_short_names():
    given_names = [names.to_name(each) for each in ("a", "A", "%41", "é" * 255 + "ab", "é" * 255 + "ac")]
    assert len({name.lower() for name in given_names}) == 5
    assert max(map(len, given_names)) == 200
