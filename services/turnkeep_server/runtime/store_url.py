"""Reads a store's URL."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from turnkeep_server.runtime.errors import StartupError

REDIS_SCHEMES = ("redis", "rediss", "redis+cluster", "rediss+cluster")

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]{0,31}")


@dataclass(frozen=True)
class StoreUrl:
    scheme: str
    text: str = field(repr=False)  # May hold a password.
    shown: str  # Safe to print.
    path: Path | None = None


def parse_store_url(text: str) -> StoreUrl:
    """Takes any scheme. Each service knows which it has a store for."""
    scheme, marker, rest = text.partition("://")
    if scheme in ("sqlite", "file") and rest.startswith("/") and rest.strip("/"):
        if scheme == "file":
            path = Path("/" + unquote(rest).lstrip("/"))
            return StoreUrl(scheme, text, f"file://{path}", path)
        # As in SQLAlchemy: three slashes lead a relative path, and four an absolute one.
        path = Path(rest[1:]).expanduser().absolute()
        return StoreUrl(scheme, text, f"sqlite:///{path}", path)
    malformed = scheme in ("sqlite", "file") or (scheme in REDIS_SCHEMES and not rest)
    if malformed or not (marker and _SCHEME.fullmatch(scheme)) or (scheme == "memory" and rest):
        raise unknown_store()
    # A password may hold an unescaped `?` or `@`, so nothing around those is safe to show.
    return StoreUrl(scheme, text, f"{scheme}://")


def unknown_store() -> StartupError:
    return StartupError(
        "The store must be sqlite:///RELATIVE/PATH, sqlite:////ABSOLUTE/PATH, memory://, redis://HOST, "
        "rediss://HOST, redis+cluster://HOST or rediss+cluster://HOST. History also takes "
        "file:///ABSOLUTE/DIR, postgresql://HOST/DATABASE and the scheme of any store that is installed."
    )
