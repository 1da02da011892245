"""How a store tells whether an invalidation covers an answer in flight.

Each invalidation raises the tenant's epoch, and leaves that number on a mark for its target. A ticket holds
the epoch of its lookup, so its answer is covered if a mark for its key or one of its labels is higher.
"""

from collections.abc import Sequence

from turnkeep_server.cache.stores.interface import TICKET_LIFE_MS, EntryKey
from turnkeep_server.runtime.digest import digest

LIFE_MS = TICKET_LIFE_MS + 300_000  # Tickets age on one replica's clock, and marks on another clock.


def mark_of(target: str | EntryKey) -> str:
    # Short, since it outlives an erasure: a collision costs only an answer in flight.
    return digest("mark", *([target] if isinstance(target, str) else target[1:]))[:8]


def encode_epoch(epoch: int) -> str:
    return f"={epoch}"


def decode_epoch(text: str, key: EntryKey, labels: Sequence[str]) -> tuple[int, list[str]]:
    """The epoch, and the marks that cover the entry. With none, any invalidation does.

    That is so for a ticket from a server of format version 1, whose invalidations left no marks.
    """
    number = text.removeprefix("=")
    if not (number.isdecimal() and len(number) < 16):
        return 0, []
    return int(number), [] if number == text else [mark_of(key), *map(mark_of, labels)]
