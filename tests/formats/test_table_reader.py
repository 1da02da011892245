import csv
import io
import json
import random
import re
import subprocess
import sys

import pytest

from tests.support.servers import clean_env
from turnkeep import InvalidInputError
from turnkeep._tables import read_table

COLUMNS = {"question": ["prompt"], "answer": [], "note": []}
ROWS = [("Où, et quand?", 'Say "hi"\nthen; go'), ("Two", "2")]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "table"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        rows = read_table(path, COLUMNS, ["note"], **options)
        return [(row.cells["question"], row.cells["answer"]) for row in rows]

    return read


@pytest.mark.parametrize(
    "text",
    [
        'question,answer\n"Où, et quand?","Say ""hi""\nthen; go"\nTwo,2',
        '\ufeffsep=;\r\nQuestion ;ANSWER;;\r\nOù, et quand?;"Say ""hi""\r\nthen; go";;\r\n;;;\r\nTwo;2\r\n',
        'Our FAQ,\n\nid,answer,prompt\n1,"Say ""hi""\nthen; go","Où, et quand?"\nid,answer,prompt\n2,2,Two\n',
        'question, answer\n"Où, et quand?", "Say ""hi""\nthen; go"\nTwo, 2\n',
        'question\tanswer\nOù, et quand?\t"Say ""hi""\nthen; go"\nTwo\t2\n',
        '\n{"question": "Où, et quand?", "answer": "Say \\"hi\\"\\nthen; go"}\n\n'
        '{"Prompt": "Two", "answer": 2}',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    assert read(text) == ROWS


@pytest.mark.parametrize("rows", [[('"Yes" means?', "a"), ("b", "c")], [('"Open', "a"), ("b", 'shut"')]])
def test_quotes_in_unquoted_tsv_stay_text(read, rows):
    assert read("question\tanswer\n" + "".join(f"{q}\t{a}\n" for q, a in rows)) == rows


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("q,a\n1,2", "No header row names the columns `question`, `answer`"),
        ("question,answer\n\nWhere, when?,Here", "line 3: The row has more cells"),
        ('question,answer\na,"b\nc,d', "line 2: A quoted cell does not end"),
        ("question,answer,Answer\na,b,c", "line 1: More than one column could be `answer`"),
        ('{"question": "a", "answer": "b"}\n{"question": "c"}', "line 2: The object has no `answer`"),
        ("question,answer\né,b".encode("cp1252"), "not UTF-8.*--encoding"),
        ('question\tanswer\na\t"Say ""hi"""\n"Yes" means?\tb', "line 3: .* stray quote, though line 2"),
        ('question\tanswer\n"Open\ta\nb\tshut"\nc\t"5"""', "line 2: .* stray quote, though line 4"),
        ('"question"\t"answer"\n"a"\t"b"\n"Yes" means?\tc', "line 3: A quoted cell does not end"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(read, text, complaint):
    with pytest.raises(InvalidInputError, match=f"table: .*{complaint}"):
        read(text)


@pytest.mark.parametrize(
    ("body", "rows", "warning"),
    [
        ('"Hi"\ta\n"Yes" means?\tb', [('"Hi"', "a"), ('"Yes" means?', "b")], "line 3: .*as text, line 2's"),
        ('a\t"b\tc\nd"', [("a", "b\tc\nd")], "line 2: .*read as one cell"),
        ('"Open\ta\nb\tshut"', [('"Open', "a"), ("b", 'shut"')], "line 2: .*read as text"),
    ],
)
def test_quotes_that_could_be_read_two_ways_are_pointed_out(read, caplog, body, rows, warning):
    assert read(f"question\tanswer\n{body}") == rows
    [said] = caplog.messages
    assert re.match(warning, said)


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-8"])
def test_a_named_encoding_is_used(read, encoding):
    saved = "question\tanswer\r\nOù?\t“5 €”\r\n".encode(encoding.replace("utf-8", "utf-8-sig"))
    assert read(saved, encoding=encoding) == [("Où?", "“5 €”")]


@pytest.mark.parametrize("encoding", ["ansi-ish", "hex", ""])
def test_an_unknown_encoding_is_refused(read, encoding):
    with pytest.raises(InvalidInputError, match=r"--encoding .* is not known"):
        read("question,answer", encoding=encoding)


CELLS = [
    "a",
    "b c",
    "Oslo, Norway",
    "x;y",
    '5" wide',
    '"Yes" means?',
    '"Open',
    'shut"',
    '"Hi"',
    '"To be, or not"',
    "é",
]
READ_AS_RELEASED = """
import json, pathlib, sys
from turnkeep._tables import read_table

def read(path):
    try:
        return [list(row.cells.values()) for row in read_table(path, {"question": [], "answer": []})]
    except Exception:
        return None

print(json.dumps({path.name: read(path) for path in pathlib.Path(sys.argv[1]).iterdir()}))
"""


def generated_table(choose):
    """Rows, and their text as a spreadsheet or a program that joins with tabs writes them."""
    joined = choose.random() < 0.5
    cells = CELLS + ([] if joined else ['"a ""b"""', "two\nlines", "a\tb", "a\tb\nc\td"])
    rows = [choose.choices(cells, k=2) for _ in range(choose.randint(1, 4))]
    if joined:
        return rows, "".join("\t".join(row) + "\n" for row in [["question", "answer"], *rows])
    text = io.StringIO()
    quoting = choose.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=choose.choice("\t\t,;|"), quoting=quoting).writerows(
        [["question", "answer"], *rows]
    )
    return rows, text.getvalue()


def test_what_the_release_read_correctly_reads_the_same(read, released_env, tmp_path):
    choose = random.Random(15)
    tables = [generated_table(choose) for _ in range(1500)]
    (folder := tmp_path / "tables").mkdir()
    for number, (_, text) in enumerate(tables):
        (folder / str(number)).write_bytes(text.encode())
    command = [sys.executable, "-c", READ_AS_RELEASED, folder]
    released = json.loads(subprocess.check_output(command, env=clean_env(**released_env)))
    correct = [table for number, table in enumerate(tables) if released[str(number)] == table[0]]
    assert len(correct) > 1200
    for rows, text in correct:
        assert [list(row) for row in read(text)] == rows
