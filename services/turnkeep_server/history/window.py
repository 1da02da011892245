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

# Where a stretch is cut, this many units may be the torn ends of larger ones.
_TORN_UNITS = 2
_FIRST_READ = 64
_FIRST_READ_BYTES = 4 * MIB
_GROWTH = 4


@dataclass(slots=True)
class _Stretch:
    """One end of a session, from one atomic read."""

    snapshot: Snapshot
    etag: str
    summary: Summary | None
    units: list[Unit]  # From the end that was read, inwards.
    clock: int

    @property
    def covered(self) -> int:
        return self.summary.through_sequence if self.summary else 0


@dataclass(slots=True)
class _Choice:
    units: list[Unit]
    truncated: bool


def build_window(read: Callable[[Query], Snapshot | None], request: GetWindowRequest) -> GetWindowResponse:
    """Reads ever longer stretches until one decides the window, so that it is one consistent view."""
    before = min(request.before_sequence, MAX_SEQUENCE + 1) or MAX_SEQUENCE + 1
    limit = request.max_messages + _TORN_UNITS + 1 if request.HasField("max_messages") else _FIRST_READ
    span = Span(0, before, not request.keep_oldest, limit, _FIRST_READ_BYTES)
    pending = list(request.pending_call_ids)
    while stretch := _read_stretch(read, span, request):
        tail: _Stretch | None = stretch
        if pending and (span.after or not span.newest_first):
            tail = _read_stretch(read, replace(span, after=0, newest_first=True), request)
        if tail and tail.etag == stretch.etag and span.after <= stretch.covered:
            answering = _find_answering(tail, pending) if pending else None
            if answering or not pending or not tail.snapshot.more or tail.clock > 2 * PATIENCE:
                response = _assemble(stretch, answering, request, before)
                if response is not None:
                    return response
        seconds_left(0)
        limit *= _GROWTH
        span = replace(span, after=stretch.covered, limit=limit, max_bytes=_grown(span.max_bytes))
    return GetWindowResponse(etag=etags.ABSENT, unmatched_call_ids=pending)


def _grown(size: int | None) -> int | None:
    return size * _GROWTH if size and size < 1024 * MIB else None


def _read_stretch(
    read: Callable[[Query], Snapshot | None], span: Span, request: GetWindowRequest
) -> _Stretch | None:
    if span.max_bytes is None:
        span = replace(span, limit=None)
    snapshot = read(Query(messages=span, pinned=True, state=True, summary=not request.ignore_summary))
    if snapshot is None:
        return None
    summary = Summary.FromString(snapshot.summary) if snapshot.summary else None
    if summary and summary.through_sequence >= span.before:
        summary = None
    oldest_first = reversed(snapshot.messages) if span.newest_first else snapshot.messages
    grouping = group(map(Message.FromString, oldest_first))
    units = grouping.units[::-1] if span.newest_first else grouping.units
    if snapshot.more:
        units = units[:-_TORN_UNITS]
    return _Stretch(snapshot, Session.FromString(snapshot.head).etag, summary, units, grouping.clock)


def _find_answering(tail: _Stretch, pending: list[str]) -> Unit | None:
    named = set(pending)
    for unit in tail.units:
        if unit.waiting and not unit.broken and unit.missing and unit.missing.keys() <= named:
            return unit
    return None


def _assemble(
    stretch: _Stretch, answering: Unit | None, request: GetWindowRequest, before: int
) -> GetWindowResponse | None:
    pinned = [each for each in map(Message.FromString, stretch.snapshot.pinned) if each.sequence < before]
    placed: list[tuple[float, list[Message]]] = [(each.sequence, [each]) for each in pinned]
    if stretch.summary:
        placed.append((stretch.covered + 0.5, [stretch.summary.message]))
    if answering:
        placed.append((math.inf, answering.messages))
    budget = _Budget(request)
    budget.spend([message for _, messages in placed for message in messages], counted=False)
    choice = _choose(stretch, answering, request, budget)
    if choice is None:
        return None
    placed += [(unit.sequence, unit.messages) for unit in choice.units]
    placed.sort(key=itemgetter(0))
    window = [message for _, messages in placed for message in messages]
    answered = answering.missing or () if answering else ()
    return GetWindowResponse(
        messages=window,
        state=stretch.snapshot.state,
        etag=stretch.etag,
        truncated=choice.truncated,
        omitted=choice.truncated or bool(stretch.summary) or len(window) < len(stretch.snapshot.messages),
        summary_through_sequence=stretch.covered,
        estimated_tokens=sum(map(estimate_tokens, window)) if request.HasField("max_tokens") else 0,
        unmatched_call_ids=[each for each in request.pending_call_ids if each not in answered],
    )


def _choose(
    stretch: _Stretch, answering: Unit | None, request: GetWindowRequest, budget: "_Budget"
) -> _Choice | None:
    """None if the stretch ends before the window does."""
    chosen: list[Unit] = []
    covered, more, oldest_first = stretch.covered, stretch.snapshot.more, request.keep_oldest
    role, author = request.role, request.author_name
    for unit in stretch.units:
        if covered and unit.sequence <= covered:
            if oldest_first:
                continue
            return _Choice(chosen, truncated=False)
        if not unit.complete:
            if (
                oldest_first
                and more
                and unit.waiting
                and not (answering and answering.sequence == unit.sequence)
            ):
                return None
            continue
        if (role or author) and not any(matches(each, role, author) for each in unit.messages):
            continue
        if not budget.spend(unit.messages, counted=True):
            return _Choice(chosen, truncated=True)
        chosen.append(unit)
    return None if more else _Choice(chosen, truncated=False)


def matches(message: Message, role: str, author_name: str) -> bool:
    return role in ("", message.role) and author_name in ("", message.author_name)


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
