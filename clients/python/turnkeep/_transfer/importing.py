"""Imports one file's conversations: all of them, or none."""

import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import IO

from turnkeep._clients import HistoryClient
from turnkeep._errors import ConflictError, InvalidInputError, NotFoundError, ServiceError
from turnkeep._transfer.conversation import Conversation, UserState
from turnkeep.v1 import errors_pb2
from turnkeep.v1.history_pb2 import IMPORT_OUTCOME_IMPORTED, ImportOutcome, ImportSessionResponse

_REFUSALS = (
    errors_pb2.ERROR_REASON_INVALID_FIELD,
    errors_pb2.ERROR_REASON_LIMIT_EXCEEDED,
    errors_pb2.ERROR_REASON_SESSION_EXISTS,
)


def import_all(
    history: HistoryClient, conversations: Iterable[Conversation], report: Callable[[int, int], None]
) -> Counter[str]:
    """Counts `imported`, `identical` and `expired` sessions, and imported `messages` and `user_states`.

    InvalidInputError means that the file is at fault, and none of it was kept. After any other error the
    sessions imported so far stay, each whole, for the next attempt to skip.
    """
    # The file is read to its end before the first write, and may be larger than memory.
    with tempfile.TemporaryFile() as spool:
        taken: list[int] = []
        free: list[int] = []
        for conversation in conversations:
            (taken if _exists(history, conversation) else free).append(spool.tell())
            pickle.dump(conversation, spool)
        counts: Counter[str] = Counter()
        created = []
        try:
            # Names that are taken go first: a clash is then found before anything is written.
            for done, conversation in enumerate(_load(spool, taken + free), 1):
                reply = _send(history, conversation)
                if isinstance(conversation, UserState):
                    counts["user_states"] += reply.outcome == IMPORT_OUTCOME_IMPORTED
                else:
                    counts[ImportOutcome.Name(reply.outcome).removeprefix("IMPORT_OUTCOME_").lower()] += 1
                if reply.outcome == IMPORT_OUTCOME_IMPORTED:
                    counts["messages"] += reply.message_count
                    session = conversation.session
                    created.append((session.user_id, session.session_id, reply.etag))
                report(done, len(taken) + len(free))
        except InvalidInputError as error:
            if kept := _take_back(history, created):
                raise InvalidInputError(f"{error} Kept, as they are in use already: {kept}.") from None
            raise
    return counts


def _load(spool: IO[bytes], offsets: list[int]) -> Iterator[Conversation]:
    for offset in offsets:
        spool.seek(offset)
        yield pickle.load(spool)


def _exists(history: HistoryClient, conversation: Conversation) -> bool:
    session = conversation.session
    try:
        if isinstance(conversation, UserState):
            return bool(history.get_user_state(user_id=session.user_id).state)
        history.get_session(user_id=session.user_id, session_id=session.session_id)
    except NotFoundError:
        return False
    except ServiceError as error:
        # A name that is refused here is refused again, with its place, before anything is written.
        if error.reason not in _REFUSALS:
            raise
    return True


def _send(history: HistoryClient, conversation: Conversation) -> ImportSessionResponse:
    session, messages, place = conversation
    user_state = isinstance(conversation, UserState)
    # One deadline covers the whole stream, so a large session gets a second more for each mebibyte.
    patient = history.with_options(timeout=history._timeout + conversation.encoded_bytes() // 2**20)
    try:
        return patient.import_session(session=session, messages=messages, user_state=user_state)
    except ServiceError as error:
        if not _blames_input(error):
            raise
        where = f"{place}: " if place else ""
        what = (
            f"the state of {session.user_id[:80]!r}" if user_state else f"session {session.session_id[:80]!r}"
        )
        raise InvalidInputError(f"{where}{what}: {error}") from None


def _blames_input(error: ServiceError) -> bool:
    # gRPC itself refuses an oversized piece, and gives no reason.
    oversized = error.code.name == "RESOURCE_EXHAUSTED" and not error.reason
    return oversized or error.reason in _REFUSALS


def _take_back(history: HistoryClient, created: list[tuple[str, str, str]]) -> list[str]:
    """Deletes what this attempt created, sparing sessions that somebody has written to since."""
    kept = []
    for user_id, session_id, etag in created:
        try:
            if session_id:
                history.delete_session(user_id=user_id, session_id=session_id, etag=etag)
            else:
                history.delete_user_state(user_id=user_id, etag=etag)
        except ConflictError:
            kept.append(session_id or f"the state of {user_id}")
    return kept
