"""A prompt as the guard compares it: terms that carry meaning, each with the grammar before it."""

from dataclasses import dataclass, field

from .grammar import UNLISTED
from .lexicon import UNKNOWN, Form, Word
from .tokens import Kind


@dataclass(slots=True)
class Lead:
    """The function words and punctuation between a term and the one before."""

    preposition: str = ""
    conjunction: str = ""
    article: str = ""
    auxiliary: str = ""
    # The term before owns this one.
    possessive: bool = False
    relative: bool = False
    pause: bool = False
    stop: bool = False
    empty: bool = True


@dataclass(slots=True, eq=False)
class Term:
    text: str
    # Terms with one key are the same thing, perhaps in different forms.
    key: str
    kind: Kind
    lead: Lead
    word: Word = UNKNOWN
    verbatim: bool = False
    capital: bool = False
    verb: bool = False
    passive: bool = False
    # The same thing in the other prompt, and this term's place in its own.
    partner: "Term | None" = None
    place: int = 0

    @property
    def is_name(self) -> bool:
        unknown = not self.word.parts and self.key not in UNLISTED
        return self.kind is Kind.WORD and (self.capital or unknown or "P" in self.word.tags)

    @property
    def is_adverb(self) -> bool:
        return self.word.part == "r"

    @property
    def is_superlative(self) -> bool:
        return self.key.endswith(("est", "worst")) and self.word.part in ("a", "")

    @property
    def is_inflected_verb(self) -> bool:
        return self.word.form in (Form.ING, Form.PAST)


# Stands beyond either end of a prompt.
NO_TERM = Term("", "", Kind.STOP, Lead(pause=True, stop=True, empty=False))


@dataclass(slots=True)
class Reading:
    terms: list[Term] = field(default_factory=list)
    modals: list[str] = field(default_factory=list)
    # What the phrase table noted, such as "<method>" for a question about how to do something.
    notes: set[str] = field(default_factory=set)
    past: bool = False
    # The first question word, with "whether" for a question that takes yes or no.
    question: str = ""

    @property
    def has_subject_matter(self) -> bool:
        return any(term.kind not in (Kind.QUESTION, Kind.PERSON, Kind.OWNER) for term in self.terms)

    def has(self, keys: frozenset[str] | set[str]) -> bool:
        return any(term.key in keys for term in self.terms)
