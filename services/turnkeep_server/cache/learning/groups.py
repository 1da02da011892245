"""Entries whose answers the judge found alike form a group. A prompt deep inside one is safe to answer."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from turnkeep_server.cache.stores.interface import Entry

HORIZON = 0.5  # No learned hit is further, and no entry beyond it is a neighbour.

_BLUR = 0.02  # Added to distances, so that ratios of very small ones stay moderate.
_PULL = 3  # A neighbour at twice the distance counts an eighth as much.

Features = tuple[float, ...]
# The log odds of a wrong answer before any evidence, as weights of the features that `describe` returns.
PRIOR: Features = (2.0, 1.0, 0.5, 0.5, -0.5, 0.0, -0.5, 0.0)


class Neighbour(NamedTuple):
    distance: float
    entry: Entry


class Link(NamedTuple):
    """What is known of an entry that was stored for learning. It holds none of a user's words."""

    judge: str
    group: str  # When groups merge, the lower name stays. An older group's is lower.
    reach: float = 2.0  # A prompt this far away needed a tool, or was refused.

    def encode(self) -> str:
        return f"{self.judge}:{self.group}:{self.reach!r}"

    @classmethod
    def alone(cls, entry: Entry, judge: str) -> Link:
        return cls(judge, f"{entry.stored_us:014x}{entry.key.prompt_digest[:4]}")

    @classmethod
    def of(cls, entry: Entry, judge: str) -> Link:
        """What another judge linked does not count."""
        try:
            linked_by, group, reach = entry.link.split(":")
            if linked_by == judge:
                return cls(judge, group, float(reach))
        except ValueError:
            pass
        return cls.alone(entry, judge)


def by_group(neighbours: Sequence[Neighbour], judge: str) -> list[list[Neighbour]]:
    """Takes neighbours closest first. Returns their groups, the one with the most pull first."""
    groups: defaultdict[str, list[Neighbour]] = defaultdict(list)
    for each in neighbours:
        if each.distance <= HORIZON:
            groups[Link.of(each.entry, judge).group].append(each)
    return sorted(groups.values(), key=_pull, reverse=True)


def describe(candidate: Neighbour, groups: Sequence[Sequence[Neighbour]], searched: int) -> Features:
    """`searched` is how many neighbours were asked for."""
    own = next(group for group in groups if any(each is candidate for each in group))
    everyone = [each.distance for group in groups for each in group]
    # All that is known of an entry that the search did not return is that it is no closer than this.
    unseen = max(everyone) if len(everyone) >= searched else HORIZON
    rival = min((group[0].distance for group in groups if group is not own), default=unseen)
    ally = min((each.distance for each in own if each is not candidate), default=unseen)
    # The first unseen entry is as likely to be a rival as not.
    against = sum(_pull(group) for group in groups if group is not own) + (unseen + _BLUR) ** -_PULL / 2
    distances = candidate.distance, own[0].distance, ally, rival, unseen
    return 1.0, *map(_log, distances), math.log(_pull(own) / against), math.log(len(own))


def _log(distance: float) -> float:
    return math.log(distance + _BLUR)


def _pull(group: Sequence[Neighbour]) -> float:
    return sum((each.distance + _BLUR) ** -_PULL for each in group)
