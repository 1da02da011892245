"""Merges a user's sessions into one run of messages, newest first, and examines a bounded stretch of it."""

import base64
import heapq
import json
from collections import deque
from dataclasses import dataclass, field
from itertools import takewhile

from turnkeep.v1.history_pb2 import MessageMatch, SearchMessagesRequest, SearchMessagesResponse, Session
from turnkeep_server.history import places
from turnkeep_server.history.decoding import head_of, messages_of
from turnkeep_server.history.paging import Paging, foreign_token
from turnkeep_server.history.search.words import Words
from turnkeep_server.history.staging import Sessions
from turnkeep_server.history.stores.interface import MAX_SEQUENCE, Position, Query, SessionKey, Span
from turnkeep_server.runtime.call import seconds_left
from turnkeep_server.runtime.checks import MIB, check_identifier

_ALWAYS_EXAMINED = 1000  # Messages, however large they are.
_MOST_EXAMINED = 5000
_MOST_BYTES = 16 * MIB
_MOST_SESSIONS = 10_000  # Even if they are empty, or copies of old messages.
_FIRST_READ, _LARGEST_READ = 16, 256
_TITLE_CHARACTERS = 200


@dataclass(order=True, slots=True)
class _Cursor:
    """How far one session has been examined. The least cursor has the newest message."""

    age: int  # Minus the time of its next message, in microseconds; until that is read, a lower bound.
    session_id: str
    before: int = field(compare=False)
    # The messages that are read and not yet examined: age, number, and the match if it is one.
    ahead: deque[tuple[int, int, MessageMatch | None]] = field(compare=False, default_factory=deque)
    more: bool = field(compare=False, default=True)
    limit: int = field(compare=False, default=_FIRST_READ)


def search_messages(
    sessions: Sessions, tenant: str, request: SearchMessagesRequest
) -> SearchMessagesResponse:
    check_identifier("user_id", request.user_id)
    check_identifier("role", request.role)
    words = Words(request.query)
    paging = Paging(tenant, request)
    scan = _Scan(sessions, tenant, request, words, *_read_place(paging))
    page = SearchMessagesResponse()
    while not scan.finished and len(page.matches) < paging.size and not scan.spent:
        if match := scan.step():
            page.matches.append(match)
    if not scan.finished:
        cursors = [[each.age, each.session_id, each.before] for each in scan.cursors]
        place = json.dumps([scan.below, cursors], separators=(",", ":"))
        page.next_page_token = paging.token(0, base64.urlsafe_b64encode(place.encode()).decode())
    return page


def _read_place(paging: Paging) -> tuple[Position | None, list[_Cursor]]:
    """A token holds the last session that was reached, and the sessions that are partly examined."""
    if paging.place is None:
        return None, []
    try:
        (time, name), listed = json.loads(base64.urlsafe_b64decode(paging.place[1]))
        below = Position(range(2**63).index(int(time)), bytes.fromhex(name).hex())
        cursors = [
            _Cursor(int(age), str(session_id).encode().decode(), range(MAX_SEQUENCE + 2).index(int(before)))
            for age, session_id, before in listed
        ]
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise foreign_token() from None
    return below, sorted(cursors)


class _Scan:
    def __init__(
        self,
        sessions: Sessions,
        tenant: str,
        request: SearchMessagesRequest,
        words: Words,
        below: Position | None,
        cursors: list[_Cursor],
    ) -> None:
        self._sessions = sessions
        self._tenant = tenant
        self._request = request
        self._words = words
        self.below = below
        self.cursors = cursors  # A heap.
        self._heads = takewhile(
            places.is_session, places.walk(sessions.store, tenant, request.user_id, below, 64)
        )
        self._next_head: Session | None = next(self._heads, None)
        self._examined = self._bytes = self._visited = 0

    @property
    def finished(self) -> bool:
        return self._next_head is None and not self.cursors

    @property
    def spent(self) -> bool:
        enough = _ALWAYS_EXAMINED if self._bytes > _MOST_BYTES else _MOST_EXAMINED
        return self._examined >= enough or self._visited >= _MOST_SESSIONS

    def step(self) -> MessageMatch | None:
        """Takes in one more session, reads on in one, or examines the newest message."""
        # No message is newer than its session's place in the listing.
        head = self._next_head
        if head and (not self.cursors or -head.last_message_time.ToMicroseconds() <= self.cursors[0].age):
            self._take_in(head)
            return None
        cursor = heapq.heappop(self.cursors)
        match = None
        if cursor.ahead:
            _, cursor.before, match = cursor.ahead.popleft()
            self._examined += 1
        else:
            self._read_on(cursor)
        if cursor.ahead:
            cursor.age = cursor.ahead[0][0]
        if cursor.ahead or cursor.more:
            heapq.heappush(self.cursors, cursor)
        return match

    def _take_in(self, head: Session) -> None:
        self.below = places.position_of(self._tenant, head)
        self._visited += 1
        if head.message_count:
            heapq.heappush(
                self.cursors, _Cursor(-self.below.last_message_us, head.session_id, head.last_sequence + 1)
            )
        self._next_head = next(self._heads, None)

    def _read_on(self, cursor: _Cursor) -> None:
        seconds_left(0)
        span = Span(before=cursor.before, newest_first=True, limit=cursor.limit, max_bytes=MIB)
        key = SessionKey(self._tenant, self._request.user_id, cursor.session_id)
        if (snapshot := self._sessions.read(key, Query(messages=span))) is None:
            cursor.more = False
            self._visited += 1
            return
        cursor.more, cursor.limit = snapshot.more, min(4 * cursor.limit, _LARGEST_READ)
        self._bytes += sum(map(len, snapshot.messages))
        for message in messages_of(snapshot, span):
            match = None
            if self._request.role in ("", message.role) and (snippet := self._words.snippet(message)):
                match = MessageMatch(
                    session_id=cursor.session_id,
                    session_title=head_of(snapshot.head).title[:_TITLE_CHARACTERS],
                    sequence=message.sequence,
                    role=message.role,
                    append_time=message.append_time,
                    snippet=snippet,
                )
            time = message.append_time
            cursor.ahead.append((-(time.seconds * 10**6 + time.nanos // 1000), message.sequence, match))
