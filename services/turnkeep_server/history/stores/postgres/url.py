"""Reads a PostgreSQL URL: libpq's own, with two more options."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from turnkeep_server.stores import StartupError

_SCHEMA = re.compile(r"(?!pg_)[a-z_][a-z0-9_]{0,62}")
_POOL_SIZE = re.compile(r"[1-9][0-9]{0,2}")


@dataclass(frozen=True)
class PostgresUrl:
    parameters: dict[str, Any] = field(repr=False)  # For libpq. May hold a password.
    schema: str
    pool_size: int


def parse_url(text: str) -> PostgresUrl:
    # As in libpq, a `?` before the `@` is part of the password.
    credentials = re.match(r"[^/]*//(?:[^@/]*@)?", text)
    start = credentials.end() if credentials else 0
    address, _, query = text[start:].partition("?")
    own = {"schema": "turnkeep", "pool_size": "10"}
    others = []
    for option in filter(None, query.split("&")):
        name, _, value = option.partition("=")
        if name in own:
            own[name] = unquote(value)
        else:
            others.append(option)
    if not _SCHEMA.fullmatch(own["schema"]):
        raise StartupError(
            "The PostgreSQL URL's schema must be up to 63 of a-z, 0-9 and _, and start with a letter."
        )
    if not _POOL_SIZE.fullmatch(own["pool_size"]):
        raise StartupError("The PostgreSQL URL's pool_size must be 1 to 999.")
    try:
        parameters = conninfo_to_dict(text[:start] + address + "?" * bool(others) + "&".join(others))
        if "@" in str(parameters.get("host", ""))[1:] or not re.fullmatch(
            r"[\d,]*", str(parameters.get("port", ""))
        ):
            raise ValueError
    except (psycopg.ProgrammingError, ValueError):
        # Not the driver's text, which quotes the URL.
        raise StartupError(
            "The PostgreSQL URL is malformed or has an unknown option. Write "
            "postgresql://USER:PASSWORD@HOST:PORT/DATABASE?OPTIONS, with the password percent-encoded."
        ) from None
    return PostgresUrl(parameters, own["schema"], int(own["pool_size"]))
