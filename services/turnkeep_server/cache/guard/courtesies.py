"""Leaves out the clauses that only greet, thank or apologise."""

from itertools import groupby

from .grammar import words
from .tokens import Kind, Token

_BREAKS = (Kind.PAUSE, Kind.STOP)
# A courtesy has one of these, and no other words but their companions.
_ANCHORS = words(
    "hi hello hey greetings dear thanks thank thx cheers regards sorry apologies excuse pardon "
    "appreciate appreciated grateful"
)
_COMPANIONS = _ANCHORS | words(
    "a advance again all am and any ask assistance assistant be best bother bothering everyone folks for "
    "friend greatly guys help helping i in it kind lot madam many me much or question really sir so support "
    "team the there time to trouble very would you your"
)


def without_courtesies(tokens: list[Token]) -> list[Token]:
    kept: list[Token] = []
    # After "Reply to this:", a greeting is the subject.
    introduced = False
    # So is the one right after "Is this polite?".
    pointed_at = False
    for is_break, run in groupby(tokens, lambda token: token.kind in _BREAKS):
        clause = list(run)
        if is_break:
            introduced |= bool(kept) and any(token.text == ":" for token in clause)
        if (is_break and not kept) or (not (introduced or pointed_at) and _is_courtesy(clause)):
            continue
        if not is_break:
            pointed_at = any(token.value in ("this", "following") for token in clause)
        kept += clause
    return kept


def _is_courtesy(clause: list[Token]) -> bool:
    if any(token.value not in _COMPANIONS or token.verbatim for token in clause):
        return False
    values = [token.value for token in clause]
    # "Thank the team" and "would you be grateful" ask for something.
    asks = values[0] == "would" or (values[0] == "thank" and values[1:2] != ["you"])
    return not asks and not _ANCHORS.isdisjoint(values)
