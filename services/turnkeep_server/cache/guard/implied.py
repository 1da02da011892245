"""Terms that only one prompt has, and that the other implies. Every other leftover is a refusal."""

from collections.abc import Callable
from dataclasses import dataclass

from . import grammar
from .alignment import Alignment
from .grammar import words
from .lexicon import Form
from .terms import NO_TERM, Reading, Term
from .tokens import Kind

_PRICE = words("cost price")
_PRAISE = words("good best great top")
_HOW = words("how")
_GUIDANCE = words("tip advice guide tutorial instructions instruct")
_ADVICE = words("recommend suggest")
_JUDGEMENT = _PRAISE | words("whether favorite worst better most least")
# Nouns that only package what follows: "the main causes of".
_SHELLS = words(
    "type kind way thing reason cause difference advantage disadvantage benefit feature example step "
    "symptom effect factor option characteristic use function component part idea point problem method "
    "technique tip principle source"
)
_VAGUE = words("main major key various different several possible common typical important useful actual")


def drop_implied(alignment: Alignment) -> None:
    first, second = alignment.first, alignment.second
    ours, theirs = alignment.leftovers()
    if not ours and not theirs:
        return
    if not first.has({"whether"}):
        _pair(ours, _PRAISE, theirs, _PRAISE)
    if "<method>" in first.notes:
        _pair(ours, _HOW, theirs, _GUIDANCE)
    if "<method>" in second.notes:
        _pair(ours, _GUIDANCE, theirs, _HOW)
    implied = _implied(first, second) | _implied(second, first)
    for reading, other in ((first, second), (second, first)):
        kept: list[Term] = []
        for term, following in zip(reading.terms, [*reading.terms[1:], None], strict=True):
            if term not in implied:
                kept.append(term)
                continue
            if term.key in _PRAISE | _ADVICE and other.modals == ["should"] and not reading.modals:
                other.modals = []
            if following:
                following.lead.absorb(term.lead)
                following.lead.empty &= term.kind is not Kind.OWNER
                following.lost_subject = term.kind is Kind.PERSON or term.lost_subject
        reading.terms = kept


def _pair(ours: list[Term], our_keys: frozenset[str], theirs: list[Term], their_keys: frozenset[str]) -> None:
    """Good books are the best books, and tips for saving are how to save."""
    first = [term for term in ours if term.key in our_keys and not (term.verbatim or term.partner)]
    second = [term for term in theirs if term.key in their_keys and not (term.verbatim or term.partner)]
    if len(first) == len(second) == 1:
        first[0].partner, second[0].partner = second[0], first[0]
        if "how" in (first[0].key, second[0].key):
            first[0].kind = second[0].kind = Kind.QUESTION


@dataclass(frozen=True, slots=True)
class _Context:
    reading: Reading
    other: Reading
    keys: set[str]
    other_keys: set[str]
    # The kinds of the other prompt's leftovers: a pronoun may be left out, but not replaced.
    replaced: set[Kind]
    other_has_infinitive: bool

    @property
    def is_open(self) -> bool:
        """Whether it asks for a thing or a list, as opposed to yes or no."""
        return "whether" not in self.keys


def _implied(reading: Reading, other: Reading) -> set[Term]:
    context = _Context(
        reading,
        other,
        {term.key for term in reading.terms},
        {term.key for term in other.terms},
        {term.kind for term in other.terms if not term.partner},
        any(term.verb and term.lead.preposition == "to" for term in other.terms),
    )
    padded = [NO_TERM, *reading.terms, NO_TERM]
    return {
        term
        for before, term, after in zip(padded, padded[1:], padded[2:], strict=False)
        if not term.partner and not term.verbatim and (not term.capital or term.kind is not Kind.WORD)
        if before.kind is not Kind.NEGATION or term.kind is not Kind.WORD
        if any(rule(before, term, after, context) for rule in _RULES)
    }


def _is_subject(before: Term, term: Term, after: Term, context: _Context) -> bool:
    """Which cards do you accept, and which cards are accepted."""
    if term.kind is not Kind.PERSON or Kind.PERSON in context.replaced:
        return False
    if term.key == "it" or (term.key == "i" and before.key in _ADVICE):
        return True
    if term.lead.preposition or not (
        after.verb or after.is_adverb or after.key == "not" or after.lead.auxiliary
    ):
        return False
    repeated = term.place > 0 and bool(term.lead.conjunction or term.lead.pause)
    repeated &= term.key in context.other_keys or term.key in ("he", "she")
    return repeated or (
        after.lead.auxiliary not in grammar.BE and not after.passive and term.key in ("i", "you", "they")
    )


def _is_owner(before: Term, term: Term, after: Term, context: _Context) -> bool:
    """My balance is not a balance, but the steps to check either are the same."""
    if term.kind is not Kind.OWNER or Kind.OWNER in context.replaced or not after.partner:
        return False
    definite = after.partner.lead.article == "the"
    if term.key in ("his", "her"):
        return term.place > 2 and (definite or bool(term.lead.conjunction))
    acted_on = before.verb and "i" in context.keys and "i" in context.other_keys
    if (
        term.key == "its"
        or (term.key == "my" and acted_on)
        or "<method>" in context.reading.notes
        or "why" in context.keys
    ):
        return True
    return (term.key == "your" and definite) or (
        bool(term.lead.conjunction) and term.key in context.other_keys
    )


def _is_question_frame(before: Term, term: Term, after: Term, context: _Context) -> bool:
    if (term.key, after.key) == ("how", "much") or (before.key, term.key) == ("how", "much"):
        both_missing = not (before if term.key == "much" else after).partner
        return both_missing and not (_PRICE.isdisjoint(context.keys) or _PRICE.isdisjoint(context.other_keys))
    if term.key in _PRICE:
        # How much does it cost, and how much is it.
        return (
            term.verb
            and after.lead.preposition != "of"
            and "<amount>" in context.other.notes
            and "much" in context.keys
        )
    if term.key in ("calculate", "compute", "convert", "evaluate"):
        has_amount = after.kind is Kind.NUMBER and not after.lead.preposition
        return term.place == 0 and has_amount
    if term.key == "whether":
        return "<polite>" in context.other.notes and after.key == "you"
    # A judgement comes with its reasons, whether or not the prompt ends in "and why?".
    return term.key == "why" and after is NO_TERM and not _JUDGEMENT.isdisjoint(context.keys)


def _is_advice(before: Term, term: Term, after: Term, context: _Context) -> bool:
    """The best places to visit, places you recommend, and places I should visit."""
    if not context.is_open or (term.key not in _PRAISE and not (term.key in _ADVICE and term.verb)):
        return False
    if context.other.modals == ["should"] or not (_PRAISE | _ADVICE).isdisjoint(context.other_keys):
        return term.key in _ADVICE or _PRAISE.isdisjoint(context.other_keys)
    wants_options = after.partner is not None and after.partner.word.form is Form.S
    return term.key in _PRAISE and wants_options and context.other_has_infinitive


def _is_padding(before: Term, term: Term, after: Term, context: _Context) -> bool:
    key = term.key
    predicate = after.verb or after.word.part in ("a", "r")
    if term.text.lower() in _VAGUE:
        return context.is_open and after.lead.empty and after.key in _SHELLS
    if key in ("still", "already"):
        return predicate
    if key in ("so", "very"):
        return predicate and "why" in context.keys
    if key == "then":
        return "if" in context.keys
    if key == "much":
        return after.word.part == "a" and after.key.endswith(("er", "more", "less", "worse"))
    if key == "1":
        return after.partner is not None and after.partner.lead.article in ("a", "an") and after.lead.empty
    if key == "list":
        return after is NO_TERM and term.lead.empty and before.word.form is Form.S
    if key == "year":
        return after.kind is Kind.DATE and after.lead.empty
    if key in ("thing", "option"):
        return term.lead.empty and (
            before.key == "same" or (key == "option" and not _PRAISE.isdisjoint(context.keys))
        )
    if key in ("locate", "situate"):
        return term.passive and ("where" in context.keys or after.lead.preposition in ("in", "on", "at"))
    if key == "type":
        return "<kind>" in context.reading.notes and after.word.form is Form.S
    if key == "have":
        return (
            before.kind is Kind.PERSON
            and before.place > 1
            and (after is NO_TERM or bool(after.lead.preposition))
        )
    return (
        key == "available" and before.word.form is Form.S and context.is_open and bool(after.lead.preposition)
    )


def _is_repeated(before: Term, term: Term, after: Term, context: _Context) -> bool:
    """Which city is the largest city. But a list of lists is not a list."""
    if term.kind is not Kind.WORD or term.key not in context.other_keys or term.key in grammar.LINKS:
        return False
    plain = term.word.part == "n" and not term.verb and not term.lead.preposition and not term.lead.possessive
    return (
        plain
        and term.key not in (before.key, after.key)
        and not after.lead.possessive
        and not term.lead.conjunction
    )


_RULES: tuple[Callable[[Term, Term, Term, _Context], bool], ...] = (
    _is_subject,
    _is_owner,
    _is_question_frame,
    _is_advice,
    _is_padding,
    _is_repeated,
)
