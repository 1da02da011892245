"""How much each section measures."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Plan:
    small: int = 10_000  # Cache entries in one scope.
    large: int = 100_000
    tenants: tuple[int, int] = (5, 60_000)  # How many share a SQLite cache, and the entries of each.
    held_out: int = 2_000  # Texts, and as many paraphrases, that no cache holds.
    lengths: tuple[int, int, int] = (100, 1_000, 10_000)  # Messages in a session.
    sessions: tuple[int, int] = (100, 100_000)  # In a tenant.
    rounds: int = 50
    lookups_a_round: int = 20
    turns_a_round: int = 10
    callers: int = 64
    load_rounds: int = 5
    load_seconds: float = 1.0  # Of each contender, in each round.
    starts: int = 5
    soak_seconds: float = 600
    appendfsync: str = "everysec"
    data: Path | None = None
    peers: bool = True

    @property
    def lookups(self) -> int:
        """Each round has one more than it counts, to warm up."""
        return self.rounds * (self.lookups_a_round + 1)

    @property
    def turns(self) -> int:
        return self.rounds * (self.turns_a_round + 1)


TINY = Plan(
    small=100,
    large=300,
    tenants=(2, 100),
    held_out=20,
    lengths=(20, 30, 40),
    sessions=(100, 110),
    rounds=2,
    lookups_a_round=4,
    turns_a_round=2,
    callers=4,
    load_rounds=1,
    load_seconds=0.1,
    starts=1,
    soak_seconds=0.5,
    peers=False,
)
