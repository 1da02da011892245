"""Where the benchmarks' sentences come from. People wrote them all, and none is kept in the project."""

import ast
import hashlib
import re
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

from turnkeep import InvalidInputError
from turnkeep._tables import read_table

WORDNET = Path("/usr/share/wordnet")  # Debian's and Ubuntu's wordnet-base.
_COLUMNS = {"a": ["text"], "b": [], "label": []}
_SENTENCE = re.compile(r"[A-Za-z][A-Za-z0-9 ,'()-]{24,240}[.?]?")


def shuffled(texts: Iterable[str]) -> list[str]:
    """In an order that other texts do not disturb, so that saved vectors stay useful."""
    return sorted(texts, key=lambda text: hashlib.sha256(text.encode()).digest())


def read_folder(folder: Path) -> tuple[list[str], dict[str, str]]:
    """Every text in the folder's TSV files, and for the pairs labelled 1, `a` by its paraphrase `b`."""
    texts, originals = [], {}
    for file in sorted(folder.glob("*.tsv")):
        for _, cells in read_table(file, _COLUMNS, optional=("b", "label")):
            texts += filter(str.strip, (cells["a"], cells["b"]))
            if cells["label"].strip() == "1" and cells["a"].strip() and cells["b"].strip():
                originals[cells["b"]] = cells["a"]
    if not texts:
        raise InvalidInputError(f"{folder} has no .tsv file with text in it.")
    return shuffled(texts), originals


def wordnet_sentences() -> Iterator[str]:
    sentences = []
    for file in sorted(WORDNET.glob("data.*")):
        for line in file.read_text(encoding="utf-8").splitlines():
            pieces = (piece.strip(' "') for piece in line.partition(" | ")[2].split(";"))
            sentences += filter(_SENTENCE.fullmatch, pieces)
    yield from shuffled(sentences)


def docstring_sentences() -> Iterator[str]:
    library = Path(sysconfig.get_path("stdlib"))
    documented = ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef
    for file in sorted(library.rglob("*.py")):
        # Python's own tests hold files that are broken on purpose.
        if {"site-packages", "test", "tests"}.isdisjoint(file.relative_to(library).parts):
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, documented) and (docstring := ast.get_docstring(node)):
                    sentences = re.split(r"(?<=[.?]) ", " ".join(docstring.split()))
                    yield from filter(_SENTENCE.fullmatch, sentences)
