"""Reads one end of a session, and finds in it the group that the caller is about to answer."""

from dataclasses import dataclass, replace

from turnkeep.v1.history_pb2 import GetWindowRequest, Summary
from turnkeep_server.history.decoding import head_of, messages_of, summary_of
from turnkeep_server.history.groups import PATIENCE, Unit, group
from turnkeep_server.history.stores.interface import MAX_SEQUENCE, Query, Snapshot, Span
from turnkeep_server.history.transcript import Read
from turnkeep_server.history.window import turns
from turnkeep_server.runtime.checks import MIB

# Where a stretch is cut, this many units may be the torn ends of larger ones.
_TORN_UNITS = 2
_FIRST_READ = 64
_FIRST_READ_BYTES = 4 * MIB
_GROWTH = 4


@dataclass(slots=True)
class Stretch:
    """One end of what follows the summary, from one atomic read."""

    snapshot: Snapshot
    etag: str
    summary: Summary | None
    units: list[Unit]  # From the end that was read, inwards.
    more: bool
    clock: int

    @property
    def covered(self) -> int:
        return self.summary.through_sequence if self.summary else 0


@dataclass(slots=True)
class Pending:
    answering: Unit | None = None  # The group that the pending calls complete.
    question: Unit | None = None  # The user message that it serves, for whole turns.

    def unmatched(self, request: GetWindowRequest) -> list[str]:
        answered = (self.answering.missing if self.answering else None) or ()
        return [each for each in request.pending_call_ids if each not in answered]


def first_span(request: GetWindowRequest) -> Span:
    before = min(request.before_sequence, MAX_SEQUENCE + 1) or MAX_SEQUENCE + 1
    limit = request.max_messages + _TORN_UNITS + 1 if request.HasField("max_messages") else _FIRST_READ
    return Span(0, before, not request.keep_oldest, limit, _FIRST_READ_BYTES)


def longer(span: Span, after: int) -> Span:
    if span.limit is None or span.max_bytes is None or span.max_bytes >= 1024 * MIB:
        return replace(span, after=after, limit=None, max_bytes=None)
    return replace(span, after=after, limit=span.limit * _GROWTH, max_bytes=span.max_bytes * _GROWTH)


def summary_before(snapshot: Snapshot, before: int) -> Summary | None:
    summary = summary_of(snapshot)
    return summary if summary and 0 < summary.through_sequence < before else None


def read_stretch(read: Read, span: Span, *, with_summary: bool) -> Stretch | None:
    snapshot = read(Query(messages=span, pinned=True, state=True, summary=with_summary))
    if snapshot is None:
        return None
    summary = summary_before(snapshot, span.before)
    messages, more = messages_of(snapshot, span), snapshot.more
    if summary:
        messages = [each for each in messages if each.sequence > summary.through_sequence]
        if span.newest_first and len(messages) < len(snapshot.messages):
            more = False
    grouping = group(reversed(messages) if span.newest_first else messages)
    units = grouping.units[::-1] if span.newest_first else grouping.units
    etag = head_of(snapshot.head).etag
    return Stretch(snapshot, etag, summary, units[:-_TORN_UNITS] if more else units, more, grouping.clock)


def find_pending(tail: Stretch, request: GetWindowRequest) -> Pending | None:
    """Takes the newest end, read without the summary. None if it is too short to tell."""
    pending = set(request.pending_call_ids)
    for unit in tail.units:
        if unit.waiting and not unit.broken and unit.missing and unit.missing.keys() <= pending:
            if not request.whole_turns:
                return Pending(unit)
            asked = (each for each in tail.units if turns.opens_turn(each) and not turns.says_nothing(each))
            question = next(asked, None)
            return Pending(unit, question) if question or not tail.more else None
    return Pending() if not tail.more or tail.clock > 2 * PATIENCE else None
