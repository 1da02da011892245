"""What the guard answers, and the difference that it rests on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from turnkeep.v1 import cache_pb2

_LONGEST_SIDE = 80


@dataclass(frozen=True)
class Refusal:
    reason: cache_pb2.RefusalReason
    # The words that differ, the prompt's before the cached prompt's. Users' text: never log it.
    detail: str


class _Written(Protocol):
    text: str


@dataclass(frozen=True, slots=True)
class Difference:
    reason: cache_pb2.RefusalReason
    first: str
    second: str

    @classmethod
    def of(
        cls, reason: cache_pb2.RefusalReason, first: Sequence[_Written], second: Sequence[_Written]
    ) -> "Difference":
        return cls(reason, " ".join(item.text for item in first), " ".join(item.text for item in second))

    def refusal(self, *, flipped: bool) -> Refusal:
        sides = (self.second, self.first) if flipped else (self.first, self.second)
        return Refusal(self.reason, " vs ".join(map(_quoted, sides)))


def _quoted(words: str) -> str:
    if not words:
        return "nothing"
    if len(words) > _LONGEST_SIDE:
        words = words[:_LONGEST_SIDE] + "…"
    # A lone surrogate could not travel in a proto string.
    return '"' + words.encode(errors="replace").decode() + '"'
