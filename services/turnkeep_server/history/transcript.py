"""Reads any number of a session's messages in pages, as they were at one moment."""

from collections.abc import Callable, Iterator

from turnkeep.v1.history_pb2 import Session
from turnkeep.v1.message_pb2 import Message
from turnkeep_server.history import etags
from turnkeep_server.history.decoding import head_of, messages_of
from turnkeep_server.history.stores.interface import MAX_SEQUENCE, Query, Snapshot, Span
from turnkeep_server.runtime.call import seconds_left
from turnkeep_server.runtime.checks import MIB

Read = Callable[[Query], Snapshot | None]

_PAGE_MESSAGES = 1000
_PAGE_BYTES = 1 * MIB


class MessagesDeleted(Exception):
    """The session has lost a message since its head was read, so the pages would not be one view."""


def page_after(after: int, before: int) -> Span:
    return Span(after, before, limit=_PAGE_MESSAGES, max_bytes=_PAGE_BYTES)


def pages(
    read: Read, head: Session, after: int = 0, before: int = MAX_SEQUENCE + 1
) -> Iterator[list[Message]]:
    """Oldest first. Messages never change and numbers are never reused, so appends do not disturb it."""
    before = min(before, head.last_sequence + 1)
    more = after + 1 < before
    while more:
        seconds_left(0)
        span = page_after(after, before)
        snapshot = read(Query(messages=span))
        if snapshot is None or etags.era(head_of(snapshot.head).etag) != etags.era(head.etag):
            raise MessagesDeleted
        if not (messages := messages_of(snapshot, span)):
            return
        after, more = messages[-1].sequence, snapshot.more
        del snapshot
        yield messages
