"""Exact nearest-neighbour search over one partition's vectors, in memory."""

from collections.abc import Iterable

import numpy as np

from turnkeep_server.cache.stores.interface import Vector


class BadRow(Exception):
    """Its argument is the row's id."""


class Matrix:
    """Has room for half as many rows again. Once full it is rebuilt, which also sheds dead rows."""

    def __init__(self, rows: int, dimensions: int) -> None:
        capacity = rows + rows // 2 + 4
        self._vectors = np.empty((capacity, dimensions), np.float32)
        self._ids = np.empty(capacity, np.int64)
        self._penalties = np.zeros(capacity, np.float32)  # Minus infinity for a dead row.
        self._size = 0
        self.last_id = 0
        self.bytes = self._vectors.nbytes + 512

    def extend(self, rows: Iterable[tuple[int, bytes]]) -> bool:
        """Takes rows by rising id. False if they do not fit. A vector of the wrong width is a `BadRow`."""
        for row_id, vector in rows:
            if self._size == len(self._ids):
                return False
            if len(vector) != self._vectors.strides[0]:
                raise BadRow(row_id)
            self._vectors[self._size] = np.frombuffer(vector, "<f4")
            self._ids[self._size] = self.last_id = row_id
            self._size += 1
        return True

    def closest(self, vector: Vector, limit: int) -> list[int]:
        scores = self._vectors[: self._size] @ vector + self._penalties[: self._size]
        best = np.argpartition(scores, -limit)[-limit:] if self._size > limit else np.arange(self._size)
        # A damaged vector may score NaN. It is returned, so that its entry can be named.
        return [int(self._ids[row]) for row in best if scores[row] != -np.inf]

    def bury(self, ids: list[int]) -> None:
        rows = np.searchsorted(self._ids[: self._size], ids)
        self._vectors[rows], self._penalties[rows] = 0, -np.inf
