"""Pairs each term with the same thing in the other prompt, in linear time."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass

from . import synonyms
from .lexicon import Form
from .terms import Reading, Term
from .tokens import Kind

_PRONOUNS = (Kind.PERSON, Kind.OWNER)
# How many candidates with one key are tried for a term.
_TRIES = 4


@dataclass(frozen=True, slots=True)
class Alignment:
    first: Reading
    second: Reading

    def leftovers(self) -> tuple[list[Term], list[Term]]:
        return _unpaired(self.first.terms), _unpaired(self.second.terms)

    def pairs(self) -> list[tuple[Term, Term]]:
        return [(term, term.partner) for term in self.first.terms if term.partner]


def align(first: Reading, second: Reading) -> Alignment:
    _Aligner(first.terms, second.terms, contrasts=not first.notes.isdisjoint(("<compare>", "<define>"))).run()
    return Alignment(first, second)


def _unpaired(terms: list[Term]) -> list[Term]:
    return [term for term in terms if not term.partner]


@dataclass(slots=True)
class _Aligner:
    first: list[Term]
    second: list[Term]
    # Whoever asks for a difference or a definition may be telling near synonyms apart.
    contrasts: bool

    def run(self) -> None:
        for terms in (self.first, self.second):
            for place, term in enumerate(terms):
                term.place = place
        self._pair_unique()
        if _unpaired(self.first) and _unpaired(self.second):
            self._pair_neighbours()
            self._pair_the_rest()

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
        for by_key in (True, False):
            waiting: dict[str, deque[Term]] = defaultdict(deque)
            for term in _unpaired(self.second):
                waiting[term.key if by_key else self._synonym(term, self.second)].append(term)
            waiting.pop("", None)
            for term in _unpaired(self.first):
                queue = waiting[term.key if by_key else self._synonym(term, self.first)]
                while queue and queue[0].partner:
                    queue.popleft()
                for at in range(min(len(queue), _TRIES)):
                    self._try(term, queue[at])

    def _synonym(self, term: Term, terms: list[Term]) -> str:
        """The word that stands for its group, if it has one."""
        if term.kind is not Kind.WORD or term.verbatim or term.capital or self.contrasts:
            return ""
        if term.verb:
            return synonyms.VERBS.get(term.key, "")
        # A compound has a sense of its own: a loan application, a Python package.
        before = terms[term.place - 1 : term.place] if term.lead.empty else []
        after = [other for other in terms[term.place + 1 : term.place + 2] if other.lead.empty]
        if term.word.part == "n" and any(
            other.kind is Kind.WORD and not other.verb for other in before + after
        ):
            return ""
        return synonyms.OTHERS.get(term.text.lower().removesuffix("s")) or synonyms.OTHERS.get(term.key, "")

    def _try(self, term: Term, other: Term) -> None:
        if term.partner or other.partner or (term.kind in _PRONOUNS) != (other.kind in _PRONOUNS):
            return
        if term.key != other.key or _same_thing(term, other):
            term.partner, other.partner = other, term


def _same_thing(term: Term, other: Term) -> bool:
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
    return _is_form_of(term, other) and _is_form_of(other, term)


def _case_matters(term: Term, other: Term) -> bool:
    """MB and Mb, CO and Co, Turkey and turkey, Apple and an apple."""
    if term.kind is Kind.UNIT:
        lower = term.text.islower()
        return not lower and (not other.text.islower() or term.text[0].islower())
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
