"""Reads a store's URL."""

from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from urllib.parse import unquote

from turnkeep_server.runtime.errors import StartupError

_REDIS_SCHEMES = {"redis", "rediss", "redis+cluster", "rediss+cluster"}


class StoreKind(Enum):
    SQLITE = auto()
    FILES = auto()
    REDIS = auto()


@dataclass(frozen=True)
class StoreUrl:
    kind: StoreKind
    text: str = field(repr=False)  # May hold a password.
    shown: str  # Safe to print.
    path: Path | None = None


def parse_store_url(text: str) -> StoreUrl:
    scheme, _, rest = text.partition("://")
    if text == "memory://":
        return StoreUrl(StoreKind.SQLITE, text, text)
    if scheme in _REDIS_SCHEMES and rest:
        # A password may hold an unescaped `?` or `@`, so nothing around those is safe to show.
        return StoreUrl(StoreKind.REDIS, text, f"{scheme}://")
    if scheme == "sqlite" and rest.startswith("/") and rest.strip("/"):
        # As in SQLAlchemy: three slashes lead a relative path, and four an absolute one.
        path = Path(rest[1:]).expanduser().absolute()
        return StoreUrl(StoreKind.SQLITE, text, f"sqlite:///{path}", path)
    if scheme == "file" and rest.startswith("/") and rest.strip("/"):
        path = Path("/" + unquote(rest).lstrip("/"))
        return StoreUrl(StoreKind.FILES, text, f"file://{path}", path)
    raise StartupError(
        "The store must be sqlite:///RELATIVE/PATH, sqlite:////ABSOLUTE/PATH, memory://, "
        "file:///ABSOLUTE/DIR, redis://HOST, rediss://HOST, redis+cluster://HOST or rediss+cluster://HOST."
    )
