"""Blocks: the longest runs of paired terms that stand in the same order in both prompts."""

from dataclasses import dataclass

from .alignment import Alignment
from .terms import NO_TERM, Term
from .tokens import Kind


@dataclass(frozen=True, slots=True)
class Span:
    """A block as it stands in one prompt."""

    sequence: list[Term]
    start: int
    end: int

    def __len__(self) -> int:
        return self.end - self.start

    @property
    def terms(self) -> list[Term]:
        return self.sequence[self.start : self.end]

    @property
    def head(self) -> Term:
        return self.sequence[self.start]

    @property
    def tail(self) -> Term:
        return self.sequence[self.end - 1]

    @property
    def before(self) -> Term:
        return self.sequence[self.start - 1] if self.start else NO_TERM

    @property
    def after(self) -> Term:
        return self.sequence[self.end] if self.end < len(self.sequence) else NO_TERM

    def through(self, later: "Span") -> list[Term]:
        """The terms after this span, up to and including the head of a later one."""
        return self.sequence[self.end : later.start + 1]

    @property
    def is_simple(self) -> bool:
        """Without a conjunction, a sentence's end or a negation, whose reach a move would change."""
        terms = self.terms
        joined = any(term.lead.conjunction or term.lead.stop for term in terms[1:])
        return not joined and all(term.kind is not Kind.NEGATION for term in terms)


# A block in the first prompt and in the second.
Block = tuple[Span, Span]


def find_blocks(alignment: Alignment) -> list[Block]:
    """In the first prompt's order."""
    first = [term for term in alignment.first.terms if term.partner]
    second = [term for term in alignment.second.terms if term.partner]
    # A lone question word governs the whole prompt from anywhere.
    questions = [term for term in first + second if term.kind is Kind.QUESTION]
    if len(questions) == 2 and questions[0].partner is questions[1]:
        first.remove(questions[0])
        second.remove(questions[1])
    places: dict[Term | None, int] = {term: place for place, term in enumerate(second)}
    blocks, start = [], 0
    for end in range(1, len(first) + 1):
        if end == len(first) or places[first[end].partner] != places[first[end - 1].partner] + 1:
            there = places[first[start].partner]
            blocks.append((Span(first, start, end), Span(second, there, there + end - start)))
            start = end
    return blocks
