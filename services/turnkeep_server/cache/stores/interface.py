"""What a cache store does. Rules live in the service; a store checks only atomic preconditions.

Every string that goes into a key is a hex digest or a name of the service's own, never a user's text.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from turnkeep_server.runtime.store import Store

Vector = NDArray[np.float32]  # Of unit length.

TICKET_LIFE_MS = 3_600_000  # The service drops a Store with an older ticket, so an epoch need last no longer.
OPEN_MS = 5_000  # After a claim ends without an entry, nobody can claim that prompt for this long.
DAYS_KEPT = 90  # Of counters by day.
EVIDENCE_KEPT = 5_000  # Records, in each pool.
EVIDENCE_LIFE_MS = 30 * 86_400_000


class EntryKey(NamedTuple):
    tenant: str
    partition: str  # All that must match exactly, the tenant and the embedder included.
    prompt_digest: str


@dataclass(frozen=True, slots=True)
class Entry:
    key: EntryKey
    prompt: str
    response: bytes  # An encoded `CachedResponse`.
    vector: Vector | None  # None: it matches only exactly. `probe` may leave it out.
    stored_us: int
    # From wrong-hit reports: the digest of each reported prompt, and its distance. `put` ignores it.
    reports: Mapping[str, float]
    link: str = ""  # An encoded `Link`. Empty unless it was stored for learning.
    origin: str = ""  # An encoded `Origin`. Only `read` returns it, and format version 1 has none.


class Version(NamedTuple):
    """An entry, but not one that has replaced it."""

    key: EntryKey
    stored_us: int


class Record(NamedTuple):
    entry: Entry
    expire_us: int
    hits: int


class Probe(NamedTuple):
    entry: Entry | None
    # Only needed when there is no entry, unless the probe is for a ticket:
    epoch: str  # Opaque, short and ASCII. See `put`.
    lease_left_ms: int  # Above 0 while someone holds a claim.


class Claim(Enum):
    GRANTED = auto()
    HELD = auto()  # By someone else.
    OPEN = auto()  # The last claim was released or ran out less than OPEN_MS ago.
    STORED = auto()  # A live entry is there now.


class CacheStore(Store, Protocol):
    """An expired entry does not exist, for any method. A damaged one fails reads, and can be deleted.

    `sweep` removes all that is left of expired entries and claims, and brings each tenant down to the cap
    that the store was opened with, soonest to expire first.
    """

    def probe(self, key: EntryKey, *, for_ticket: bool = False) -> Probe: ...

    def nearest(
        self, tenant: str, partition: str, vector: Vector, limit: int, max_distance: float
    ) -> list[Entry]:
        """Of the `limit` closest live entries, at least the closest and all within `max_distance`.

        In any order, with their float32 vectors: the service computes the distances that count. A dead
        neighbour does not hide a live one.
        """

    def put(self, entry: Entry, labels: Sequence[str], ttl_ms: int, epoch: str | None) -> bool:
        """Writes the entry, its labels and its expiry atomically, and removes the claim on its key.

        It replaces a live entry and its labels, but keeps that entry's reports. Given a probe's `epoch`,
        it writes nothing and returns False if its key or one of its labels has since been invalidated.
        """

    def invalidated(self, key: EntryKey, labels: Sequence[str], epoch: str) -> bool:
        """Whether `put` would refuse this epoch."""

    def read(self, keys: Sequence[EntryKey], *, answers: bool = True) -> list[Record]:
        """Those that are live, in order. Without `answers`, their responses are left empty."""

    def page(self, tenant: str, label: str, after: str, limit: int) -> list[tuple[str, EntryKey]]:
        """The live entries with the label that follow the place `after`, each with its own place.

        An empty place is the start. One that no page gave raises ValueError.
        """

    def add_hits(self, hits: Mapping[Version, int]) -> None: ...

    def set_links(self, links: Mapping[Version, str]) -> None: ...

    def claim(self, key: EntryKey, holder: str, lease_ms: int) -> Claim: ...

    def release(self, key: EntryKey, holder: str) -> bool:
        """Ends the claim if this holder has it and its lease has not run out."""

    def report(self, key: EntryKey, prompt_digest: str, distance: float) -> bool:
        """Adds to the entry's reports, and leaves its expiry alone. False if there is no such entry."""

    def invalidate(self, tenant: str, target: str | EntryKey) -> int:
        """Marks the target, then deletes that entry or all with that label. Returns how many were live."""

    def erase(self, tenant: str, label: str) -> int:
        """As `invalidate`, and leaves no trace of those entries, nor of expired or replaced ones."""

    def count(self, tenant: str, label: str | None) -> int:
        """Live entries with the label, or (None) in the tenant."""

    def add_counters(
        self, tenant: str, amounts: Mapping[str, int], daily: Mapping[tuple[int, str], int] | None = None
    ) -> None:
        """`daily` is by day since 1970 and name. Each day is kept for DAYS_KEPT."""

    def counters(self, tenant: str) -> dict[str, int]: ...

    def daily_counters(self, tenant: str, days: range) -> dict[tuple[int, str], int]: ...

    def add_evidence(self, tenant: str, pool: str, record: bytes) -> None:
        """Numbers the record above all earlier ones, and keeps the pool's last EVIDENCE_KEPT.

        A pool, unlike other names here, is any text. One that gets nothing for EVIDENCE_LIFE_MS is removed.
        """

    def evidence(self, tenant: str, pool: str, after: int) -> list[tuple[int, bytes]]:
        """The records numbered above `after`, with their numbers, in order."""

    def pools(self, tenant: str) -> list[str]: ...
