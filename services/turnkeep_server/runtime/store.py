"""What the server needs of any store, whichever service it belongs to."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, kw_only=True)
class StoreOptions:
    """What a store's factory is given beside its URL."""

    timeout: float = 5.0  # Seconds to wait for the store.
    redis_prefix: str = "turnkeep"
    sqlite_erasure_delay: float = 0.0


class Store(Protocol):
    """Safe for many threads. Failures are `CallError`s; one that cannot open raises `StartupError`."""

    def ping(self) -> None:
        """Raises unless the store can serve. Called every second; it decides the health status."""

    def sweep(self) -> None:
        """Does a bounded amount of upkeep, such as removing what has expired. Called every second."""

    def close(self) -> None: ...
