"""Makes a write land once: read, check the request id, decide, and commit if nothing came between."""

import itertools
import json
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from turnkeep.v1.errors_pb2 import ERROR_REASON_REQUEST_ID_REUSED
from turnkeep_server.history import etags
from turnkeep_server.history.draft import Draft
from turnkeep_server.history.stores.interface import HistoryStore, Query, SessionKey
from turnkeep_server.runtime.call import seconds_left
from turnkeep_server.runtime.checks import check_identifier
from turnkeep_server.runtime.digest import digest
from turnkeep_server.runtime.errors import CallError, store_unavailable
from turnkeep_server.runtime.locks import KeyedLocks, holding

_LONGEST_WAIT = 60.0
_CONTENDED = store_unavailable("other writes keep the session busy")

# The fields of a write's response. A receipt stores them, so they hold only numbers and the etag.
Outcome = dict[str, Any]


class Attempt(NamedTuple):
    """What tells a retry from another write."""

    id_digest: str
    content_digest: str


def attempt_of(request: Any) -> Attempt | None:
    """Takes any write request. Its etag is a precondition, not content, so a retry may carry another."""
    check_identifier("request_id", request.request_id)
    etag = request.etag
    check_identifier("etag", etag)
    if not request.request_id:
        return None
    request.etag = ""
    content = digest(request.DESCRIPTOR.name, request.SerializeToString(deterministic=True))
    request.etag = etag
    return Attempt(digest(request.request_id), content)


class Writer:
    def __init__(self, store: HistoryStore) -> None:
        self._store = store
        # Writers in one process queue here, so that only replicas ever race.
        self._locks = KeyedLocks()

    def write(
        self, key: SessionKey, attempt: Attempt | None, query: Query, decide: Callable[[Draft], Outcome]
    ) -> Outcome:
        """`decide` may run more than once."""
        if attempt:
            query = replace(query, receipt=attempt.id_digest)
        with holding(self._locks[key], _LONGEST_WAIT, _CONTENDED):
            for _ in _tries():
                snapshot = self._store.read(key, query)
                if attempt and snapshot and snapshot.receipt:
                    return _replay(snapshot.receipt, attempt)
                draft = Draft(key, snapshot)
                outcome = decide(draft) | {"etag": draft.head.etag}
                receipt = (
                    (attempt.id_digest, json.dumps([attempt.content_digest, outcome])) if attempt else None
                )
                if self._store.commit(key, draft.to_change(receipt)):
                    return outcome
        raise store_unavailable("other writes keep the session busy")

    def delete(self, key: SessionKey, attempt: Attempt | None, etag: str) -> bool:
        with holding(self._locks[key], _LONGEST_WAIT, _CONTENDED):
            for _ in _tries():
                snapshot = self._store.read(key, Query(receipt=attempt.id_digest if attempt else None))
                if snapshot is None:
                    return False
                if snapshot.receipt:
                    raise _reused()
                etags.check_etag(etag, Draft(key, snapshot).read_etag)
                if self._store.delete(key, snapshot.revision):
                    return True
        raise store_unavailable("other writes keep the session busy")


def _tries() -> Iterator[None]:
    give_up = time.monotonic() + _LONGEST_WAIT
    for lost in itertools.count():
        yield
        if time.monotonic() > give_up:
            return
        # Barely growing: a replica that waits longer only loses more often to one that does not.
        time.sleep(seconds_left(random.uniform(0, min(lost, 4) / 1000)))


def _replay(receipt: str, attempt: Attempt) -> Outcome:
    content_digest, outcome = json.loads(receipt)
    if content_digest != attempt.content_digest:
        raise _reused()
    return {**outcome, "replayed": True}


def _reused() -> CallError:
    return CallError(
        ERROR_REASON_REQUEST_ID_REUSED,
        "request_id was used before, for a different write. Use a new one for each write.",
        "request_id",
    )
