"""An etag is two random halves. The first, its era, changes only when a message is deleted."""

from secrets import token_hex

from turnkeep.v1.errors_pb2 import ERROR_REASON_ETAG_MISMATCH
from turnkeep_server.runtime.errors import CallError

# Not empty, so that a writer who read an unknown session still writes conditionally.
ABSENT = "absent"


def new_era() -> str:
    return f"{token_hex(8)}-{token_hex(8)}"


def next_in_era(etag: str) -> str:
    return f"{era(etag)}-{token_hex(8)}"


def era(etag: str) -> str:
    return etag.partition("-")[0]


def check_etag(expected: str, current: str) -> None:
    if expected and expected != current:
        raise CallError(
            ERROR_REASON_ETAG_MISMATCH, "etag is stale: the session has changed. Read it again.", "etag"
        )
