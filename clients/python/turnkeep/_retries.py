"""The one loop that repeats a call while its service is unavailable."""

import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from turnkeep._errors import UnavailableError

T = TypeVar("T")

_FIRST_PAUSE = 0.1


async def retried(
    call: Callable[[], Awaitable[T]],
    sleep: Callable[[float], Awaitable[None]],
    should_retry: Callable[[UnavailableError, int], bool],
    longest_pause: float = 2.0,
) -> T:
    """`should_retry` is given each failure, and how many there have been."""
    pause, failures = _FIRST_PAUSE, 0
    while True:
        try:
            return await call()
        except UnavailableError as error:
            failures += 1
            if not should_retry(error, failures):
                raise
        # Callers that failed together should not all come back together.
        await sleep(pause * random.uniform(1, 1.25))
        pause = min(2 * pause, longest_pause)
