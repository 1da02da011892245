"""The names of the report's rows, by which targets find their timings."""

FLOOR = "Empty RPC"


def turnkeep_on(store: str) -> str:
    return f"Turnkeep on {store}"


def cache_row(contender: str, size: int) -> str:
    return f"{contender}, {size:,} entries"


def history_row(contender: str, length: int) -> str:
    return f"{contender}, {length:,} messages"
