"""Terms that only one prompt has: which are harmless, and what to call the rest."""

from turnkeep.v1 import cache_pb2

from . import grammar
from .alignment import Alignment
from .refusal import Difference
from .terms import Reading, Term
from .tokens import Kind

LITERALS = {
    Kind.NUMBER: cache_pb2.REFUSAL_REASON_NUMBER,
    Kind.SYMBOL: cache_pb2.REFUSAL_REASON_SYMBOL,
    Kind.IDENTIFIER: cache_pb2.REFUSAL_REASON_IDENTIFIER,
    Kind.DATE: cache_pb2.REFUSAL_REASON_DATE,
    Kind.UNIT: cache_pb2.REFUSAL_REASON_UNIT,
}
_REASONS = {
    Kind.NEGATION: cache_pb2.REFUSAL_REASON_NEGATION,
    **LITERALS,
    Kind.QUESTION: cache_pb2.REFUSAL_REASON_QUESTION,
}
_PRICE = grammar.words("cost price")
_PRAISE = grammar.words("good best great top")


def drop_harmless(alignment: Alignment) -> None:
    """Removes the unpaired terms that the other prompt implies."""
    first, second = alignment.first, alignment.second
    ours, theirs = alignment.leftovers()
    if not ours and not theirs:
        return
    _pair_praise(ours, theirs)
    harmless = _harmless(first, second) | _harmless(second, first)
    for reading in (first, second):
        kept: list[Term] = []
        for term, following in zip(reading.terms, [*reading.terms[1:], None], strict=True):
            if term not in harmless:
                kept.append(term)
            elif following:
                following.lead.absorb(term.lead)
                following.lead.empty &= term.kind is not Kind.OWNER
                following.lost_subject = term.kind is Kind.PERSON or term.lost_subject
        reading.terms = kept


def _pair_praise(ours: list[Term], theirs: list[Term]) -> None:
    """ "Good books" and "the best books" ask for the same list."""
    if (
        len(found := [t for t in ours if t.key in _PRAISE])
        == 1
        == len(others := [t for t in theirs if t.key in _PRAISE])
    ):
        term, other = found[0], others[0]
        if not (term.partner or other.partner or term.capital or other.capital):
            term.partner, other.partner = other, term


def _harmless(reading: Reading, other: Reading) -> set[Term]:
    # A pronoun may be left out, but not replaced.
    replaced = {term.kind for term in other.terms if not term.partner}
    asks_price = reading.has(_PRICE) and other.has(_PRICE)
    procedure = "<method>" in reading.notes or reading.has({"why"})
    polite = "<polite>" in other.notes
    found = set()
    terms = reading.terms
    for at, term in enumerate(terms):
        if term.partner or term.verbatim:
            continue
        following = terms[at + 1] if at + 1 < len(terms) else None
        if term.kind is Kind.PERSON and Kind.PERSON not in replaced:
            subject = following and following.verb and not following.passive and not term.lead.preposition
            harmless = term.key == "it" or bool(subject and term.key in ("i", "you", "they"))
        elif term.kind is Kind.OWNER and Kind.OWNER not in replaced:
            harmless = _owner_is_implied(term, following, procedure)
        elif term.key == "how":
            harmless = asks_price and following is not None and following.key == "much"
        elif term.key == "much":
            harmless = asks_price and terms[at - 1].key == "how"
        elif term.key == "whether":
            harmless = polite and following is not None and following.key == "you"
        else:
            harmless = False
        if harmless:
            found.add(term)
    return found


def _owner_is_implied(owner: Term, owned: Term | None, procedure: bool) -> bool:
    """ "What is my balance" is not "what is a balance", but the steps to check one are the same."""
    if not owned or not owned.partner or owner.key in ("his", "her"):
        return False
    if procedure or owner.key == "its":
        return True
    return owner.key == "your" and owned.partner.lead.article == "the"


def name_difference(ours: list[Term], theirs: list[Term]) -> Difference:
    """The most telling way in which the leftovers differ."""
    for kind, reason in _REASONS.items():
        first, second = ([term for term in terms if term.kind is kind] for terms in (ours, theirs))
        if first or second:
            if kind is Kind.NUMBER and all(_is_serial(term) for term in first + second):
                reason = cache_pb2.REFUSAL_REASON_IDENTIFIER
            return Difference.of(reason, first, second)
    roots = {term.key: term for term in theirs}
    for term in ours:
        for opposite in term.word.opposites:
            if opposite in roots:
                return Difference.of(cache_pb2.REFUSAL_REASON_OPPOSITE, [term], [roots[opposite]])
    if not ours or not theirs:
        return Difference.of(cache_pb2.REFUSAL_REASON_CONSTRAINT, ours, theirs)
    first, second = ([term for term in terms if term.is_name] for terms in (ours, theirs))
    if first and second:
        return Difference.of(cache_pb2.REFUSAL_REASON_NAME, first, second)
    return Difference.of(cache_pb2.REFUSAL_REASON_WORDING, ours, theirs)


def _is_serial(number: Term) -> bool:
    return len(number.text) > 4 and number.text.isdigit() and not number.text.endswith("00")
