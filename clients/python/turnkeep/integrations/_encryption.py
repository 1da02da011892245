"""Keeps the Agents SDK's `EncryptedSession` from deleting items for which it has the wrong key.

Its `pop_item` pops until an item decrypts, and checks the key first only for `SQLiteSession`. Other
sessions are given neither the key nor a hook, so the wrapper is looked for among the callers. If a later
SDK is built otherwise, none is found and nothing is checked.
"""

import inspect
from collections.abc import Callable

from turnkeep.formats._shared import Json

_CALLER = "EncryptedSession.pop_item"


def callers_key_check() -> Callable[[Json], None]:
    """A check that raises cryptography's `InvalidToken` for an item that the caller's key did not sign."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_qualname != _CALLER:
        frame = frame.f_back
    cipher = getattr(frame.f_locals.get("self"), "cipher", None) if frame else None

    def check(item: Json) -> None:
        if cipher and item.get("__enc__") == 1 and isinstance(item.get("payload"), str):
            # Unlike decrypting, this accepts an expired item, which the wrapper means to drop.
            cipher.extract_timestamp(item["payload"].encode())

    return check
