"""Locks that give up with the call's deadline."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from turnkeep_server.runtime.call import seconds_left
from turnkeep_server.runtime.errors import CallError


@contextmanager
def holding(
    lock: "threading.Lock | threading.Semaphore", at_most: float, failure: CallError
) -> Iterator[None]:
    if not lock.acquire(timeout=seconds_left(at_most)):
        raise CallError(failure.reason, str(failure))
    try:
        # The caller may have left during the wait.
        seconds_left(at_most)
        yield
    finally:
        lock.release()


class KeyedLocks:
    """One lock a key, for as long as someone holds or awaits it."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()

    def __getitem__(self, key: Hashable) -> "threading.Lock":
        with self._guard:
            return self._locks.setdefault(key, threading.Lock())
