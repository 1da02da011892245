"""Settles what a quote means in a TSV file: spreadsheets wrap cells in it, and programs write it as text."""

import logging
import re

from turnkeep._errors import InvalidInputError

_log = logging.getLogger("turnkeep")

# A quote at the start of a cell, with the cell's content if that is quoted properly.
_OPENING = re.compile(r'(?<![^\t\n])"(?:((?:[^"]|"")*+)"(?![^\t\n]))?')
_WRAPPED = re.compile(r'"(?:[^"]|"")*+"')


def quotes_are_text(header: str, lines: list[str], first_line: int) -> bool:
    """True if a stray quote shows that no spreadsheet wrote the file, and every line is a whole row.

    Raises if another cell shows that one did, and warns wherever the answer changes another row.
    """
    text = "".join(lines)
    stray = next((match for match in _OPENING.finditer(text) if _is_stray(match[1])), None)
    if stray is None:
        return False
    line = first_line + text.count("\n", 0, stray.start())
    joins_lines = stray[1] is not None
    rows = {n: each.rstrip("\n").split("\t") for n, each in enumerate(lines, first_line) if each.strip()}
    if _OPENING.search(header) or len(set(map(len, rows.values()))) > 1:
        if joins_lines:
            _log.warning("line %d: A quoted cell holds tabs and line breaks, and is read as one cell.", line)
        return False

    cells = [(number, cell) for number, row in rows.items() for cell in row]
    wrapped = [(number, cell[1:-1]) for number, cell in cells if _WRAPPED.fullmatch(cell)]
    escaped = [number for number, content in wrapped if '"' in content]
    bare_quotes = sum('"' in cell for _, cell in cells) - len(wrapped)
    # Among many bare quotes, a cell that looks escaped is a quotation.
    if escaped and bare_quotes <= 2 * len(escaped):
        raise InvalidInputError(
            f"line {line}: A cell starts with a stray quote, though line {escaped[0]} quotes a cell as "
            "spreadsheets do. Put the cell in double quotes, and double each quote inside it."
        )
    if wrapped:
        _log.warning(
            "line %d: A cell starts with a stray quote, so all quotes are read as text, line %d's too.",
            line,
            wrapped[0][0],
        )
    elif joins_lines:
        _log.warning("line %d: A quote ends only in a later row, so all quotes are read as text.", line)
    return True


def _is_stray(content: str | None) -> bool:
    """Two stray quotes look like one quoted cell, which holds all the rows between them."""
    return content is None or ("\t" in content and "\n" in content)
