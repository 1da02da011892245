"""Fixed-width names for users' text, safe in any key, query or path."""

import hashlib


def digest(*parts: str | bytes) -> str:
    """32 hex digits. Stored data depends on this function: it must never change."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8))
        hasher.update(data)
    return hasher.hexdigest()[:32]
