"""Finds a word in one prompt whose opposite stands in the other."""

from collections.abc import Iterator
from functools import cache

from turnkeep.v1 import cache_pb2

from .lexicon import Word, look_up
from .refusal import Difference
from .terms import Term

# Opposites that WordNet lacks. Each word before a slash is the opposite of each word after it.
_MORE = """
    enable activate allow unblock unfreeze / disable deactivate block freeze, start resume / stop pause,
    add create install / remove delete uninstall, login / logout, upload / download, upgrade / downgrade,
    increase raise / decrease reduce lower, accept approve / decline reject deny, deposit / withdraw,
    encrypt / decrypt, encode / decode, show / hide, open / close closed, before / after, above over / below
    under, earliest oldest / latest newest, cheapest / dearest, more most / less fewer least fewest,
    highest largest biggest longest / lowest smallest shortest, higher larger bigger longer / lower smaller
    shorter, inbound incoming / outbound outgoing, arrive arrival / depart departure
"""
# These turn a verb around, and are often read as the grammar before the next word.
_PARTICLES = (("on", "off"), ("in", "out"), ("up", "down"))


@cache
def _more() -> dict[str, set[str]]:
    table: dict[str, set[str]] = {}
    for group in _MORE.split(","):
        sides = [{look_up(word).root or word for word in side.split()} for side in group.split("/")]
        for side, other in (sides, sides[::-1]):
            for root in side:
                table.setdefault(root, set()).update(other - side)
    return table


def opposites_of(root: str, entry: Word) -> Iterator[str]:
    yield from entry.opposites
    yield from sorted(_more().get(root, ()))


def opposed(ours: list[Term], theirs: list[Term]) -> Difference | None:
    """Among the terms that only one prompt has."""
    for terms, others in ((ours, theirs), (theirs, ours)):
        roots = {form: other for other in others for form in (other.key, other.text.lower())}
        for term in terms:
            for opposite in opposites_of(term.key, term.word):
                if other := roots.get(opposite):
                    first, second = (term, other) if terms is ours else (other, term)
                    return Difference.of(cache_pb2.REFUSAL_REASON_OPPOSITE, [first], [second])
    return None


def opposed_particles(first: list[str], second: list[str]) -> Difference | None:
    """Turn sync on, and turn sync off: one stands where the other did."""
    for pair in _PARTICLES:
        for ours, theirs in (pair, pair[::-1]):
            traded = first.count(ours) > second.count(ours) and second.count(theirs) > first.count(theirs)
            if traded and not _words_before(ours, first).isdisjoint(_words_before(theirs, second)):
                return Difference(cache_pb2.REFUSAL_REASON_OPPOSITE, ours, theirs)
    return None


def _words_before(particle: str, words: list[str]) -> set[str]:
    return {before for before, word in zip(["", *words], words, strict=False) if word == particle}
