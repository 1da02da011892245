"""Accepts a pair only when every difference between the prompts is known to be harmless."""

from turnkeep.v1 import cache_pb2

from . import grammar
from .alignment import Alignment
from .implied import drop_implied
from .leftovers import name_difference
from .lexicon import Form
from .order import MOST_BLOCKS, Order, compare_order, same_role
from .refusal import Difference
from .terms import Reading, Term
from .tokens import Kind

_WHEN = grammar.words("in on at of for during")
_MANNERS = grammar.words("<explain> <list> <give>")


def judge(alignment: Alignment) -> Difference | None:
    drop_implied(alignment)
    ours, theirs = alignment.leftovers()
    if ours or theirs:
        return name_difference(ours, theirs)
    order = compare_order(alignment)
    return (
        reordered_numbers(alignment)
        or _moved_blocks(order)
        or _changed_roles(alignment, order)
        or _changed_mood(alignment.first, alignment.second)
    )


def reordered_numbers(alignment: Alignment) -> Difference | None:
    first, second = (
        [term for term in reading.terms if term.kind is Kind.NUMBER and term.partner]
        for reading in (alignment.first, alignment.second)
    )
    if sorted(term.key for term in first) == sorted(term.key for term in second) and [
        term.key for term in first
    ] != [term.key for term in second]:
        return Difference.of(cache_pb2.REFUSAL_REASON_NUMBER, first, second)
    return None


def _moved_blocks(order: Order) -> Difference | None:
    if len(order.blocks) > MOST_BLOCKS:
        first, second = order.blocks[0]
        return Difference.of(cache_pb2.REFUSAL_REASON_WORDING, first.sequence, second.sequence)
    if not order.unexplained:
        return None
    left, right = max(order.unexplained, key=lambda pair: pair[1][0].end - pair[0][0].start)
    negated = any(block[0].terms[-1].kind is Kind.NEGATION for block in (left, right))
    return swap(left[0].terms, right[0].terms, negated=negated)


def swap(left: list[Term], right: list[Term], *, negated: bool = False) -> Difference:
    reason = cache_pb2.REFUSAL_REASON_NEGATION if negated else cache_pb2.REFUSAL_REASON_DIRECTION
    one, other = (" ".join(term.text for term in terms) for terms in (left, right))
    return Difference(reason, f"{one} … {other}", f"{other} … {one}")


def _changed_roles(alignment: Alignment, order: Order) -> Difference | None:
    moved = {block[0].head for block in order.blocks[1:]} | {block[0].tail for block in order.blocks[:-1]}
    previous, seen = None, ""
    for term, other in alignment.pairs():
        if term not in order.relinked:
            ours, theirs = term.lead, other.lead
            if not _same_preposition(term, other, previous, seen):
                return led(cache_pb2.REFUSAL_REASON_DIRECTION, term, ours.preposition, theirs.preposition)
            if _changed_voice(term, other) and term not in moved:
                return Difference.of(cache_pb2.REFUSAL_REASON_DIRECTION, [term], [other])
            if _changed_tense(ours.auxiliary, theirs.auxiliary):
                return led(cache_pb2.REFUSAL_REASON_WORDING, term, ours.auxiliary, theirs.auxiliary)
        previous, seen = term, term.lead.preposition or seen
    return _changed_directions(order) or _changed_conjunctions(alignment, order)


def _changed_directions(order: Order) -> Difference | None:
    """Terms that traded places may trade prepositions, but not gain one that points somewhere."""
    ours = {term.lead.preposition for term in order.relinked if not term.verb}
    theirs = {t.partner.lead.preposition for t in order.relinked if t.partner and not t.partner.verb}
    if (ours ^ theirs) & {"from", "to"} or (
        len(ours - theirs) == len(theirs - ours) == 1
        and not same_role(*(ours ^ theirs))
        and "" not in ours ^ theirs
    ):
        return Difference(
            cache_pb2.REFUSAL_REASON_DIRECTION,
            *(" ".join(sorted(side)).strip() for side in (ours - theirs, theirs - ours)),
        )
    return None


def led(reason: cache_pb2.RefusalReason, term: Term, ours: str, theirs: str) -> Difference:
    other = term.partner or term
    return Difference(reason, f"{ours} {term.text}".strip(), f"{theirs} {other.text}".strip())


def _same_preposition(term: Term, other: Term, previous: Term | None, seen: str) -> bool:
    ours, theirs = term.lead.preposition, other.lead.preposition
    if ours == theirs:
        return True
    if ours and theirs:
        if term.kind is Kind.NUMBER:
            return False
        if term.kind is Kind.DATE and {ours, theirs} <= _WHEN:
            return True
        infinitive = {ours, theirs} <= {"to", "for", "of"} and (term.verb or other.verb)
        return same_role(ours, theirs) or (infinitive and term.word.form is not other.word.form)
    preposition = ours or theirs
    bare = other if ours else term
    if (other if theirs else term).lead.conjunction and bare.lead.conjunction and preposition == seen:
        return True
    if preposition == "to":
        return term.verb and other.verb and not (previous and previous.key in ("stop", "remember", "forget"))
    if term.kind is Kind.DATE:
        return preposition in _WHEN
    if previous is None or previous.kind is Kind.QUESTION:
        return preposition in ("about", "of") or (previous is not None and preposition in ("for", "on"))
    if bare.lead.pause and term.is_name:
        return preposition in ("in", "of")
    # "Activate the card" and "activation of the card"; "all of my cards".
    nominalised = previous.partner is not None and Form.DERIVED in (
        previous.word.form,
        previous.partner.word.form,
    )
    partitive = previous.key in ("all", "both", "half") or previous.word.form is Form.ING
    return preposition == "of" and (partitive or (nominalised and previous.text != previous.partner.text))


def _changed_voice(term: Term, other: Term) -> bool:
    if term.passive == other.passive:
        return False
    active = other if term.passive else term
    if active.lost_subject:
        return False
    return term.text != other.text or any(
        each.passive and each.lead.auxiliary and not each.lead.relative for each in (term, other)
    )


def _changed_tense(ours: str, theirs: str) -> bool:
    tensed = all(word and word not in ("be", "been", "being", *grammar.HAVE) for word in (ours, theirs))
    return tensed and (ours in grammar.PAST) != (theirs in grammar.PAST)


def _changed_conjunctions(alignment: Alignment, order: Order) -> Difference | None:
    """ "And" may stand for a comma or a full stop, but not for "or", nor for nothing at all."""
    first, second = (
        [term.lead.conjunction for term in reading.terms if term.lead.conjunction not in ("", "and")]
        for reading in (alignment.first, alignment.second)
    )
    if first != second:
        return Difference(cache_pb2.REFUSAL_REASON_WORDING, " ".join(first), " ".join(second))
    for block in order.blocks:
        for term, other in zip(block[0].terms[1:], block[1].terms[1:], strict=True):
            ours, theirs = term.lead, other.lead
            plain = any(
                not lead.conjunction and not lead.pause and not lead.relative for lead in (ours, theirs)
            )
            if ours.conjunction != theirs.conjunction and (
                plain or (ours.conjunction and theirs.conjunction)
            ):
                return led(cache_pb2.REFUSAL_REASON_WORDING, term, ours.conjunction, theirs.conjunction)
    return None


def _changed_mood(first: Reading, second: Reading) -> Difference | None:
    if first.modals != second.modals:
        return Difference(cache_pb2.REFUSAL_REASON_QUESTION, " ".join(first.modals), " ".join(second.modals))
    if first.past != second.past:
        tenses = ("past tense", "present tense") if first.past else ("present tense", "past tense")
        return Difference(cache_pb2.REFUSAL_REASON_WORDING, *tenses)
    if "<compare>" in first.notes ^ second.notes:
        sides = ("a comparison", "") if "<compare>" in first.notes else ("", "a comparison")
        return Difference(cache_pb2.REFUSAL_REASON_QUESTION, *sides)
    ours, theirs = first.notes & _MANNERS, second.notes & _MANNERS
    if ours and theirs and ours.isdisjoint(theirs):
        return Difference(cache_pb2.REFUSAL_REASON_QUESTION, min(ours).strip("<>"), min(theirs).strip("<>"))
    return None
