"""Compares the grammar around paired terms: prepositions, voice, tense, articles and conjunctions."""

from turnkeep.v1 import cache_pb2

from . import grammar
from .alignment import Alignment
from .lexicon import Form
from .order import Order
from .refusal import Difference
from .terms import NO_TERM, Reading, Term
from .tokens import Kind

_TENSELESS = grammar.words("be been being") | grammar.HAVE | {""}
_CONVERTING = grammar.words("convert translate")
_AGREEING = [{"was", "were"}, {"is", "are"}, {"is", "am"}, {"has", "have"}, {"does", "do"}]
# In terms, with a negation or an owner.
_LONGEST_PHRASE = 5


def changed_roles(alignment: Alignment, order: Order) -> Difference | None:
    previous = NO_TERM
    turned_passive = bool(order.relinked) and any(_became_agent(*pair) for pair in alignment.pairs())
    for term, other in alignment.pairs():
        ours, theirs = term.lead, other.lead
        if term.verbatim != other.verbatim or _changed_form(term, other, alignment.first):
            return Difference.of(cache_pb2.REFUSAL_REASON_WORDING, [term], [other])
        if previous.kind is Kind.PERSON and _changed_agreement(previous, term, other):
            return led(cache_pb2.REFUSAL_REASON_WORDING, term, ours.auxiliary, theirs.auxiliary)
        # A question word stays first when the voice changes: who painted it, by whom was it painted.
        if term in order.relinked or (turned_passive and term.kind is Kind.QUESTION):
            pass
        elif not _same_preposition(term, other, alignment.first):
            return led(cache_pb2.REFUSAL_REASON_DIRECTION, term, ours.preposition, theirs.preposition)
        elif term.passive != other.passive and not turned_passive:
            return led(cache_pb2.REFUSAL_REASON_DIRECTION, term, ours.auxiliary, theirs.auxiliary)
        elif _changed_tense(ours.auxiliary, theirs.auxiliary):
            return led(cache_pb2.REFUSAL_REASON_WORDING, term, ours.auxiliary, theirs.auxiliary)
        elif ours.article != theirs.article and _article_matters(term, other, previous, alignment.first):
            return led(cache_pb2.REFUSAL_REASON_WORDING, term, ours.article, theirs.article)
        previous = term
    return _changed_links(order) or _changed_conjunctions(alignment, order)


def led(reason: cache_pb2.RefusalReason, term: Term, ours: str, theirs: str) -> Difference:
    """A difference in the word before a paired term."""
    other = term.partner or term
    return Difference(reason, f"{ours} {term.text}".strip(), f"{theirs} {other.text}".strip())


def _became_agent(term: Term, other: Term) -> bool:
    return {term.lead.preposition, other.lead.preposition} == {"by", ""}


def _changed_form(term: Term, other: Term, reading: Reading) -> bool:
    """Is it raining, and does it rain; write a poem, and write poems."""
    forms = {term.word.form, other.word.form}
    if term.kind is not Kind.WORD:
        return False
    # It is paired with its synonyms to follow the roles, but to change a dress is not to alter it.
    if (term.key == "change") != (other.key == "change"):
        return True
    # Hardly is not hard, and government is not governance.
    if Form.DERIVED in forms and term.key == other.key:
        return term.text.lower().removesuffix("s") != other.text.lower().removesuffix("s")
    if len(forms) == 1:
        return False
    if Form.ING in forms:
        return "<method>" not in reading.notes and not _is_out_of_order(term, reading)
    commands = not reading.question and reading.terms[0].verb
    return forms == {Form.BASE, Form.S} and commands


def _changed_agreement(subject: Term, term: Term, other: Term) -> bool:
    """We was, and we were; he like, and he likes. The mistake may be what the prompt is about."""
    if subject.lead.auxiliary != (subject.partner or subject).lead.auxiliary:
        return False
    if term.lead.auxiliary or other.lead.auxiliary:
        return {term.lead.auxiliary, other.lead.auxiliary} in _AGREEING
    return term.verb and term.key == other.key and term.text.endswith("s") != other.text.endswith("s")


def _is_out_of_order(verb: Term, reading: Reading) -> bool:
    """A thing that is not working does not work. A person may just have the day off."""
    if verb.key != "work":
        return False
    before = reading.terms[max(verb.place - _LONGEST_PHRASE, 0) : verb.place]
    people = any(term.kind is Kind.PERSON and term.key != "it" for term in before)
    return not people and any(term.key == "not" for term in before)


def _same_preposition(term: Term, other: Term, reading: Reading) -> bool:
    pair = {term.lead.preposition, other.lead.preposition}
    # To get into a college is not to get to it.
    converts = pair == {"to", "into"} and reading.has(_CONVERTING)
    return len(pair) == 1 or converts or (pair == {"on", ""} and term.kind is Kind.DATE)


def _changed_tense(ours: str, theirs: str) -> bool:
    return _TENSELESS.isdisjoint((ours, theirs)) and (ours in grammar.PAST) != (theirs in grammar.PAST)


def _article_matters(term: Term, other: Term, previous: Term, reading: Reading) -> bool:
    articles = {term.lead.article, other.lead.article}
    # My doctor may be the doctor, but is not just a doctor.
    if "my" in articles:
        return "the" not in articles
    # What is the matter, and what is matter; a few, and few.
    follows_be = not grammar.BE.isdisjoint((term.lead.auxiliary, other.lead.auxiliary))
    asked_for = reading.question in ("what", "who", "whether") and (follows_be or previous is NO_TERM)
    if term.key in ("few", "little") or (asked_for and "the" in articles and not _is_definite(term, reading)):
        return True
    # The "a" of "vitamin a deficiency" is no article.
    in_compound = previous.word.part == "n" and not previous.verb and (term.lead.empty or other.lead.empty)
    return in_compound and "a" in articles


def _is_definite(term: Term, reading: Reading) -> bool:
    """With or without "the": the best plan, the capital of Peru, the cards that you take."""
    return term.is_superlative or (
        reading.question == "what"
        and any(
            (later.lead.preposition == "of" and (later.capital or later.kind is Kind.OWNER))
            or (later.kind is Kind.PERSON and not later.lead.preposition)
            for later in reading.terms[term.place + 1 : term.place + _LONGEST_PHRASE]
        )
    )


def _changed_links(order: Order) -> Difference | None:
    """Terms that traded places may trade prepositions or lose one, but not change them."""
    ours = {term.lead.preposition for term in order.relinked}
    theirs = {term.partner.lead.preposition for term in order.relinked if term.partner}
    changed = (ours ^ theirs) - {""}
    if len(changed) < 2 and changed.isdisjoint(("from", "to", "into")):
        return None
    sides = (" ".join(sorted(side - {""})) for side in (ours - theirs, theirs - ours))
    return Difference(cache_pb2.REFUSAL_REASON_DIRECTION, *sides)


def _changed_conjunctions(alignment: Alignment, order: Order) -> Difference | None:
    """A comma or a full stop may stand for "and", and for no other."""
    first, second = (
        " ".join(
            term.lead.conjunction for term in reading.terms[1:] if term.lead.conjunction in ("or", "but")
        )
        for reading in (alignment.first, alignment.second)
    )
    if first != second:
        return Difference(cache_pb2.REFUSAL_REASON_WORDING, first, second)
    for block in order.blocks:
        for term, other in zip(block[0].terms[1:], block[1].terms[1:], strict=True):
            ours, theirs = term.lead, other.lead
            joined = ours.conjunction == theirs.conjunction or (theirs if ours.conjunction else ours).pause
            if not joined or (ours.possessive != theirs.possessive and not (ours.empty or theirs.empty)):
                return Difference.of(cache_pb2.REFUSAL_REASON_WORDING, block[0].terms, block[1].terms)
    return None
