"""What `turnkeep sessions import` says about a file's encoding and its unreadable content."""

import json


def test_unreadable_content_is_imported_and_counted_aloud(turnkeep, tmp_path):
    chat = [{"role": "narrator", "content": [{"type": "poll"}, {"type": "poll"}]}]
    (tmp_path / "a.json").write_text(json.dumps(chat))
    assert turnkeep("sessions import a.json").stderr == (
        "turnkeep: a.json: Kept 3 items that a model may not read: "
        "content of type 'poll' (2), role 'narrator' (1).\n"
    )
    assert turnkeep("sessions import a.json --json")["unreadable"] == [
        {"path": "a.json", "counts": {"content of type 'poll'": 2, "role 'narrator'": 1}}
    ]


def test_a_file_in_another_encoding_imports_once_that_is_named(turnkeep, history, tmp_path):
    (tmp_path / "a.json").write_text('[{"role": "user", "content": "5 €"}]', encoding="utf-16")
    assert "--encoding" in turnkeep("sessions import a.json", status=1).stderr
    turnkeep("sessions import a.json --encoding utf-16")
    assert history.list_messages(session_id="a").messages[0].parts[0].text == "5 €"
