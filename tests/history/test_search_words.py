import json

import pytest

from tests.support.messages import fails, results, say

CASES = [
    ("CAFÉ", "un cafe noir", True),
    ("creme brulee", "Brûlée, cre\u0300me", True),
    ("strasse", "Die Straße", True),
    ("lodz istanbul tromso", "Łódź, İstanbul, Tromsø", True),
    ("οδοσ", "ΟΔΌΣ", True),
    ("北京", "我明天去北京开会", True),
    ("南京", "我明天去北京开会", False),
    ("ｶﾞｲﾄﾞ", "旅行ガイド", True),
    ("かき", "かぎ", False),
    ("كتب", "كَتَبَ", True),
    ("don't", "I don’t know", True),
    ("red green", "red and blue", False),
    ("a.c", "abc", False),
    ('100% "x" OR* (c++ \\d -y', 'so -y, \\d (c++ or* "x" 100%', True),
]


@pytest.mark.parametrize(("query", "text", "expected"), CASES)
def test_case_and_accents_do_not_count_and_the_query_is_plain_text(history, query, text, expected):
    history.append_messages(session_id="s", messages=[say(text)])
    assert bool(history.search_messages(query=query).matches) is expected


@pytest.mark.parametrize("filler", ["plain ", "ﬁﬂße\u0301 "])
def test_a_snippet_is_the_original_text_around_the_word(history, filler):
    history.append_messages(session_id="s", messages=[say(f"{filler * 3000}the\nNeedle here {filler * 99}")])
    [match] = history.search_messages(query="needle").matches
    assert "the Needle here" in match.snippet
    assert (match.snippet[0], match.snippet[-1], len(match.snippet) <= 162) == ("…", "…", True)


@pytest.mark.parametrize(
    ("query", "result", "snippet"),
    [
        ("tromso 北京", json.dumps({"to": "Tromsø, 北京 😀"}), '{"to": "Tromsø, 北京 😀"}'),
        ("cafe", json.dumps(["café\ud83d"]), '["café?"]'),
        ("u00e9", json.dumps("C:\\u00e9"), '"C:\\\\u00e9"'),
        ("u00e9", "Write \\u00e9", "Write \\u00e9"),
    ],
)
def test_a_tools_json_is_searched_for_the_characters_that_it_escapes(history, query, result, snippet):
    part = {"tool_result": {"call_id": "c", "parts": [{"text": result}]}}
    history.append_messages(session_id="s", messages=[{"role": "tool", "parts": [part]}])
    assert [match.snippet for match in history.search_messages(query=query).matches] == [snippet]


def test_tool_results_are_searched_and_an_empty_query_is_refused(history):
    history.append_messages(session_id="s", messages=[results("call")])
    assert history.search_messages(query="found").matches[0].role == "tool"
    for query in ("", " \u0301 "):
        with fails("INVALID_FIELD", "query"):
            history.search_messages(query=query)
    with fails("LIMIT_EXCEEDED", "32 words"):
        history.search_messages(query=" ".join(map(str, range(33))))
