"""Accepts a pair unless a literal changed, one prompt is negated, or roles are swapped."""

from itertools import pairwise

from turnkeep.v1 import cache_pb2

from .alignment import Alignment
from .blocks import Block
from .leftovers import LITERALS, name_difference
from .order import compare_order, reordered_numbers, scrambled, swap
from .refusal import Difference
from .roles import led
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
    if len(first) == len(second):
        return None
    return Difference.of(cache_pb2.REFUSAL_REASON_NEGATION, first, second)


def _negations(terms: list[Term], others: list[Term]) -> list[Term]:
    words = {form for other in others for form in (other.key, other.text.lower())}
    return [term for term in terms if term.kind is Kind.NEGATION or _negates(term, words)]


def _negates(term: Term, words: set[str]) -> bool:
    return any(
        form.startswith(prefix) and form[len(prefix) :] in words
        for form in (term.key, term.text.lower())
        if form.startswith(_NEGATING_PREFIXES)
        for prefix in _NEGATING_PREFIXES
    )


def _changed_literals(ours: list[Term], theirs: list[Term]) -> Difference | None:
    first, second = ([term for term in terms if term.kind in LITERALS] for terms in (ours, theirs))
    if first or second:
        return name_difference(first, second)
    # A name or a quoted word may be added, but not replaced.
    first, second = ([term for term in terms if term.verbatim or term.is_name] for terms in (ours, theirs))
    return name_difference(first, second) if first and second else None


def _reversed_direction(alignment: Alignment) -> Difference | None:
    pairs = alignment.pairs()
    for term, other in pairs:
        ours, theirs = term.lead.preposition, other.lead.preposition
        if {ours, theirs} == {"from", "to"} and not term.verb:
            return led(cache_pb2.REFUSAL_REASON_DIRECTION, term, ours, theirs)
    # The dog bit the man, and the dog was bitten by the man.
    for (verb, other_verb), (term, other) in pairwise(pairs):
        ours, theirs = term.lead.preposition, other.lead.preposition
        follows = other.place > other_verb.place
        if verb.passive != other_verb.passive and follows and {ours, theirs} == {"by", ""}:
            return led(cache_pb2.REFUSAL_REASON_DIRECTION, term, ours, theirs)
    return None


def _swapped_roles(alignment: Alignment) -> Difference | None:
    order = compare_order(alignment)
    for left, right in order.unexplained:
        if _moves_negation(left, right) or _moves_negation(right, left) or _trade_places(left, right):
            return swap(left, right)
    return scrambled(order)


def _moves_negation(mover: Block, crossed: Block) -> bool:
    negation = len(mover[0]) == 1 and mover[0].head.kind is Kind.NEGATION
    return negation and any(term.verb for term in crossed[0].terms)


def _trade_places(left: Block, right: Block) -> bool:
    """Whether they turn around something that stays between them."""
    pronouns = [
        len(span) == 1 and span.head.kind in (Kind.PERSON, Kind.OWNER) for span in (left[0], right[0])
    ]
    if pronouns[0] != pronouns[1]:
        return False
    between = {term.partner for term in left[0].through(right[0])[:-1]}
    if not between.isdisjoint(right[1].through(left[1])[:-1]):
        return True
    ours, theirs = right[0].head.lead, left[1].head.lead
    if ours.preposition or theirs.preposition:
        return ours.preposition == theirs.preposition
    if ours.conjunction or theirs.conjunction:
        return False
    # The teacher's son; is a square a rectangle; does Ann owe Bob.
    articles = all(lead.article and not (lead.auxiliary or lead.pause) for lead in (ours, theirs))
    return (
        (ours.possessive and theirs.possessive)
        or articles
        or (left[0].head.is_name and right[0].head.is_name)
    )
