"""Shares what is scarce among tenants, so that one cannot starve another."""

import threading
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

from turnkeep_server.runtime.call import current_call, seconds_left
from turnkeep_server.runtime.errors import CallError, overloaded


def _tenant() -> str:
    call = current_call.get()
    return call.tenant if call else ""


class Gate:
    """Counts the work in flight, and refuses what is past the limit.

    A tenant that is alone may take it all, and nothing can be taken back. So a margin beyond the
    limit is kept for tenants below their equal share, and none of them gets over half of what is left.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.capacity = limit + max(limit // 4, 2)
        self._lock = threading.Lock()
        self._held: Counter[str] = Counter()
        self.in_flight = 0

    @contextmanager
    def admit(self, what: str, tenant: str | None = None) -> Iterator[None]:
        """The tenant is that of this thread's call, unless one is given."""
        tenant = _tenant() if tenant is None else tenant
        with self._lock:
            if self.in_flight >= self._limit and not self._is_owed_a_place(tenant):
                raise overloaded(f"{self._limit} {what}")
            self.in_flight += 1
            self._held[tenant] += 1
        try:
            yield
        finally:
            with self._lock:
                self.in_flight -= 1
                self._held[tenant] -= 1
                if not self._held[tenant]:
                    self._held.pop(tenant)

    def _is_owed_a_place(self, tenant: str) -> bool:
        share = self._limit // (len(self._held) + (tenant not in self._held))
        return self._held[tenant] < min(share, self.capacity - self.in_flight)


class Workers:
    """Lets a few threads work at once. Those that wait take turns by tenant, and not by arrival."""

    def __init__(self, count: int) -> None:
        self._idle = count
        self._lock = threading.Lock()
        self._waiting: dict[str, deque[threading.Event]] = {}  # In the order of their turns.

    @contextmanager
    def turn(self, at_most: float, failure: CallError) -> Iterator[None]:
        if not self._acquire(_tenant(), seconds_left(at_most)):
            raise CallError(failure.reason, str(failure))
        try:
            seconds_left(0)  # The caller may have left during the wait.
            yield
        finally:
            self._release()

    def _acquire(self, tenant: str, seconds: float) -> bool:
        with self._lock:
            if self._idle:
                self._idle -= 1
                return True
            self._waiting.setdefault(tenant, deque()).append(granted := threading.Event())
        granted.wait(seconds)
        with self._lock:
            if not granted.is_set():
                self._waiting[tenant].remove(granted)
                if not self._waiting[tenant]:
                    del self._waiting[tenant]
            return granted.is_set()

    def _release(self) -> None:
        with self._lock:
            if not self._waiting:
                self._idle += 1
                return
            tenant = next(iter(self._waiting))
            queue = self._waiting.pop(tenant)
            queue.popleft().set()
            if queue:
                self._waiting[tenant] = queue
