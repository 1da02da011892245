"""Identifiers as file names that mean nothing to any file system, and back."""

import base64
import hashlib
import re
from urllib.parse import unquote

_USER_FOLDER = "user="
_AGENT_FRAMEWORK_PREFIX = "~session-"
_MAX_LENGTH = 200
_HASH_LENGTH = 32

# Capitals are escaped because macOS and Windows take `A` and `a` for one name.
_ESCAPED = re.compile(
    r"[^a-z0-9_@.-]|\A[.-]|\.\Z|\A(?=(?:con|prn|aux|nul|com[0-9]|lpt[0-9])(?:\.|\Z))."  # Windows' devices
)


def _escape(identifier: str) -> str:
    return _ESCAPED.sub(lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), identifier)


def to_name(identifier: str) -> str:
    name = _escape(identifier)
    if len(name) <= _MAX_LENGTH:
        return name
    digest = hashlib.sha256(identifier.encode()).hexdigest()[:_HASH_LENGTH]
    return f"{name[: _MAX_LENGTH - _HASH_LENGTH - 1]}~{digest}"


def from_name(name: str) -> str:
    """Undoes `to_name`. Any other name, a shortened one included, stands for itself."""
    identifier = unquote(name)
    return identifier if name.isascii() and _escape(identifier) == name else name


def to_user_folder(user_id: str) -> str:
    return _USER_FOLDER + to_name(user_id)


def from_user_folder(name: str) -> str | None:
    return from_name(name.removeprefix(_USER_FOLDER)) if name.startswith(_USER_FOLDER) else None


def from_agent_framework_name(name: str) -> str:
    """`FileHistoryProvider` spells an id in base32 unless it is plain. A hashed one stands for itself."""
    folders, prefix, encoded = name.rpartition(_AGENT_FRAMEWORK_PREFIX)
    if not (prefix and encoded):
        return name
    try:
        return folders + base64.b32decode(encoded + "=" * (-len(encoded) % 8), casefold=True).decode()
    except ValueError:
        return name
