"""Chooses what to send the model, reading no more of the session than the window needs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import itemgetter

from turnkeep.v1.history_pb2 import GetWindowRequest, GetWindowResponse, Session, Summary
from turnkeep.v1.message_pb2 import Message
from turnkeep_server.history import etags
from turnkeep_server.history.groups import PATIENCE, Unit, group
from turnkeep_server.history.stores.interface import MAX_SEQUENCE, Query, Snapshot, Span
from turnkeep_server.history.tokens import estimate_tokens
from turnkeep_server.runtime.call import seconds_left
from turnkeep_server.runtime.checks import MIB

Read = Callable[[Query], Snapshot | None]

# Where a stretch is cut, this many units may be the torn ends of larger ones.
_TORN_UNITS = 2
_FIRST_READ = 64
_FIRST_READ_BYTES = 4 * MIB
_GROWTH = 4


@dataclass(slots=True)
class _Stretch:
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


class _Budget:
    def __init__(self, request: GetWindowRequest) -> None:
        self._messages = request.max_messages if request.HasField("max_messages") else math.inf
        self._tokens = request.max_tokens if request.HasField("max_tokens") else math.inf
        self._bytes = request.max_bytes if request.HasField("max_bytes") else math.inf

    def spend(self, messages: list[Message], *, counted: bool) -> bool:
        """Whether the budget held."""
        if counted:
            self._messages -= len(messages)
        if self._tokens != math.inf:
            self._tokens -= sum(map(estimate_tokens, messages))
        if self._bytes != math.inf:
            self._bytes -= sum(message.ByteSize() for message in messages)
        return self._messages >= 0 and self._tokens >= 0 and self._bytes >= 0


def matches(message: Message, role: str, author_name: str) -> bool:
    return role in ("", message.role) and author_name in ("", message.author_name)


def build_window(read: Read, request: GetWindowRequest) -> GetWindowResponse:
    """Reads ever longer stretches until one decides the window, so that it is one consistent view."""
    before = min(request.before_sequence, MAX_SEQUENCE + 1) or MAX_SEQUENCE + 1
    limit = request.max_messages + _TORN_UNITS + 1 if request.HasField("max_messages") else _FIRST_READ
    span = Span(0, before, not request.keep_oldest, limit, _FIRST_READ_BYTES)
    while stretch := _read_stretch(read, span, with_summary=not request.ignore_summary):
        # Otherwise the summary has shrunk since the last read, and this one skipped too much.
        if span.after <= stretch.covered:
            settled, answering = _find_answering(read, span, stretch, set(request.pending_call_ids))
            if settled and (response := _assemble(stretch, answering, request, before)) is not None:
                return response
        seconds_left(0)
        span = _longer(span, stretch.covered)
    return GetWindowResponse(etag=etags.ABSENT, unmatched_call_ids=request.pending_call_ids)


def _longer(span: Span, after: int) -> Span:
    if span.limit is None or span.max_bytes is None or span.max_bytes >= 1024 * MIB:
        return replace(span, after=after, limit=None, max_bytes=None)
    return replace(span, after=after, limit=span.limit * _GROWTH, max_bytes=span.max_bytes * _GROWTH)


def _read_stretch(read: Read, span: Span, *, with_summary: bool) -> _Stretch | None:
    snapshot = read(Query(messages=span, pinned=True, state=True, summary=with_summary))
    if snapshot is None:
        return None
    summary = Summary.FromString(snapshot.summary) if snapshot.summary else None
    if summary and summary.through_sequence >= span.before:
        summary = None
    messages, more = list(map(Message.FromString, snapshot.messages)), snapshot.more
    if summary:
        messages = [each for each in messages if each.sequence > summary.through_sequence]
        if span.newest_first and len(messages) < len(snapshot.messages):
            more = False
    grouping = group(reversed(messages) if span.newest_first else messages)
    units = grouping.units[::-1] if span.newest_first else grouping.units
    etag = Session.FromString(snapshot.head).etag
    return _Stretch(snapshot, etag, summary, units[:-_TORN_UNITS] if more else units, more, grouping.clock)


def _find_answering(read: Read, span: Span, stretch: _Stretch, pending: set[str]) -> tuple[bool, Unit | None]:
    """Whether enough was read to tell, and the group that the pending calls complete."""
    if not pending:
        return True, None
    tail: _Stretch | None = stretch
    if stretch.summary or not span.newest_first:
        tail = _read_stretch(read, replace(span, after=0, newest_first=True), with_summary=False)
    if tail is None or tail.etag != stretch.etag:
        return False, None
    for unit in tail.units:
        if unit.waiting and not unit.broken and unit.missing and unit.missing.keys() <= pending:
            return True, unit
    return not tail.more or tail.clock > 2 * PATIENCE, None


def _assemble(
    stretch: _Stretch, answering: Unit | None, request: GetWindowRequest, before: int
) -> GetWindowResponse | None:
    """None if the stretch ends before the window does."""
    pinned = [each for each in map(Message.FromString, stretch.snapshot.pinned) if each.sequence < before]
    placed: list[tuple[float, list[Message]]] = [(each.sequence, [each]) for each in pinned]
    if stretch.summary:
        placed.append((stretch.covered + 0.5, [stretch.summary.message]))
    if answering:
        placed.append((math.inf, answering.messages))
    budget = _Budget(request)
    budget.spend([message for _, messages in placed for message in messages], counted=False)

    taken = {message.sequence for message in answering.messages} if answering else ()
    role, author = request.role, request.author_name
    truncated = False
    for unit in stretch.units:
        if taken and unit.sequence in taken:
            continue
        if not unit.complete:
            if unit.waiting and stretch.more and request.keep_oldest:
                return None
            continue
        if (role or author) and not any(matches(each, role, author) for each in unit.messages):
            continue
        if not budget.spend(unit.messages, counted=True):
            truncated = True
            break
        placed.append((unit.sequence, unit.messages))
    if stretch.more and not truncated:
        return None

    window = [message for _, messages in sorted(placed, key=itemgetter(0)) for message in messages]
    answered = (answering.missing if answering else None) or ()
    return GetWindowResponse(
        messages=window,
        state=stretch.snapshot.state,
        etag=stretch.etag,
        truncated=truncated,
        omitted=truncated or bool(stretch.summary) or len(window) < len(stretch.snapshot.messages),
        summary_through_sequence=stretch.covered,
        estimated_tokens=sum(map(estimate_tokens, window)) if request.HasField("max_tokens") else 0,
        unmatched_call_ids=[each for each in request.pending_call_ids if each not in answered],
    )
