"""Finds the clauses at either end of a prompt that only greet, thank or apologise."""

import re
from itertools import takewhile

from .grammar import words

_CLAUSE_END = re.compile(r"(?<=[,.!?:;\n])(?=\s)|(?<=\n)(?=\S)")
# A courtesy has one of these, and no other words but their companions.
_ANCHORS = words("hi hello hey dear thanks thank thx regards sorry apologies excuse appreciated")
_COMPANIONS = _ANCHORS | words(
    "a advance again all and any be best bother everyone for help in kind lot many me much so support "
    "team there to very would you your"
)
_OPENER = re.compile(r"ok|okay|please|good (morning|afternoon|evening)|(i have a |one )?(quick )?question")


def split_courtesies(text: str) -> tuple[str, str, str]:
    """The opening, the request and the closing. A prompt with nothing but courtesies is all request."""
    clauses = _CLAUSE_END.split(text)
    if len(clauses) == 1 or (start := len(list(takewhile(_opens, clauses)))) == len(clauses):
        return "", text, ""
    end = len(clauses) - len(list(takewhile(_is_courtesy, reversed(clauses))))
    return "".join(clauses[:start]), "".join(clauses[start:end]).strip(), "".join(clauses[end:])


def _bare(clause: str) -> str:
    return clause.strip().rstrip(",.!:;").lower()


def _opens(clause: str) -> bool:
    return _is_courtesy(clause) or bool(_OPENER.fullmatch(_bare(clause)))


def _is_courtesy(clause: str) -> bool:
    said = _bare(clause).split()
    # "Thank everyone" asks for something.
    asks = said[:1] == ["thank"] and said[1:2] != ["you"]
    return not said or (_COMPANIONS.issuperset(said) and not _ANCHORS.isdisjoint(said) and not asks)
