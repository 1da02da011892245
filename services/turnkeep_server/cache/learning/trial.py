"""What a miss's ticket carries for the judge: which entry to compare with the fresh answer, and why."""

from __future__ import annotations

import struct
from dataclasses import dataclass

from turnkeep_server.cache.learning.groups import PRIOR, Features

_LAYOUT = struct.Struct(f"<16sqddd???{len(PRIOR)}d")


@dataclass(frozen=True, slots=True)
class Trial:
    # The candidate, which is in the partition of the ticket's own key.
    prompt_digest: str
    stored_us: int
    distance: float
    budget: float
    features: Features | None  # None for a shadow of a hit that evidence had no part in.
    would_hit: bool = False  # An audit, unless it is a shadow.
    shadow: bool = False
    lookups: float = 1  # How many it stands for.

    def encode(self) -> bytes:
        return _LAYOUT.pack(
            bytes.fromhex(self.prompt_digest),
            *(self.stored_us, self.distance, self.budget, self.lookups),
            *(self.would_hit, self.shadow, self.features is not None),
            *(self.features or PRIOR),
        )

    @classmethod
    def decode(cls, data: bytes) -> Trial:
        """Raises ValueError for what no lookup could have made."""
        if len(data) != _LAYOUT.size:
            raise ValueError
        name, stored_us, distance, budget, lookups, would_hit, shadow, weighed, *rest = _LAYOUT.unpack(data)
        in_range = 0 <= distance <= 2 and 0 <= budget <= 1 and 1 <= lookups <= 100
        if not (in_range and all(abs(value) < 100 for value in rest)):
            raise ValueError
        features = tuple(rest) if weighed else None
        return cls(name.hex(), stored_us, distance, budget, features, would_hit, shadow, lookups)
