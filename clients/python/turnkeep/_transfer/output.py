"""Writes a file whole or not at all."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from turnkeep._errors import InvalidInputError


def check_target(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise InvalidInputError(f"{path} is not a regular file. Name a file, or leave out --output.")
    if os.path.lexists(path) and not overwrite:
        raise InvalidInputError(f"{path} exists. Give --force to replace it.")


def write_file(path: Path, chunks: Iterable[bytes], overwrite: bool) -> None:
    """The file appears once it is complete and synced. Only its owner can read it."""
    check_target(path, overwrite)
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=".turnkeep-", suffix=".partial")
    partial = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(descriptor)
        # Again, since writing can take minutes.
        check_target(path, overwrite)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
