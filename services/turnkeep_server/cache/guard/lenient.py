"""Accepts a pair unless a literal changed, one prompt is negated, or roles are swapped."""

from itertools import pairwise

from turnkeep.v1 import cache_pb2

from .alignment import Alignment
from .leftovers import LITERALS, name_difference
from .order import MOST_BLOCKS, Block, compare_order
from .refusal import Difference
from .strict import led, reordered_numbers, swap
from .terms import Term
from .tokens import Kind

_NEGATING_PREFIXES = ("un", "in", "im", "il", "ir", "dis", "non")


def judge(alignment: Alignment) -> Difference | None:
    ours, theirs = alignment.leftovers()
    return (
        _negation(ours, theirs)
        or _changed_literals(ours, theirs)
        or reordered_numbers(alignment)
        or _reversed_direction(alignment)
        or _swapped_roles(alignment)
    )


def _negation(ours: list[Term], theirs: list[Term]) -> Difference | None:
    first, second = _negations(ours, theirs), _negations(theirs, ours)
    return (
        Difference.of(cache_pb2.REFUSAL_REASON_NEGATION, first, second) if len(first) != len(second) else None
    )


def _negations(terms: list[Term], others: list[Term]) -> list[Term]:
    words = {form for other in others for form in (other.key, other.text.lower())}
    return [term for term in terms if term.kind is Kind.NEGATION or _negates(term, words)]


def _negates(term: Term, words: set[str]) -> bool:
    return any(
        form.startswith(prefix) and form[len(prefix) :] in words
        for form in (term.key, term.text.lower())
        for prefix in _NEGATING_PREFIXES
    )


def _changed_literals(ours: list[Term], theirs: list[Term]) -> Difference | None:
    first, second = ([term for term in terms if term.kind in LITERALS] for terms in (ours, theirs))
    if first or second:
        return name_difference(first, second)
    for changed in (lambda term: term.verbatim, lambda term: term.is_name):
        first, second = ([term for term in terms if changed(term)] for terms in (ours, theirs))
        if first and second:
            return name_difference(first, second)
    return None


def _reversed_direction(alignment: Alignment) -> Difference | None:
    for term, other in alignment.pairs():
        ours, theirs = term.lead.preposition, other.lead.preposition
        if {ours, theirs} == {"from", "to"} and not term.verb:
            return led(cache_pb2.REFUSAL_REASON_DIRECTION, term, ours, theirs)
    for (verb, other_verb), (term, other) in pairwise(alignment.pairs()):
        # The dog bit the man, and the dog was bitten by the man.
        ours, theirs = term.lead.preposition, other.lead.preposition
        if (
            verb.passive != other_verb.passive
            and {ours, theirs} == {"by", ""}
            and other.place > other_verb.place
        ):
            return led(cache_pb2.REFUSAL_REASON_DIRECTION, term, ours, theirs)
    return None


def _swapped_roles(alignment: Alignment) -> Difference | None:
    order = compare_order(alignment)
    if len(order.blocks) > MOST_BLOCKS:
        first, second = order.blocks[0]
        return Difference.of(cache_pb2.REFUSAL_REASON_DIRECTION, first.sequence, second.sequence)
    for left, right in order.unexplained:
        negated = _moves_negation(left, right) or _moves_negation(right, left)
        if negated or _trade_places(left, right):
            return swap(left[0].terms, right[0].terms, negated=negated)
    return None


def _moves_negation(mover: Block, crossed: Block) -> bool:
    alone = mover[0].head is mover[0].tail and mover[0].head.kind is Kind.NEGATION
    return alone and any(term.verb for term in crossed[0].terms)


def _trade_places(left: Block, right: Block) -> bool:
    """Whether they turn around something that stays between them."""
    if any(
        span.head.kind in (Kind.PERSON, Kind.OWNER) and span.end - span.start == 1
        for span in (left[0], right[0])
    ):
        return False
    between = {term.partner for term in left[0].sequence[left[0].end : right[0].start]}
    if not between.isdisjoint(left[1].sequence[right[1].end : left[1].start]):
        return True
    ours, theirs = right[0].head.lead, left[1].head.lead
    if ours.preposition or theirs.preposition:
        return ours.preposition == theirs.preposition
    # The teacher's son; is a square a rectangle.
    if (ours.possessive and theirs.possessive) or (
        ours.article
        and theirs.article
        and not ours.auxiliary + theirs.auxiliary + ours.conjunction
        and not ours.pause
    ):
        return True
    return left[0].head.is_name and right[0].head.is_name and not (ours.conjunction or theirs.conjunction)
