"""Reuse and wrong answers at every setting, and the best setting that the pairs can vouch for."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from turnkeep._calibration.bounds import trials_needed, upper_bound
from turnkeep._calibration.pairs import Pair
from turnkeep._clients import CacheClient
from turnkeep.v1 import cache_pb2

MODES = ("strict", "lenient", "off")
DISTANCES = [step / 200 for step in range(20)] + [step / 100 for step in range(10, 51)]
CONFIDENCE = 0.95
# Picking the best of three modes takes three chances. Distances cost none: errors only grow with them.
_RISK = (1 - CONFIDENCE) / len(MODES)
_PAIRS_A_CALL = 20
# Prompts that the embedder reads alike, such as two that differ in case, are this close after rounding.
_NO_DISTANCE = 1e-5


@dataclass(frozen=True)
class Compared:
    pair: Pair
    comparison: cache_pb2.Comparison

    @property
    def distance(self) -> float | None:
        return self.comparison.distance if self.comparison.HasField("distance") else None

    @property
    def is_repeat(self) -> bool:
        return self.distance is not None and self.distance <= _NO_DISTANCE

    def verdict(self, guard: str) -> cache_pb2.GuardVerdict:
        if guard == "off":
            return cache_pb2.GuardVerdict(accepted=True)
        return self.comparison.strict if guard == "strict" else self.comparison.lenient

    def hits(self, guard: str, max_distance: float) -> bool:
        return self.distance is not None and self.distance <= max_distance and self.verdict(guard).accepted


@dataclass(frozen=True)
class Setting:
    guard: str
    max_distance: float
    reused: int
    wrong: int
    # Shares of the pairs labelled same and different, or None if there are none.
    reuse_rate: float | None
    wrong_rate: float | None
    wrong_rate_bound: float


@dataclass(frozen=True)
class Calibration:
    compared: list[Compared]
    same_pairs: int
    different_pairs: int
    different_pairs_needed: int
    max_wrong_rate: float
    settings: list[Setting]
    outcome: Literal["recommended", "too_few_pairs", "no_safe_setting"]
    recommended: Setting | None

    @property
    def examined(self) -> Setting:
        """The setting whose mistakes are listed: the recommended one, or else the service's default."""
        return self.recommended or self.setting("strict", 0.1)

    def setting(self, guard: str, max_distance: float) -> Setting:
        return next(s for s in self.settings if (s.guard, s.max_distance) == (guard, max_distance))

    def mistakes(self, *, same: bool) -> list[Compared]:
        """The pairs with this label that the examined setting gets wrong, closest first."""
        setting = self.examined
        found = [
            each
            for each in self.compared
            if each.pair.same == same and each.hits(setting.guard, setting.max_distance) != same
        ]
        return sorted(found, key=lambda each: (each.distance is None, each.distance))


def compare_pairs(cache: CacheClient, pairs: Sequence[Pair]) -> Iterator[Compared]:
    for start in range(0, len(pairs), _PAIRS_A_CALL):
        batch = pairs[start : start + _PAIRS_A_CALL]
        reply = cache.compare(pairs=[{"cached_prompt": pair.a, "prompt": pair.b} for pair in batch])
        yield from map(Compared, batch, reply.comparisons)


def score(compared: list[Compared], max_wrong_rate: float) -> Calibration:
    same = [each for each in compared if each.pair.same]
    different = [each for each in compared if not each.pair.same]
    settings = [setting for guard in MODES for setting in _settings(guard, same, different)]
    # A setting that reuses only repeats is safe whatever its guard, and matches nothing by meaning.
    reworded = [each for each in same if not each.is_repeat]
    useful = [s for s in settings if any(each.hits(s.guard, s.max_distance) for each in reworded)]
    safe = [setting for setting in useful if setting.wrong_rate_bound <= max_wrong_rate]
    # Among equals `max` keeps the first, which is the strictest and the closest.
    best = max(safe, key=lambda setting: (setting.reused, -setting.wrong), default=None)
    needed = trials_needed(max_wrong_rate, _RISK)
    unproven = any((setting.wrong_rate or 0) < max_wrong_rate for setting in useful)
    too_few = unproven or not reworded or len(different) < needed
    return Calibration(
        compared,
        len(same),
        len(different),
        needed,
        max_wrong_rate,
        settings,
        "recommended" if best else "too_few_pairs" if too_few else "no_safe_setting",
        best,
    )


def _settings(guard: str, same: list[Compared], different: list[Compared]) -> Iterator[Setting]:
    reusable, mistaken = (
        sorted(each.distance for each in group if each.distance is not None and each.verdict(guard).accepted)
        for group in (same, different)
    )
    for distance in DISTANCES:
        reused, wrong = bisect_right(reusable, distance), bisect_right(mistaken, distance)
        yield Setting(
            guard,
            distance,
            reused,
            wrong,
            reused / len(same) if same else None,
            wrong / len(different) if different else None,
            upper_bound(wrong, len(different), _RISK),
        )
