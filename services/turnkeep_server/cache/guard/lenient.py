"""Accepts a pair unless a literal changed, one prompt is negated, or roles are swapped."""

from itertools import pairwise

from turnkeep.v1 import cache_pb2

from .alignment import Alignment
from .blocks import Block
from .grammar import DO
from .leftovers import LITERALS, name_difference
from .order import compare_order, reordered_literals, scrambled, swap
from .refusal import Difference
from .roles import led
from .terms import Term
from .tokens import Kind

_NEGATING_PREFIXES = ("un", "in", "im", "il", "ir", "dis", "non")
# In terms, as in "owe money".
_LONGEST_VERB = 2


def judge(alignment: Alignment) -> Difference | None:
    ours, theirs = alignment.leftovers()
    return (
        _negation(ours, theirs)
        or _changed_literals(ours, theirs)
        or reordered_literals(alignment)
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
    first, second = ([t for t in terms if t.kind in LITERALS or t.verbatim] for terms in (ours, theirs))
    if first or second:
        return name_difference(first, second)
    # A name may be added, but not replaced.
    first, second = ([term for term in terms if term.is_name] for terms in (ours, theirs))
    return name_difference(first, second) if first and second else None


def _reversed_direction(alignment: Alignment) -> Difference | None:
    pairs = alignment.pairs()
    for term, other in pairs:
        ours, theirs = term.lead.preposition, other.lead.preposition
        if {ours, theirs} in ({"from", "to"}, {"from", "into"}) and not term.verb:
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
    asks_for_role = {alignment.first.question, alignment.second.question} <= {"who", "what"}
    for left, right in order.unexplained:
        negation = _moves_negation(left, right) or _moves_negation(right, left)
        asked = any(
            _subject_becomes_object(*blocks, asks_for_role) for blocks in ((left, right), (right, left))
        )
        if negation or asked or _trade_places(left, right):
            return swap(left, right)
    return scrambled(order)


def _moves_negation(mover: Block, crossed: Block) -> bool:
    negation = len(mover[0]) == 1 and mover[0].head.kind is Kind.NEGATION
    return negation and any(term.verb for term in crossed[0].terms)


def _subject_becomes_object(noun: Block, verb: Block, asks_for_role: bool) -> bool:
    """Who did Germany beat, and who beat Germany; can I call, and call me."""
    side = 0 if noun[0].start < verb[0].start else 1
    subject, late_verb, early_verb, target = noun[side], verb[side], verb[1 - side], noun[1 - side]
    return (
        (subject.end, early_verb.end) == (late_verb.start, target.start)
        and bool(subject.head.lead.auxiliary)
        and (asks_for_role or (target.head.kind is Kind.PERSON and target.head.lead.empty))
        and (late_verb.head.verb or early_verb.head.verb or subject.head.lead.auxiliary in DO)
        and not (late_verb.head.passive or early_verb.head.passive or early_verb.head.lead.article)
    )


def _trade_places(left: Block, right: Block) -> bool:
    """Whether they turn around something that stays between them."""
    ours_between, theirs_between = left[0].through(right[0])[:-1], right[1].through(left[1])[:-1]
    pivots = {term.partner for term in ours_between}.intersection(theirs_between)
    pronouns = [
        len(span) == 1 and span.head.kind in (Kind.PERSON, Kind.OWNER) for span in (left[0], right[0])
    ]
    if pronouns[0] != pronouns[1]:
        # "I" turns up all over a paraphrase, so it counts only within a clause: can my landlord sue me.
        acts = any(term.verb and not term.passive for term in ours_between + theirs_between)
        return acts and len(pivots) == len(ours_between) == len(theirs_between) <= _LONGEST_VERB
    if pivots:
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
