"""What the server needs of any store, whichever service it belongs to."""

from typing import Protocol


class Store(Protocol):
    """Safe for many threads. Failures are `CallError`s; one that cannot open raises `StartupError`."""

    def ping(self) -> None:
        """Raises unless the store can serve. Called every second; it decides the health status."""

    def sweep(self) -> None:
        """Does a bounded amount of upkeep, such as removing what has expired. Called every second."""

    def close(self) -> None: ...
