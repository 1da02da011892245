"""What the guard knows about single English words.

`wordnet.tsv.gz` has a line for each word, with these columns:

1. The word.
2. Its parts of speech, commonest first (noun, verb, adjective, adverb: n, v, a, r). A capital
   marks a part with at least a quarter of the word's uses.
3. Tags: `c` common, `P` usually a name, `p` sometimes a name, `u` a unit,
   `o` looks like a plural but is a word of its own.
4. Its opposites.
5. The verb or adjective that it restates.
6. The words that it is an irregular form of, each after its part of speech.
"""

import gzip
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, lru_cache
from importlib.resources import files

from . import synonyms


class Form(Enum):
    BASE = auto()
    S = auto()
    ING = auto()
    PAST = auto()
    DERIVED = auto()


@dataclass(frozen=True, slots=True)
class Word:
    # Shared by the forms of one word: activate, activated, activation.
    root: str
    form: Form = Form.BASE
    parts: str = ""
    tags: str = ""
    opposites: tuple[str, ...] = ()

    @property
    def part(self) -> str:
        """The commonest part of speech, or nothing for an unknown word."""
        return self.parts[:1].lower()

    @property
    def can_be_verb(self) -> bool:
        return "v" in self.parts or "V" in self.parts


UNKNOWN = Word("")


@cache
def _rows() -> dict[str, str]:
    text = gzip.decompress(files(__package__).joinpath("wordnet.tsv.gz").read_bytes()).decode()
    recent = {word: f"{parts}\tc\t\t\t" for word, parts in synonyms.RECENT.items()}
    return recent | dict(line.split("\t", 1) for line in text.splitlines())


def look_up(word: str) -> Word:
    """The entry for a lower-case word. An unknown word has no forms: https is not a plural."""
    word = synonyms.SPELLINGS.get(word, word)
    rows = _rows()
    if word in rows or any(base in rows for base in _bases(word)):
        return _entry(word)
    return UNKNOWN


# Only dictionary words get here, so this holds no identifiers or other private text.
@lru_cache(maxsize=20_000)
def _entry(word: str) -> Word:
    rows = _rows()
    if word not in rows:
        return _regular(word) or UNKNOWN
    parts, tags, opposites, root, irregular = rows[word].split("\t")
    own = Word(word, Form.BASE, parts, tags, tuple(opposites.split()))
    if word in synonyms.SPELLINGS:
        return own
    if "P" in tags or ("o" in tags and "n" in parts.lower()) or word in synonyms.UNINFLECTED:
        return own
    for base in irregular.split():
        # "Feed" and "bed" are listed as forms of rare verbs.
        if base[1:] in rows and (not parts or "c" in _plain(base[1:]).tags) and own.part != "v":
            return _inflected(base[1:], Form.S if base[0] == "n" else _form(word))
    if root:
        return Word(synonyms.SPELLINGS.get(root, root), Form.DERIVED, parts, tags, own.opposites)
    return (own.part != "v" and _regular(word)) or own


def _plain(word: str) -> Word:
    parts, tags, opposites, _, _ = _rows()[word].split("\t")
    root = synonyms.SPELLINGS.get(word, word)
    return Word(root, Form.BASE, parts, tags, tuple(opposites.split()))


def _form(word: str) -> Form:
    return Form.ING if word.endswith("ing") else Form.S if word.endswith("s") else Form.PAST


def _bases(word: str) -> list[str]:
    """What the word would be a regular form of, likeliest first."""
    if len(word) < 4:
        return []
    if word.endswith(("ies", "ied")):
        return [word[:-1], word[:-3] + "y"]
    if word.endswith(("ses", "xes", "zes", "ches", "shes", "oes")):
        return [word[:-1], word[:-2]]
    if word.endswith("s") and not word.endswith("ss"):
        return [word[:-1]]
    if word.endswith(("ed", "ing")):
        stem = word[:-2] if word.endswith("ed") else word[:-3]
        return [stem + "e", stem, stem[:-1]] if stem[-2:-1] == stem[-1] else [stem + "e", stem]
    return []


def _regular(word: str) -> Word | None:
    form, rows = _form(word), _rows()
    bases = [base for base in _bases(word) if base in rows and len(base) > 1]
    if form is Form.S:
        bases = [base for base in bases if {*_plain(base).parts.lower()} & {"n", "v"}]
    else:
        bases = [base for base in bases if _plain(base).can_be_verb]
    if not bases:
        return None
    base = max(bases, key=lambda base: "c" in _plain(base).tags)
    # Names have no forms: Williams is not William, nor HTTPS HTTP.
    return None if "P" in _plain(base).tags else _inflected(base, form)


def _inflected(base: str, form: Form) -> Word:
    if form is Form.S:
        word = _entry(base)
        form = Form.S if word.form is Form.BASE else word.form
        return Word(word.root, form, word.parts, word.tags, word.opposites)
    word = _plain(base)
    return Word(word.root, form, "V", "c" if "c" in word.tags else "", word.opposites)
