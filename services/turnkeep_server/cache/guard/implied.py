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
_AMOUNT = _PRICE | words("fee charge fare salary worth")
_PRAISE = words("good best great top")
_HOW = words("how")
_GUIDANCE = words("tip advice guide tutorial instructions instruct help")
_ADVICE = words("recommend suggest")
_JUDGEMENT = _PRAISE | words("whether favorite worst better most least")
# Words so general that adding one narrows nothing. Replacing one with another may.
_LIGHT_VERBS = words("get have make do use take go come become feel help try want locate situate belong")
_LIGHT_NOUNS = words("thing type kind option list someone something")
_LIGHT_ADVERBS = words("so very much then still already away")
# What anyone would do with the thing asked for: the best phone to buy.
_OBVIOUS_USES = words("buy visit read watch see choose")
_VAGUE = words("main major key various different several possible common typical important useful actual")
_COMMANDS = words("calculate compute convert evaluate find name show")


def drop_implied(alignment: Alignment) -> None:
    first, second = alignment.first, alignment.second
    ours, theirs = alignment.leftovers()
    if not ours and not theirs:
        return
    if not first.has({"whether"}):
        _pair(ours, _PRAISE, theirs, _PRAISE)
    _pair(ours, _PRICE, theirs, _PRICE)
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
    # The kinds and parts of speech of the other prompt's leftovers: a word may be left out, not replaced.
    replaced: set[Kind | str]
    shares_verb: bool
    other_has_infinitive: bool

    @property
    def is_open(self) -> bool:
        """Whether it asks for a thing or a list, as opposed to yes or no."""
        return "whether" not in self.keys


def _class_of(term: Term) -> Kind | str:
    return term.kind if term.kind is not Kind.WORD else "v" if term.verb else term.word.part


def _implied(reading: Reading, other: Reading) -> set[Term]:
    context = _Context(
        reading,
        other,
        {term.key for term in reading.terms},
        {term.key for term in other.terms},
        {_class_of(term) for term in other.terms if not term.partner},
        any(term.verb and term.partner for term in other.terms),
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
    told = after is NO_TERM and "<explain>" in context.reading.notes
    recipient = term.text == "me" and (told or (term.place == 1 and after.lead.article))
    if (
        (term.key == "it" and not term.lead.preposition)
        or recipient
        or (term.key == "i" and before.key in _ADVICE)
    ):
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
    key, notes = term.key, context.other.notes
    if (key, after.key) == ("how", "much") or (before.key, key) == ("how", "much"):
        both_missing = not (before if key == "much" else after).partner
        priced = not _AMOUNT.isdisjoint(context.keys) or _asks_for_price(context.reading)
        return both_missing and priced and not _AMOUNT.isdisjoint(context.other_keys)
    if key in _PRICE:
        # How much does it cost, and how much is it.
        framing = term.verb or before is NO_TERM or after is NO_TERM
        return framing and _asks_for_price(context.other) and _PRICE.isdisjoint(context.other_keys)
    if key in _COMMANDS:
        bare_object = not after.lead.preposition and after.kind is not Kind.OWNER
        return (
            term.place == 0 and bare_object and (after.kind is Kind.NUMBER or key in ("find", "name", "show"))
        )
    if key == "how":
        return "<compare>" in notes or ("<wish>" in notes and "<method>" in context.reading.notes)
    if key == "when":
        return term.kind is Kind.QUESTION and before is NO_TERM and _asks_for_time(context.other)
    if key == "mean":
        return term.verb and after is NO_TERM and "<explain>" in notes
    if key == "whether":
        return "<polite>" in notes and after.key == "you"
    # A judgement comes with its reasons, whether or not the prompt ends in "and why?".
    return key == "why" and after is NO_TERM and not _JUDGEMENT.isdisjoint(context.keys)


def _asks_for_price(reading: Reading) -> bool:
    """How much is a ticket, but not how much is 5 kg in pounds, or how much is too much."""
    measures = any(term.kind in (Kind.UNIT, Kind.SYMBOL) or term.key == "much" for term in reading.terms[2:])
    return "<amount>" in reading.notes and not measures


def _asks_for_time(reading: Reading) -> bool:
    """What is the best time to go."""
    return any(term.key in ("time", "deadline") for term in reading.terms[:2])


def _is_advice(before: Term, term: Term, after: Term, context: _Context) -> bool:
    """The best places to visit, places you recommend, and places I should visit."""
    if not context.is_open or (term.key not in _PRAISE and not (term.key in _ADVICE and term.verb)):
        return False
    if context.other.modals == ["should"] or not (_PRAISE | _ADVICE).isdisjoint(context.other_keys):
        return term.key in _ADVICE or _PRAISE.isdisjoint(context.other_keys)
    wants_options = after.partner is not None and after.partner.word.form is Form.S
    return term.key in _PRAISE and wants_options and context.other_has_infinitive


def _is_light_verb(before: Term, term: Term, after: Term, context: _Context) -> bool:
    """Safe to take, and safe. As the only verb, it counts: to have a compiler is not to be one."""
    if (
        term.lead.conjunction
        or after.lead.conjunction
        or "v" in context.replaced
        or not term.word.can_be_verb
    ):
        return False
    infinitive = term.lead.preposition == "to"
    if term.key in _OBVIOUS_USES:
        return infinitive and not (after.lead.empty or _PRAISE.isdisjoint(context.keys))
    if term.key not in _LIGHT_VERBS or not (term.verb or infinitive):
        return False
    # To make a payment is to pay, but to get a refund is not to refund.
    if term.key in ("get", "have", "take") and after.lead.article and after.partner and after.partner.verb:
        return False
    owns = term.key == "have" and after is NO_TERM
    becomes = term.key in ("become", "locate", "situate")
    return context.shares_verb or infinitive or owns or becomes


def _is_padding(before: Term, term: Term, after: Term, context: _Context) -> bool:
    key = term.key
    if term.text.lower() in _VAGUE:
        return context.is_open and after.lead.empty and after.word.form is Form.S
    if key == "ever":
        # The best joke ever, and have you ever been. But "is it ever open" is not "is it open".
        return context.is_open or context.reading.past
    if key in _LIGHT_ADVERBS:
        return before.key != "how" and after.key != "much" and _LIGHT_ADVERBS.isdisjoint(context.other_keys)
    if key in _LIGHT_NOUNS:
        framing = after.lead.preposition == "of" and after.word.form is Form.S
        return (
            "n" not in context.replaced and not term.verb and (framing or _closes_phrase(before, term, after))
        )
    if key in ("1", "per"):
        return after.partner is not None and after.partner.lead.article in ("a", "an") and after.lead.empty
    if key == "year":
        return after.kind is Kind.DATE and after.lead.empty
    if key == "by":
        return before.passive and "who" in context.keys
    return key == "available" and before.word.form is Form.S and context.is_open


def _closes_phrase(before: Term, term: Term, after: Term) -> bool:
    """The best thing, and a films list. A blood type is more than blood."""
    follows = before.word.part == "a" or before.word.form is Form.S or term.key.startswith("some")
    return follows and not after.lead.empty and after.lead.preposition != "of"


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
    _is_light_verb,
    _is_padding,
    _is_repeated,
)
