"""Compares the grammar around paired terms: prepositions, voice, tense and conjunctions."""

from turnkeep.v1 import cache_pb2

from . import grammar
from .alignment import Alignment
from .grammar import words
from .lexicon import Form
from .order import Order
from .refusal import Difference
from .terms import NO_TERM, Term
from .tokens import Kind

_WHEN = words("in on at of for during")
_WHERE = words("in on at")
# After these, "in the oven" is not "on the oven".
_PLACING = words("put place apply leave keep store sit stand lie sleep hide interest")
_KINDRED = [words(pair) for pair in ("in during", "of for", "of about", "about on")]
_TENSELESS = words("be been being") | grammar.HAVE | {""}


def changed_roles(alignment: Alignment, order: Order) -> Difference | None:
    moved = {block[0].head for block in order.blocks[1:]} | {block[0].tail for block in order.blocks[:-1]}
    placing = alignment.first.has(_PLACING)
    voice_changed = any(term.passive != other.passive for term, other in alignment.pairs())
    previous, last_preposition = NO_TERM, ""
    for term, other in alignment.pairs():
        ours, theirs = term.lead, other.lead
        if term in order.relinked:
            pass
        elif ours.preposition != theirs.preposition and not (
            _are_kindred(term, other, placing)
            or _may_omit(term, other, previous, last_preposition, voice_changed)
        ):
            return led(cache_pb2.REFUSAL_REASON_DIRECTION, term, ours.preposition, theirs.preposition)
        elif term.passive != other.passive and term not in moved and _changed_voice(term, other):
            return led(cache_pb2.REFUSAL_REASON_DIRECTION, term, ours.auxiliary, theirs.auxiliary)
        elif ours.auxiliary != theirs.auxiliary and _changed_tense(ours.auxiliary, theirs.auxiliary):
            return led(cache_pb2.REFUSAL_REASON_WORDING, term, ours.auxiliary, theirs.auxiliary)
        elif ours.article != theirs.article and (alignment.translates or _is_letter(term, other, previous)):
            return led(cache_pb2.REFUSAL_REASON_WORDING, term, ours.article, theirs.article)
        previous, last_preposition = term, ours.preposition or last_preposition
    return _changed_directions(order) or _changed_conjunctions(alignment, order)


def led(reason: cache_pb2.RefusalReason, term: Term, ours: str, theirs: str) -> Difference:
    """A difference in the word before a paired term."""
    other = term.partner or term
    return Difference(reason, f"{ours} {term.text}".strip(), f"{theirs} {other.text}".strip())


def _are_kindred(term: Term, other: Term, placing: bool) -> bool:
    pair = {term.lead.preposition, other.lead.preposition}
    if "" in pair or term.kind is Kind.NUMBER:
        return False
    if term.kind is Kind.DATE:
        return pair <= _WHEN
    if pair == {"to", "in"} and term.kind is Kind.UNIT:
        return True
    if pair <= _WHERE:
        return not placing and term.key != "time"
    if pair <= {"of", "in", "at"}:
        # The best city of Peru or in Peru, but not fear of dogs or in dogs.
        return term.is_name
    purpose = pair <= {"to", "for", "of"} and (term.verb or other.verb)
    return pair in _KINDRED or (purpose and term.word.form is not other.word.form)


def _may_omit(term: Term, other: Term, previous: Term, last_preposition: str, voice_changed: bool) -> bool:
    if term.lead.preposition and other.lead.preposition:
        return False
    bare, preposition = (
        (other, term.lead.preposition) if term.lead.preposition else (term, other.lead.preposition)
    )
    if preposition == "by" and term.kind is Kind.QUESTION:
        return voice_changed
    if term.lead.conjunction and other.lead.conjunction and preposition == last_preposition:
        return True
    if preposition == "to" and bare.lead.relative:
        return term.word.can_be_verb
    if preposition == "to":
        return term.verb and other.verb and previous.key not in ("stop", "remember", "forget")
    if term.kind is Kind.DATE:
        return preposition in _WHEN
    if previous is NO_TERM or previous.kind is Kind.QUESTION:
        return preposition in ("about", "of") or (previous is not NO_TERM and preposition in ("for", "on"))
    if bare.lead.pause and term.is_name:
        return preposition in ("in", "of")
    if bare.lead.auxiliary in grammar.DO:
        # The effects of tea, and what effects does tea have.
        return preposition == "of"
    # All of my cards; activation of the card, and activate the card.
    forms = {previous.word.form, (previous.partner or previous).word.form}
    nominalised = len(forms) == 2 and not forms.isdisjoint((Form.DERIVED, Form.ING))
    return preposition == "of" and (nominalised or previous.key in ("all", "both", "half"))


def _changed_voice(term: Term, other: Term) -> bool:
    """With its subject in place, a verb that changes voice turns the doer into the one done to."""
    passive, active = (term, other) if term.passive else (other, term)
    if active.lost_subject:
        return False
    return term.text != other.text or bool(passive.lead.auxiliary and not passive.lead.relative)


def _changed_tense(ours: str, theirs: str) -> bool:
    return _TENSELESS.isdisjoint((ours, theirs)) and (ours in grammar.PAST) != (theirs in grammar.PAST)


def _is_letter(term: Term, other: Term, previous: Term) -> bool:
    """The "a" of "vitamin a deficiency" is no article."""
    leads = term.lead, other.lead
    inside_compound = previous.word.part == "n" and not previous.verb and any(lead.empty for lead in leads)
    return inside_compound and any(lead.article == "a" for lead in leads)


def _changed_directions(order: Order) -> Difference | None:
    """Terms that traded places may trade prepositions, but not change them."""
    ours = {term.lead.preposition for term in order.relinked if not term.verb}
    theirs = {t.partner.lead.preposition for t in order.relinked if t.partner and not t.partner.verb}
    changed = ours ^ theirs
    replaced = len(ours - theirs - {""}) == len(theirs - ours - {""}) == 1
    if changed & {"from", "to"} or (replaced and not changed <= _WHERE | {"of"} and changed not in _KINDRED):
        sides = (" ".join(sorted(side - {""})) for side in (ours - theirs, theirs - ours))
        return Difference(cache_pb2.REFUSAL_REASON_DIRECTION, *sides)
    return None


def _changed_conjunctions(alignment: Alignment, order: Order) -> Difference | None:
    """A comma or a full stop may stand for "and". Neither "or" nor nothing at all may."""
    first, second = (
        " ".join("or" for term in reading.terms if term.lead.conjunction == "or")
        for reading in (alignment.first, alignment.second)
    )
    if first != second:
        return Difference(cache_pb2.REFUSAL_REASON_WORDING, first, second)
    for block in order.blocks:
        for term, other in zip(block[0].terms[1:], block[1].terms[1:], strict=True):
            ours, theirs = term.lead, other.lead
            if ours.conjunction == theirs.conjunction:
                continue
            bare = theirs if ours.conjunction else ours
            if bare.conjunction or not (bare.pause or bare.relative):
                return led(cache_pb2.REFUSAL_REASON_WORDING, term, ours.conjunction, theirs.conjunction)
    return None
