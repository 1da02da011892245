"""The records from which a pool learns. They are numbers only, so erasure has nothing to find in them."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from turnkeep_server.cache.learning.groups import PRIOR, Features
from turnkeep_server.runtime.call import now_us

AUDIT_RATE = 0.1


class Kind(IntEnum):
    MISS = 0  # The verdict on a candidate that was not served.
    AUDIT = 1  # On one that would have been.
    REPORT = 2  # A caller's word that a learned hit was wrong.
    CONTROL = 3  # The judge's answer to a question whose right answer is no.


# Stored data depends on this layout, and on what `groups.describe` puts in the features.
_RECORD = np.dtype(
    [
        ("kind", "u1"),
        ("wrong", "?"),
        ("seconds", "<i8"),
        ("budget", "<f8"),
        ("lookups", "<f4"),  # How many lookups it stands for, as one drawn from them.
        ("features", "<f4", len(PRIOR)),
    ]
)

Records = NDArray[np.void]


def encode(kind: Kind, wrong: bool, budget: float, lookups: float = 1, features: Features = PRIOR) -> bytes:
    return np.array((kind, wrong, now_us() // 10**6, budget, lookups, features), _RECORD).tobytes()


def decode(stored: Iterable[bytes]) -> Records:
    """Passes over damaged records: they are only a sample, and newer ones replace them."""
    records = np.frombuffer(b"".join(each for each in stored if len(each) == _RECORD.itemsize), _RECORD)
    sound = (np.abs(records["features"]) < 100).all(axis=1) & (records["kind"] <= max(Kind))
    sound &= (records["budget"] >= 0) & (records["budget"] <= 1)
    sound &= (records["lookups"] >= 1) & (records["lookups"] < 10**6)
    kept: Records = records[sound]
    return kept
