"""Reads sessions whole while writers run."""

from collections.abc import Iterator

from turnkeep._clients import HistoryClient
from turnkeep._errors import TurnkeepError
from turnkeep._transfer.conversation import Conversation
from turnkeep.v1.history_pb2 import Session
from turnkeep.v1.message_pb2 import Message

_PAGE_SIZE = 1000
_ATTEMPTS = 10
FIELDS_VERSION = 2


def session_pages(
    history: HistoryClient, user_id: str | None, page_size: int = _PAGE_SIZE
) -> Iterator[list[Session]]:
    """A user's sessions, or everyone's for None."""
    token = ""
    while True:
        page = history.list_sessions(
            user_id=user_id, all_users=user_id is None, page_size=page_size, page_token=token
        )
        yield list(page.sessions)
        if not (token := page.next_page_token):
            return


def session_names(history: HistoryClient, user_id: str | None) -> list[tuple[str, str]]:
    """The user and id of each session, sorted.

    A session that gets a message jumps to a page that has been read already, so a listing of several
    pages is repeated until it turns up no session that an earlier one missed.
    """
    created: dict[tuple[str, str], int] = {}
    newest = None
    for _ in range(_ATTEMPTS):
        found: dict[tuple[str, str], int] = {}
        pages = 0
        for page in session_pages(history, user_id):
            found |= {(each.user_id, each.session_id): each.create_time.ToNanoseconds() for each in page}
            pages += 1
        missed = newest is None or any(time <= newest for name, time in found.items() if name not in created)
        created |= found
        if pages == 1 or not missed:
            return sorted(created)
        newest = max(created.values(), default=0) if newest is None else newest
    raise TurnkeepError("Sessions keep appearing in the listing. Try again once imports have finished.")


def snapshot(history: HistoryClient, user_id: str, session_id: str) -> Conversation:
    """The session as it was at one moment. Appends meanwhile cost nothing; a deletion restarts the read."""
    for _ in range(_ATTEMPTS):
        session = history.get_session(
            user_id=user_id, session_id=session_id, fields_version=FIELDS_VERSION
        ).session
        messages, unchanged = _messages_of(history, session)
        # Messages never change and numbers are never reused: with none missing, these are that moment's.
        if len(messages) == session.message_count and (unchanged or _is_same_session(history, session)):
            return Conversation(session, messages)
    raise TurnkeepError(f"Messages keep being deleted from session {session_id!r} as it is read. Try again.")


def _messages_of(history: HistoryClient, session: Session) -> tuple[list[Message], bool]:
    messages: list[Message] = []
    token = ""
    while True:
        page = history.list_messages(
            user_id=session.user_id,
            session_id=session.session_id,
            page_size=_PAGE_SIZE,
            page_token=token,
            fields_version=FIELDS_VERSION,
        )
        earlier = [message for message in page.messages if message.sequence <= session.last_sequence]
        messages += earlier
        token = page.next_page_token
        if not token or len(earlier) < len(page.messages):
            return messages, page.etag == session.etag


def _is_same_session(history: HistoryClient, session: Session) -> bool:
    """False if it was deleted, and another took its name."""
    now = history.get_session(user_id=session.user_id, session_id=session.session_id).session
    return now.create_time == session.create_time
