"""Reads users' text and JSON files, with errors that name the place."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from turnkeep._errors import InvalidInputError

DEFAULT_ENCODING = "UTF-8"
_EXCEL_ENCODINGS = "Excel's CSV is usually windows-1252, and its Unicode text is utf-16."


@contextmanager
def located(place: object) -> Iterator[None]:
    """Puts a place in front of any complaint about the input."""
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"{place}: {error}") from None


def read_lines(path: Path, encoding: str = DEFAULT_ENCODING) -> Iterator[str]:
    """Yields the lines, each ending in a plain newline however it was saved, with no byte-order mark."""
    try:
        with path.open(encoding=encoding) as file:
            yield file.readline().removeprefix("\ufeff")
            yield from file
    except LookupError:
        raise InvalidInputError(f"--encoding {encoding[:40]!r} is not known. {_EXCEL_ENCODINGS}") from None
    except UnicodeError:
        raise InvalidInputError(
            f"The file is not {encoding} text. Save it as UTF-8, or name its encoding with --encoding. "
            + _EXCEL_ENCODINGS
        ) from None


def json_lines(lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
    """Yields the number and value of each line that is not blank."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield number, parse_json(line.rstrip("\n"), number)


def parse_json(text: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text, parse_constant=_finite, parse_float=_finite, object_pairs_hook=_unique_keys)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise InvalidInputError(f"{place}: Not valid JSON: {error.msg.removesuffix(' at')}.") from None
    except RecursionError:
        raise InvalidInputError(f"line {first_line}: The JSON is nested too deeply.") from None
    except ValueError as error:
        raise InvalidInputError(
            f"line {first_line}: The JSON that starts here is not valid: {error}"
        ) from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:40]} is not a finite number.")
    return number


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {key[:40]!r} twice.")
    return value
