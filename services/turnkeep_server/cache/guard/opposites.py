"""Finds a word in one prompt whose opposite stands in the other."""

from functools import cache
from itertools import pairwise

from turnkeep.v1 import cache_pb2

from .lexicon import look_up
from .refusal import Difference
from .terms import Term
from .tokens import Token

# Opposites that WordNet lacks. Each word before a slash is the opposite of each word after it.
_MORE = """
    enable activate allow unblock unfreeze / disable deactivate block freeze, start resume / stop pause,
    add create install / remove delete uninstall, login / logout, upload / download, upgrade / downgrade,
    increase raise / decrease reduce lower, accept approve / decline reject deny, deposit / withdraw,
    encrypt / decrypt, encode / decode, show / hide, open / close closed, before / after,
    above over / below under, earliest oldest / latest newest, more most / less fewer least fewest,
    highest largest biggest longest / lowest smallest shortest, arrive arrival / depart departure,
    higher larger bigger longer / lower smaller shorter, inbound incoming / outbound outgoing,
    enable activate / off, on / disable deactivate
"""
# These turn a verb around, and are often read as the grammar before the next word.
_PARTICLES = {"on": "off", "off": "on", "in": "out", "out": "in", "up": "down", "down": "up"}


@cache
def _more() -> dict[str, set[str]]:
    table: dict[str, set[str]] = {}
    for group in _MORE.split(","):
        sides = [{look_up(word).root or word for word in side.split()} for side in group.split("/")]
        for side, other in (sides, sides[::-1]):
            for root in side:
                table.setdefault(root, set()).update(other - side)
    return table


def opposed(ours: list[Term], theirs: list[Term]) -> Difference | None:
    """Among the terms that only one prompt has."""
    for terms, others in ((ours, theirs), (theirs, ours)):
        roots = {form: other for other in others for form in (other.key, other.text.lower())}
        for term in terms:
            for opposite in (*term.word.opposites, *sorted(_more().get(term.key, ()))):
                if other := roots.get(opposite):
                    first, second = (term, other) if terms is ours else (other, term)
                    return Difference.of(cache_pb2.REFUSAL_REASON_OPPOSITE, [first], [second])
    return None


def opposed_particles(first: list[Token], second: list[Token]) -> Difference | None:
    """Turn sync on, and turn sync off: one stands where the other did."""
    ours, theirs = (
        {(before.value, token.value) for before, token in pairwise(tokens)} for tokens in (first, second)
    )
    ours, theirs = ours - theirs, theirs - ours
    for before, particle in sorted(ours):
        if (before, opposite := _PARTICLES.get(particle, "")) in theirs:
            return Difference(cache_pb2.REFUSAL_REASON_OPPOSITE, particle, opposite)
    return None
