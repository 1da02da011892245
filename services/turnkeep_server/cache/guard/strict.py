"""Accepts a pair only when every difference between the prompts is known to be harmless."""

from turnkeep.v1 import cache_pb2

from . import grammar
from .alignment import Alignment
from .leftovers import name_difference
from .order import Order, compare_order, reordered_literals, scrambled, swap
from .refusal import Difference
from .roles import changed_roles
from .terms import Reading

_PURPOSES = grammar.words("<compare> <remedy> <ongoing>")
# A plain question may stand for any of these, but they may not stand for each other.
_MANNERS = grammar.words("<explain> <define> <list> <best> <possible> <allowed>")


def judge(alignment: Alignment) -> Difference | None:
    ours, theirs = alignment.leftovers()
    if ours or theirs:
        return name_difference(ours, theirs)
    order = compare_order(alignment)
    return (
        reordered_literals(alignment)
        or scrambled(order)
        or _widest_swap(order)
        or changed_roles(alignment, order)
        or _changed_mood(alignment.first, alignment.second)
    )


def _widest_swap(order: Order) -> Difference | None:
    """The outermost pair names what traded places, and not what stood between."""
    if not order.unexplained:
        return None
    return swap(*max(order.unexplained, key=lambda pair: pair[1][0].end - pair[0][0].start))


def _changed_mood(first: Reading, second: Reading) -> Difference | None:
    if first.modals != second.modals:
        return Difference(cache_pb2.REFUSAL_REASON_QUESTION, " ".join(first.modals), " ".join(second.modals))
    if first.past != second.past:
        tenses = ("past tense" if reading.past else "present tense" for reading in (first, second))
        return Difference(cache_pb2.REFUSAL_REASON_WORDING, *tenses)
    for note in sorted(_PURPOSES & (first.notes ^ second.notes)):
        sides = (note.strip("<>") if note in reading.notes else "" for reading in (first, second))
        return Difference(cache_pb2.REFUSAL_REASON_QUESTION, *sides)
    ours, theirs = first.notes & _MANNERS, second.notes & _MANNERS
    if ours and theirs and ours.isdisjoint(theirs):
        return Difference(cache_pb2.REFUSAL_REASON_QUESTION, min(ours).strip("<>"), min(theirs).strip("<>"))
    return None
