"""Pairs each term with the same thing in the other prompt, in linear time."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass

from . import grammar, synonyms
from .lexicon import Form
from .terms import Reading, Term
from .tokens import Kind

_PRONOUNS = (Kind.PERSON, Kind.OWNER)
# How many candidates with one key or sense are tried for a term.
_TRIES = 4


@dataclass(frozen=True, slots=True)
class Alignment:
    first: Reading
    second: Reading
    # Even an article then belongs to the question.
    translates: bool

    def leftovers(self) -> tuple[list[Term], list[Term]]:
        return _unpaired(self.first.terms), _unpaired(self.second.terms)

    def pairs(self) -> list[tuple[Term, Term]]:
        return [(term, term.partner) for term in self.first.terms if term.partner]


def align(first: Reading, second: Reading) -> Alignment:
    topics = grammar.ABOUT_WORDS.intersection([term.text.lower() for term in first.terms + second.terms])
    _Aligner(first.terms, second.terms, about_words=bool(topics), contrasts="<compare>" in first.notes).run()
    return Alignment(first, second, translates=not topics.isdisjoint(("translate", "say")))


def _unpaired(terms: list[Term]) -> list[Term]:
    return [term for term in terms if not term.partner]


@dataclass(slots=True)
class _Aligner:
    first: list[Term]
    second: list[Term]
    about_words: bool
    # Whoever asks for a difference may be telling near synonyms apart.
    contrasts: bool

    def run(self) -> None:
        for terms in (self.first, self.second):
            for place, term in enumerate(terms):
                term.place = place
        self._pair_unique()
        if _unpaired(self.first) and _unpaired(self.second):
            self._pair_neighbours()
            self._pair_the_rest()
            self._pair_misspellings()

    def _pair_unique(self) -> None:
        counts = Counter(term.key for term in self.first + self.second)
        others = {term.key: term for term in self.second}
        for term in self.first:
            if counts[term.key] == 2 and term.key in others:
                self._try(term, others[term.key])

    def _pair_neighbours(self) -> None:
        """A repeated word goes with the copy that has the same neighbour, in its own phrase if it can."""
        for within_phrase in (True, False):
            for step in (-1, 1):
                for term in self.first[::step]:
                    if not term.partner:
                        continue
                    here, there = term.place + step, term.partner.place + step
                    if not (0 <= here < len(self.first) and 0 <= there < len(self.second)):
                        continue
                    neighbour, other = self.first[here], self.second[there]
                    joined = (neighbour if step == 1 else term).lead.empty
                    if neighbour.key == other.key and (joined or not within_phrase):
                        self._try(neighbour, other)

    def _pair_the_rest(self) -> None:
        waiting: dict[str, deque[Term]] = defaultdict(deque)
        for term in _unpaired(self.second):
            for label in (term.key, *self._senses(term)):
                waiting[label].append(term)
        for by_key in (True, False):
            for term in _unpaired(self.first):
                for label in [term.key] if by_key else self._senses(term):
                    queue = waiting[label]
                    while queue and queue[0].partner:
                        queue.popleft()
                    for at in range(min(len(queue), _TRIES)):
                        self._try(term, queue[at])

    def _pair_misspellings(self) -> None:
        if self.about_words:
            return
        for ours, theirs in ((self.first, self.second), (self.second, self.first)):
            unknown = [t for t in _unpaired(ours) if t.kind is Kind.WORD and not t.word.parts and _is_long(t)]
            if not unknown:
                continue
            common = {_letters(t): t for t in _unpaired(theirs) if "c" in t.word.tags and _is_long(t)}
            for term in unknown:
                other = common.get(_letters(term))
                if other and not other.partner and abs(len(term.text) - len(other.text)) <= 1:
                    term.partner, other.partner = other, term

    def _senses(self, term: Term) -> list[str]:
        if term.verbatim or self.about_words or self.contrasts:
            return []
        if term.kind in _PRONOUNS:
            return [f"the asker as {term.kind}"] if term.generic or term.key in ("i", "my") else []
        if term.key in ("if", "when", "whether") and term.kind is Kind.WORD:
            return ["condition"]
        if term.kind is not Kind.WORD or term.capital:
            return []
        if term.verb and term.word.part != "v":
            return [sense for sense in term.word.senses if sense[0] == "v"]
        parts = term.word.parts
        nominal = bool(term.lead.article) and not term.is_inflected_verb
        return [
            sense
            for sense in term.word.senses
            if (sense[1] == ":" or sense[0].upper() in parts) and not (nominal and sense[0] == "v")
        ]

    def _try(self, term: Term, other: Term) -> None:
        if term.partner or other.partner or (term.kind in _PRONOUNS) != (other.kind in _PRONOUNS):
            return
        if term.key == other.key:
            same = self._same_thing(term, other)
        else:
            same = not (_has_other_sense(term, self.first) or _has_other_sense(other, self.second))
        if same:
            term.partner, other.partner = other, term

    def _same_thing(self, term: Term, other: Term) -> bool:
        """Whether two spellings of one key mean the same."""
        if term.text == other.text:
            return True
        same_letters = term.text.lower() == other.text.lower()
        if term.verbatim or other.verbatim:
            return same_letters and not (term.verbatim and other.verbatim)
        if same_letters:
            return not _case_matters(term, other) and not _case_matters(other, term)
        if term.kind is not Kind.WORD or other.kind is not Kind.WORD:
            return True
        if self.about_words and term.text.lower() not in grammar.ABOUT_WORDS:
            return False
        return _is_form_of(term, other) and _is_form_of(other, term)


def _has_other_sense(term: Term, terms: list[Term]) -> bool:
    if term.key not in synonyms.AMBIGUOUS:
        return False
    before = terms[term.place - 1 : term.place] if term.lead.empty else []
    after = [other for other in terms[term.place + 1 : term.place + 2] if other.lead.empty]
    if term.verb:
        return any(other.is_name for other in after)
    return any(other.word.part in ("n", "") and other.kind is Kind.WORD for other in before + after)


def _is_long(term: Term) -> bool:
    return len(term.text) > 5 and term.text.islower() and not term.verbatim


def _letters(term: Term) -> tuple[str, frozenset[str], str]:
    """The same for a word with two letters swapped, or with a letter doubled or undoubled."""
    return term.text[:1], frozenset(term.text), term.text[-1:]


def _case_matters(term: Term, other: Term) -> bool:
    """MB and Mb, CO and Co, Turkey and turkey, Apple and an apple."""
    if term.kind is Kind.UNIT:
        return (not other.text.islower() and not term.text.islower()) or term.text[
            0
        ].islower() > term.text.islower()
    if term.kind is not Kind.WORD or not term.capital:
        return False
    if not other.text.islower():
        return len(term.text) == 2 and other.capital
    if not term.text.istitle() or "c" not in term.word.tags:
        return False
    two_senses = "p" in term.word.tags and "P" not in term.word.tags
    return (two_senses and not term.lead.empty) or (
        other.lead.article in ("a", "an") and not term.lead.article
    )


def _is_form_of(term: Term, other: Term) -> bool:
    """A park is not parking, and Roberts is not Robert."""
    if "P" in term.word.tags or (term.capital and ("p" in term.word.tags or "c" not in term.word.tags)):
        return False
    if term.word.form in (Form.BASE, Form.S) and other.is_inflected_verb:
        return term.verb
    return True
