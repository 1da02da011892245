"""What a history store does. Rules live in the service; a store only checks a change's preconditions.

This is public, through `turnkeep_server.stores`. A store that was written against it must keep working, so
a later capability has to be optional.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from turnkeep_server.runtime.digest import digest
from turnkeep_server.runtime.errors import CallError
from turnkeep_server.runtime.store import Store

RECEIPTS_KEPT = 1000
MAX_SEQUENCE = 2**53 - 1  # The largest integer that JSON and Lua hold exactly.


class SessionKey(NamedTuple):
    """Any text, NUL included, and any part may be empty."""

    tenant: str
    user_id: str
    session_id: str

    @property
    def digest(self) -> str:
        """32 hex digits that name the session."""
        return digest(*self)

    @property
    def user_digest(self) -> str:
        return user_digest(self.tenant, self.user_id)


def user_digest(tenant: str, user_id: str | None) -> str:
    """32 hex digits that name a user within a tenant or, for None, the tenant."""
    return digest(tenant) if user_id is None else digest(tenant, user_id)


class Position(NamedTuple):
    """A session's place in listings, which run from the greatest position down."""

    last_message_us: int  # May be negative.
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
    """It applies only if the session has the expected revision, and has no receipt under that digest."""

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
    # A piece of a session that is still being built. It need be durable only once an ordinary change follows.
    staged: bool = False


class HistoryStore(Store, Protocol):
    """An expired session does not exist, for any method, and `sweep` removes all that is left of it."""

    def read(self, key: SessionKey, query: Query) -> Snapshot | None:
        """Cost follows what is returned, not the session."""

    def commit(self, key: SessionKey, change: Change) -> bool:
        """Applies all of the change durably, or none of it and returns False if a precondition fails."""

    def delete(self, key: SessionKey, expected_revision: str | None) -> bool:
        """Removes all of the session, or returns False if it is absent or the revision differs.

        None matches any revision, and also a session that is too damaged to be read.
        """

    def delete_user(self, tenant: str, user_id: str) -> int:
        """Leaves no trace of the user's sessions, expired ones included. Returns how many were live."""

    def list_heads(
        self, tenant: str, user_id: str | None, below: Position | None, limit: int
    ) -> Sequence[bytes | CallError]:
        """One user's or (None) everyone's heads, greatest position first. Cost follows `limit`.

        Fewer than `limit` means that there are no more. A head that cannot be read is given as the error that
        says so, and need not count towards the limit.
        """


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
