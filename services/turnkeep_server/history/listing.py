"""Pages of messages and of sessions."""

import re
from dataclasses import replace

from turnkeep.v1.history_pb2 import (
    ListMessagesRequest,
    ListMessagesResponse,
    ListSessionsRequest,
    ListSessionsResponse,
    Session,
)
from turnkeep.v1.message_pb2 import Message
from turnkeep_server.history.draft import not_found
from turnkeep_server.history.stores.interface import HistoryStore, Position, Query, SessionKey, Span
from turnkeep_server.history.window import matches
from turnkeep_server.runtime.call import seconds_left
from turnkeep_server.runtime.checks import MAX_PAGE_BYTES, check_at_least, check_identifier, check_time
from turnkeep_server.runtime.digest import digest
from turnkeep_server.runtime.errors import invalid

_DEFAULT_PAGE = 100
_LARGEST_PAGE = 1000
_FRAMING_BYTES = 5  # A message's tag and length within the page.
_TOKEN = re.compile(r"(\d{1,16})\.([0-9a-f]{0,32})\.[0-9a-f]{32}", re.ASCII)


class _Paging:
    """Page tokens hold a place, and a check that ties it to the tenant and the rest of the request."""

    def __init__(self, tenant: str, request: ListMessagesRequest | ListSessionsRequest) -> None:
        check_at_least("page_size", request.page_size, 0)
        self.size = min(request.page_size or _DEFAULT_PAGE, _LARGEST_PAGE)
        token = request.page_token
        request.ClearField("page_size")
        request.ClearField("page_token")
        self._listing = digest(tenant, request.DESCRIPTOR.name, request.SerializeToString(deterministic=True))
        self.place: tuple[int, str] | None = None
        if token:
            found = _TOKEN.fullmatch(token)
            self.place = (int(found[1]), found[2]) if found else None
            if self.place is None or self.token(*self.place) != token:
                raise invalid("page_token", "is not from this listing: keep the other fields as they were")

    def token(self, number: int, name: str = "") -> str:
        return f"{number}.{name}.{digest(self._listing, str(number), name)}"


def list_messages(store: HistoryStore, key: SessionKey, request: ListMessagesRequest) -> ListMessagesResponse:
    check_identifier("role", request.role)
    check_identifier("author_name", request.author_name)
    check_time("start_time", request.start_time)
    check_time("end_time", request.end_time)
    paging = _Paging(key.tenant, request)
    passed = paging.place[0] if paging.place else None
    page = ListMessagesResponse()
    room = MAX_PAGE_BYTES
    # One more than the page, to know whether there is another. Only a filter needs a second read.
    limit = paging.size + 1
    while True:
        snapshot = store.read(key, Query(messages=_span_past(passed, request.newest_first, limit)))
        if snapshot is None:
            raise not_found()
        page.etag = page.etag or Session.FromString(snapshot.head).etag
        for data in snapshot.messages:
            message = Message.FromString(data)
            if _wanted(message, request):
                room -= len(data) + _FRAMING_BYTES
                if page.messages and (room < 0 or len(page.messages) == paging.size):
                    page.next_page_token = paging.token(page.messages[-1].sequence)
                    return page
                page.messages.append(message)
            passed = message.sequence
        if not snapshot.more:
            return page
        seconds_left(0)
        limit = _LARGEST_PAGE


def _span_past(passed: int | None, newest_first: bool, limit: int) -> Span:
    span = Span(newest_first=newest_first, limit=limit, max_bytes=MAX_PAGE_BYTES)
    if passed is None:
        return span
    return replace(span, before=passed) if newest_first else replace(span, after=passed)


def _wanted(message: Message, request: ListMessagesRequest) -> bool:
    time = (message.create_time if message.HasField("create_time") else message.append_time).ToNanoseconds()
    return (
        matches(message, request.role, request.author_name)
        and (not request.HasField("start_time") or time >= request.start_time.ToNanoseconds())
        and (not request.HasField("end_time") or time < request.end_time.ToNanoseconds())
    )


def list_sessions(store: HistoryStore, tenant: str, request: ListSessionsRequest) -> ListSessionsResponse:
    check_identifier("user_id", request.user_id)
    if request.all_users and request.user_id:
        raise invalid("user_id", "must be empty when all_users is set")
    paging = _Paging(tenant, request)
    below = Position(*paging.place) if paging.place else None
    page = ListSessionsResponse()
    room = MAX_PAGE_BYTES
    for head in store.list_heads(
        tenant, None if request.all_users else request.user_id, below, paging.size + 1
    ):
        room -= len(head) + _FRAMING_BYTES
        if room < 0 or len(page.sessions) == paging.size:
            last = page.sessions[-1]
            key = SessionKey(tenant, last.user_id, last.session_id)
            page.next_page_token = paging.token(last.last_message_time.ToMicroseconds(), key.digest)
            break
        page.sessions.add().ParseFromString(head)
    return page
