"""What the `turnkeep cache` commands share."""

import re
from datetime import timedelta
from typing import Annotated

import typer

from turnkeep._cli.common import fail
from turnkeep._cli.display import one_line

CacheName = Annotated[str | None, typer.Option(help="The cache. Left out: default.")]

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def duration(flag: str, text: str) -> timedelta:
    match = re.fullmatch(r"([0-9]{1,8}(?:\.[0-9]{1,3})?)([smhd])", text)
    if not match or not float(match[1]):
        fail(f"{flag} is a number above zero and a unit: 90s, 30m, 12h or 7d.")
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])


def short_duration(length: timedelta) -> str:
    seconds = max(length.total_seconds(), 0)
    unit = next((unit for unit in "dhm" if seconds >= 2 * _SECONDS[unit]), "s")
    return f"{seconds // _SECONDS[unit]:.0f}{unit}"


def in_words(reason: str) -> str:
    return one_line(reason.rpartition("_REASON_")[2].replace("_", " ").lower())
