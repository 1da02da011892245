"""Which units a window may hold, and where they stand among what it always holds."""

import heapq
import math
from collections.abc import Iterable, Iterator
from operator import itemgetter

from turnkeep.v1.history_pb2 import GetWindowRequest, Summary
from turnkeep.v1.message_pb2 import Message
from turnkeep_server.history.decoding import message_of
from turnkeep_server.history.groups import Unit, matches
from turnkeep_server.history.stores.interface import Snapshot
from turnkeep_server.history.window import turns
from turnkeep_server.history.window.stretch import Pending

Placed = tuple[float, list[Message]]


def always_kept(
    snapshot: Snapshot, summary: Summary | None, pending: Pending, request: GetWindowRequest, before: int
) -> list[Placed]:
    """The instructions, the summary and the group that is being answered, in order."""
    pinned = [each for each in map(message_of, snapshot.pinned) if each.sequence < before]
    placed: list[Placed] = [(-1 if request.whole_turns else each.sequence, [each]) for each in pinned]
    if summary:
        if request.whole_turns:
            summary.message.role = "user"
        placed.append((0 if request.whole_turns else summary.through_sequence + 0.5, [summary.message]))
    if pending.answering:
        placed.append((math.inf, pending.answering.messages))
    return sorted(placed, key=itemgetter(0))


def candidates(
    units: Iterable[Unit], pending: Pending, request: GetWindowRequest, *, opened: bool
) -> Iterator[Unit]:
    """Leaves out what no limit could let in. Until a turn has `opened`, that is all but a user message."""
    taken = {message.sequence for message in pending.answering.messages} if pending.answering else ()
    role, author, whole_turns = request.role, request.author_name, request.whole_turns
    for unit in units:
        if not unit.complete or (taken and unit.sequence in taken):
            continue
        if pending.question and unit.sequence == pending.question.sequence:
            unit = pending.question
        elif ((role or author) and not any(matches(each, role, author) for each in unit.messages)) or (
            whole_turns and (turns.says_nothing(unit) or not (opened or turns.opens_turn(unit)))
        ):
            continue
        opened = True
        yield unit


def in_order(kept: list[Placed], units: Iterable[Unit], pending: Pending) -> Iterator[list[Message]]:
    """Takes units oldest first."""
    question = [(pending.question.sequence, pending.question.messages)] if pending.question else []
    chosen = ((unit.sequence, unit.messages) for unit in units if unit is not pending.question)
    if not (kept or question):
        return map(itemgetter(1), chosen)
    return map(itemgetter(1), heapq.merge(kept, question, chosen, key=itemgetter(0)))
