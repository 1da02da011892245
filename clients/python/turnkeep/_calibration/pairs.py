"""Reads a file of labelled pairs."""

from dataclasses import dataclass
from pathlib import Path

from turnkeep._errors import InvalidInputError
from turnkeep._tables import Row, read_table
from turnkeep._text_files import DEFAULT_ENCODING, located

_STEMS = ("prompt", "question", "sentence", "text")
_COLUMNS = {
    "a": ["cached_prompt", *(stem + suffix for stem in _STEMS for suffix in "1a")],
    "b": ["prompt", *(stem + suffix for stem in _STEMS for suffix in "2b")],
    "label": ["same", "is_duplicate"],
}
_LABELS = {
    **dict.fromkeys(("1", "true", "yes", "y", "same"), True),
    **dict.fromkeys(("0", "false", "no", "n", "different"), False),
}


@dataclass(frozen=True)
class Pair:
    line: int
    a: str
    b: str
    # One answer serves both prompts.
    same: bool


def read_pairs(path: Path, encoding: str = DEFAULT_ENCODING) -> list[Pair]:
    """Each pair counts once, since a repeat would make the error bound look tighter than it is."""
    rows = read_table(path, _COLUMNS, encoding=encoding)
    pairs: dict[frozenset[str], Pair] = {}
    with located(path):
        for pair in map(_pair, rows):
            earlier = pairs.setdefault(frozenset((pair.a, pair.b)), pair)
            if earlier.same != pair.same:
                raise InvalidInputError(
                    f"line {pair.line}: Line {earlier.line} has this pair with the other label. Remove one."
                )
        if not pairs:
            raise InvalidInputError("There are no pairs under the header.")
    return list(pairs.values())


def _pair(row: Row) -> Pair:
    a, b, label = (row.cells[name].strip() for name in _COLUMNS)
    for name, text in zip(_COLUMNS, (a, b, label), strict=True):
        if not text:
            raise InvalidInputError(f"line {row.line}: `{name}` is empty. Fill it in, or remove the row.")
    # A spreadsheet may format the label as a decimal: 1.0, or 1,00.
    whole, _, fraction = label.casefold().replace(",", ".").partition(".")
    if whole not in _LABELS or fraction.strip("0"):
        raise InvalidInputError(
            f"line {row.line}: The label is {label[:40]!r}. "
            "Write 1, true or yes if one answer serves both prompts, and 0, false or no if not."
        )
    return Pair(row.line, a, b, _LABELS[whole])
