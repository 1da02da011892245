"""Stored values that cannot be read. An entry is named, so that it can be deleted."""

from types import TracebackType

from google.protobuf.message import DecodeError

from turnkeep.v1.errors_pb2 import ERROR_REASON_STORE_DAMAGED
from turnkeep_server.cache.stores.interface import EntryKey
from turnkeep_server.runtime.errors import CallError, store_damaged

_UNREADABLE = (ValueError, TypeError, AttributeError, LookupError, OverflowError, RecursionError, DecodeError)


def damaged_entry(key: EntryKey) -> CallError:
    return CallError(
        ERROR_REASON_STORE_DAMAGED,
        f"The cache entry {key.partition}{key.prompt_digest} is damaged and was left as it is. "
        "Delete it with Invalidate, or `turnkeep cache invalidate --entry`.",
    )


class decoding:
    """Within it, a value that is not what was written fails the call as damage to that entry or thing."""

    def __init__(self, what: EntryKey | str) -> None:
        self._what = what

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if isinstance(error, _UNREADABLE):
            what = self._what
            raise (store_damaged(what) if isinstance(what, str) else damaged_entry(what)) from None
