"""What a section found: timings, other figures, and the targets that follow from them."""

import operator
from dataclasses import dataclass, field
from typing import Literal

from benchmarks.timing import Timing

Relation = Literal["≤", "≥", "="]
_HOLDS = {"≤": operator.le, "≥": operator.ge, "=": operator.eq}


@dataclass(frozen=True)
class Figure:
    value: float
    unit: str


@dataclass(frozen=True)
class Target:
    name: str
    relation: Relation
    limit: float
    unit: str
    value: float | None  # None, like `met`, if the run left out what it needs.
    met: bool | None


@dataclass
class Findings:
    title: str
    method: str
    timings: dict[str, Timing] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    targets: list[Target] = field(default_factory=list)
    peer_wins: list[str] = field(default_factory=list)
    seconds: float = 0

    def figure(self, name: str, value: float, unit: str = "") -> None:
        self.figures[name] = Figure(value, unit)

    def target(
        self, name: str, value: float | None, relation: Relation, limit: float, unit: str = "×"
    ) -> None:
        met = None if value is None else _HOLDS[relation](value, limit)
        self.targets.append(Target(name, relation, limit, unit, value, met))

    def ratio(self, row: str, *to_the_sum_of: str) -> float | None:
        """Of medians. None if a row was not measured."""
        if not self.timings.keys() >= {row, *to_the_sum_of}:
            return None
        return self.timings[row].p50_ms / sum(self.timings[each].p50_ms for each in to_the_sum_of)

    def note_wins(self, ours: str, *peers: str) -> None:
        for peer in peers:
            if (ratio := self.ratio(ours, peer)) and ratio > 1:
                self.peer_wins.append(f"{peer}: {ratio:.2f}× as fast as {ours}")
