"""Chooses what to send the model, reading no more of the session than the window needs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import itemgetter

from turnkeep.v1.history_pb2 import GetWindowRequest, GetWindowResponse, Session, Summary
from turnkeep.v1.message_pb2 import Message
from turnkeep_server.history import etags, turns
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


@dataclass(slots=True)
class _Pending:
    answering: Unit | None = None  # The group that the pending calls complete.
    question: Unit | None = None  # The user message that it serves, for whole turns.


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
            pending = _find_pending(read, span, stretch, request)
            if pending and (response := _assemble(stretch, pending, request, before)) is not None:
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


def _find_pending(read: Read, span: Span, stretch: _Stretch, request: GetWindowRequest) -> _Pending | None:
    """None if too little was read to tell."""
    pending = set(request.pending_call_ids)
    if not pending:
        return _Pending()
    tail: _Stretch | None = stretch
    if stretch.summary or not span.newest_first:
        tail = _read_stretch(read, replace(span, after=0, newest_first=True), with_summary=False)
    if tail is None or tail.etag != stretch.etag:
        return None
    for unit in tail.units:
        if unit.waiting and not unit.broken and unit.missing and unit.missing.keys() <= pending:
            if not request.whole_turns:
                return _Pending(unit)
            asked = (each for each in tail.units if turns.opens_turn(each) and not turns.says_nothing(each))
            question = next(asked, None)
            return _Pending(unit, question) if question or not tail.more else None
    return _Pending() if not tail.more or tail.clock > 2 * PATIENCE else None


def _assemble(
    stretch: _Stretch, pending: _Pending, request: GetWindowRequest, before: int
) -> GetWindowResponse | None:
    """None if the stretch ends before the window does."""
    pinned = [each for each in map(Message.FromString, stretch.snapshot.pinned) if each.sequence < before]
    placed: list[tuple[float, list[Message]]] = [(each.sequence, [each]) for each in pinned]
    if request.whole_turns:
        placed = [(-1, pinned)]
    if stretch.summary:
        if request.whole_turns:
            stretch.summary.message.role = "user"
        placed.append((0 if request.whole_turns else stretch.covered + 0.5, [stretch.summary.message]))
    if pending.answering:
        placed.append((math.inf, pending.answering.messages))
    budget = _Budget(request)
    budget.spend([message for _, messages in placed for message in messages], counted=False)
    if pending.question:
        placed.append((pending.question.sequence, pending.question.messages))
        budget.spend(pending.question.messages, counted=True)

    if (chosen := _choose(stretch, pending, request, budget)) is None:
        return None
    units, truncated = chosen
    placed += [(unit.sequence, unit.messages) for unit in units if unit is not pending.question]
    groups = [messages for _, messages in sorted(placed, key=itemgetter(0)) if messages]
    window = [message for messages in groups for message in messages]
    omitted = truncated or bool(stretch.summary) or len(window) < len(stretch.snapshot.messages)
    if request.whole_turns:
        window = turns.alternate(groups)
    answered = (pending.answering.missing if pending.answering else None) or ()
    return GetWindowResponse(
        messages=window,
        state=stretch.snapshot.state,
        etag=stretch.etag,
        truncated=truncated,
        omitted=omitted,
        summary_through_sequence=stretch.covered,
        estimated_tokens=sum(map(estimate_tokens, window)) if request.HasField("max_tokens") else 0,
        unmatched_call_ids=[each for each in request.pending_call_ids if each not in answered],
    )


def _choose(
    stretch: _Stretch, pending: _Pending, request: GetWindowRequest, budget: _Budget
) -> tuple[list[Unit], bool] | None:
    """The units that fit, and whether a limit left any out. None if the stretch ends too soon to tell."""
    taken = {message.sequence for message in pending.answering.messages} if pending.answering else ()
    role, author, whole_turns = request.role, request.author_name, request.whole_turns
    # From the oldest end, nothing is chosen until a summary or a user message has opened the window.
    opened = not (whole_turns and request.keep_oldest) or bool(stretch.summary)
    units: list[Unit] = []
    left_out = None
    for unit in stretch.units:
        if taken and unit.sequence in taken:
            continue
        if pending.question and unit.sequence == pending.question.sequence:
            units.append(pending.question)
            opened = True
            continue
        if not unit.complete:
            if unit.waiting and stretch.more and request.keep_oldest:
                return None
            continue
        if (role or author) and not any(matches(each, role, author) for each in unit.messages):
            continue
        if whole_turns and (turns.says_nothing(unit) or not (opened or turns.opens_turn(unit))):
            continue
        opened = True
        if not budget.spend(unit.messages, counted=True):
            left_out = unit
            break
        units.append(unit)
    if stretch.more and not left_out:
        return None
    # The turn that is being answered may be kept in part: its question, and its newest groups.
    in_part = pending.question and left_out and left_out.sequence > pending.question.sequence
    if whole_turns and not in_part:
        newest_first, summarised = not request.keep_oldest, bool(stretch.summary)
        units = turns.trim(units, left_out=left_out, newest_first=newest_first, opened=summarised)
    return units, left_out is not None
