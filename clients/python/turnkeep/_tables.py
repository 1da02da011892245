"""Reads named columns from CSV, TSV or JSON Lines, as spreadsheets and people save them."""

import csv
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from turnkeep._errors import InvalidInputError
from turnkeep._text_files import DEFAULT_ENCODING, json_lines, located, read_lines
from turnkeep._tsv_quotes import quotes_are_text

Columns = Mapping[str, Sequence[str]]

_HEADER_WITHIN_LINES = 50
_MAX_CELL = 32 << 20


class Row(NamedTuple):
    line: int
    cells: dict[str, str]


def read_table(
    path: Path, columns: Columns, optional: Collection[str] = (), encoding: str = DEFAULT_ENCODING
) -> list[Row]:
    """Returns the rows that are not blank, each with a cell for every one of `columns`.

    `columns` maps a column's name to the other headings that it may have. A missing cell is empty, and
    no cell is trimmed. Raises InvalidInputError, with the file and the line.
    """
    with located(path):
        lines = list(read_lines(path, encoding))
        is_json = next((line for line in lines if line.strip()), "").lstrip().startswith("{")
        return list(_json_rows(lines, columns, optional) if is_json else _text_rows(lines, columns, optional))


def _plain(heading: str) -> str:
    return re.sub(r"[\s_-]+", "", heading).casefold()


def _find(headings: Sequence[str], columns: Columns) -> dict[str, list[int]]:
    """Where each column stands. Its own name wins over its other headings."""
    plain = [_plain(heading) for heading in headings]

    def places(names: Sequence[str]) -> list[int]:
        wanted = {_plain(name) for name in names}
        return [index for index, heading in enumerate(plain) if heading in wanted]

    return {name: found for name, others in columns.items() if (found := places([name]) or places(others))}


def _only(found: dict[str, list[int]], line: int) -> dict[str, int]:
    for name, places in found.items():
        if len(places) > 1:
            raise InvalidInputError(f"line {line}: More than one column could be `{name}`. Rename one.")
    return {name: places[0] for name, places in found.items()}


def _json_rows(lines: list[str], columns: Columns, optional: Collection[str]) -> Iterator[Row]:
    for line, record in json_lines(lines):
        if not isinstance(record, dict):
            raise InvalidInputError(f"line {line}: Each line must be a JSON object.")
        places = _only(_find(list(record), columns), line)
        values = list(record.values())
        cells = dict.fromkeys(columns, "")
        for name in columns:
            if name in places:
                cells[name] = _json_cell(values[places[name]], f"line {line}: `{name}`")
            elif name not in optional:
                raise InvalidInputError(f"line {line}: The object has no `{name}`.")
        yield Row(line, cells)


def _json_cell(value: Any, place: str) -> str:
    if isinstance(value, dict | list):
        raise InvalidInputError(f"{place} must be text, not an array or an object.")
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _text_rows(lines: list[str], columns: Columns, optional: Collection[str]) -> Iterator[Row]:
    csv.field_size_limit(_MAX_CELL)
    header_line, delimiter, headings = _header(lines, columns, optional)
    places = _only(_find(headings, columns), header_line)
    width = max(index for index, heading in enumerate(headings) if heading.strip()) + 1
    for line, cells in _records(lines, header_line, delimiter):
        if not any(cell.strip() for cell in cells) or list(map(_plain, cells)) == list(map(_plain, headings)):
            continue
        if any(cell.strip() for cell in cells[width:]):
            raise InvalidInputError(
                f"line {line}: The row has more cells than the header's {width}. "
                f"Put a cell that holds {delimiter!r} in double quotes."
            )
        cells += [""] * width
        yield Row(line, {name: cells[places[name]] if name in places else "" for name in columns})


def _header(lines: list[str], columns: Columns, optional: Collection[str]) -> tuple[int, str, list[str]]:
    """The first line that names every required column, so that a title may stand above it."""
    required = [name for name in columns if name not in optional]
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], 1):
        for delimiter in "\t,;|":
            headings = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if _find(headings, columns).keys() >= set(required):
                return number, delimiter, headings
    names = ", ".join(f"`{name}`" for name in required)
    raise InvalidInputError(
        f"No header row names the columns {names}. Give CSV or TSV with such a row, or JSON Lines."
    )


def _records(lines: list[str], header_line: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    header, body = lines[header_line - 1], lines[header_line:]
    start = header_line + 1
    unquoted = delimiter == "\t" and quotes_are_text(header, body, start)
    reader = csv.reader(
        body,
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
        # Typed as `question, answer`: the space is part of the separator.
        skipinitialspace=delimiter != "\t" and f"{delimiter} " in header,
        strict=True,
    )
    try:
        for cells in reader:
            yield start, cells
            start = header_line + reader.line_num + 1
    except csv.Error:
        raise InvalidInputError(
            f"line {start}: A quoted cell does not end properly. Double each quote inside a cell."
        ) from None
