import pytest

from turnkeep import InvalidInputError
from turnkeep._tables import read_table

COLUMNS = {"question": ["prompt"], "answer": [], "note": []}
ROWS = [("Où, et quand?", 'Say "hi"\nthen; go'), ("Two", "2")]


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "table"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return [(row.cells["question"], row.cells["answer"]) for row in read_table(path, COLUMNS, ["note"])]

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
        ("question,answer\né,b".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(read, text, complaint):
    with pytest.raises(InvalidInputError, match=f"table: .*{complaint}"):
        read(text)
