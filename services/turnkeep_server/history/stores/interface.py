"""What a history store does. Rules live in the service; a store checks one precondition, the revision."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from turnkeep_server.runtime.digest import digest
from turnkeep_server.runtime.store import Store

RECEIPTS_KEPT = 1000
MAX_SEQUENCE = 2**53 - 1  # The largest integer that JSON and Lua hold exactly.


class SessionKey(NamedTuple):
    tenant: str
    user_id: str
    session_id: str

    @property
    def digest(self) -> str:
        return digest(*self)


class Position(NamedTuple):
    """A session's place in listings, which run from the greatest position down."""

    last_message_us: int
    key_digest: str


class Record(NamedTuple):
    sequence: int
    data: bytes  # An encoded `Message`.
    pinned: bool  # In every window, so it must be found without a scan.


@dataclass(frozen=True, slots=True)
class Span:
    """Messages with `after < sequence < before`, taken from one end."""

    after: int = 0
    before: int = MAX_SEQUENCE + 1
    newest_first: bool = False
    limit: int | None = None  # At least 1.
    max_bytes: int | None = None  # Stop after the message that brings the total to this.


@dataclass(frozen=True, slots=True)
class Query:
    """What to read beside the head."""

    messages: Span | None = None
    pinned: bool = False
    state: bool = False
    summary: bool = False
    sequences: tuple[int, int] | None = None  # The numbers that exist in this inclusive range.
    receipt: str | None = None  # The receipt under this digest.


@dataclass(slots=True)
class Snapshot:
    """One atomic view of a session. What the query did not ask for is empty."""

    revision: str
    head: bytes  # An encoded `Session`, without state and summary.
    messages: list[bytes] = field(default_factory=list)  # In the span's direction.
    more: bool = False  # Whether the span holds messages beyond these.
    pinned: list[bytes] = field(default_factory=list)  # Oldest first.
    state: dict[str, str] = field(default_factory=dict)
    summary: bytes = b""  # An encoded `Summary`.
    sequences: list[int] = field(default_factory=list)  # Rising.
    receipt: str | None = None


@dataclass(frozen=True, slots=True)
class Change:
    expected_revision: str | None  # None: the session must not exist.
    revision: str
    head: bytes
    last_message_us: int
    expire_us: int | None  # None: never.
    remove: Sequence[int] = ()
    add: Sequence[Record] = ()  # Rising, and above every number that the session has used.
    set_state: Mapping[str, str] = field(default_factory=dict)
    remove_state: Sequence[str] = ()
    summary: bytes | None = None  # None keeps it; empty removes it.
    receipt: tuple[str, str] | None = None  # A digest and its text. Only the last RECEIPTS_KEPT stay.


class HistoryStore(Store, Protocol):
    """An expired session does not exist, for any method, and `sweep` removes all that is left of it."""

    def read(self, key: SessionKey, query: Query) -> Snapshot | None:
        """Cost follows what is returned, not the session."""

    def commit(self, key: SessionKey, change: Change) -> bool:
        """Applies all of the change durably, or none of it and returns False if the revision differs."""

    def delete(self, key: SessionKey, expected_revision: str) -> bool:
        """Removes all of the session, or none of it and returns False if the revision differs."""

    def delete_user(self, tenant: str, user_id: str) -> int:
        """Leaves no trace of the user's sessions, expired ones included. Returns how many were live."""

    def list_heads(self, tenant: str, user_id: str | None, below: Position | None, limit: int) -> list[bytes]:
        """One user's or (None) everyone's heads, greatest position first. Cost follows `limit`."""


def take(span: Span, candidates: Iterable[bytes]) -> tuple[list[bytes], bool]:
    """Applies a span's limits to the messages in its range. Returns them, and whether there were more."""
    taken: list[bytes] = []
    size = 0
    for data in candidates:
        if len(taken) == span.limit or (span.max_bytes is not None and size >= span.max_bytes):
            return taken, True
        taken.append(data)
        size += len(data)
    return taken, False
