"""Says in Turnkeep's own words why SQLite failed. Its text can quote stored content."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from turnkeep_server.runtime.errors import store_damaged, store_full, store_unavailable

# Damage that SQLite gives no code of its own: a bad byte in text, in the schema or in the header.
_SIGNS_OF_DAMAGE = (
    "Could not decode to UTF-8",
    "no such table",
    "no such column",
    "no such index",
    "has no column named",
    "foreign key mismatch",
    "unsupported file format",
)


def code_of(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextmanager
def translated(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        # SQLite's own complaint quoted a damaged part of the schema.
        raise store_damaged(name) from None
    except sqlite3.DatabaseError as error:
        match code_of(error):
            case sqlite3.SQLITE_FULL:
                raise store_full() from None
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                raise store_damaged(name) from None
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                raise store_unavailable("another process holds the database") from None
            case sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY:
                raise store_unavailable("its file cannot be read or written") from None
        if any(sign in str(error) for sign in _SIGNS_OF_DAMAGE):
            raise store_damaged(name) from None
        raise
    except OSError as error:
        raise store_unavailable(f"its file cannot be used ({error.strerror})") from None
