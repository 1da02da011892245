"""Turnkeep's side of the work, through the Python client. Building each request is part of the time."""

import time
import uuid
from collections.abc import Sequence
from datetime import timedelta

from benchmarks.work import WINDOW, Line, answer_to
from turnkeep import CacheClient, HistoryClient
from turnkeep.v1 import cache_pb2 as pb
from turnkeep.v1.message_pb2 import Message, Part

USER = "robin"
ADDED_TAG = "added"  # On what a section stores, so that it can leave the cache as it found it.
_APPEND_LIMIT = 1000
_REMEMBERED_REQUESTS = 1000


def messages(lines: Sequence[Line]) -> list[Message]:
    return [Message(role=role, parts=[Part(text=text)]) for role, text in lines]


def cache_request(prompt: str) -> pb.CacheRequest:
    return pb.CacheRequest(
        scope="benchmark",
        provider="https://provider.example/v1",
        model="chat-model",
        options_json='{"temperature": 0}',
        messages=messages([("user", prompt)]),
        user_id=USER,
    )


def cached_response(prompt: str) -> pb.CachedResponse:
    return pb.CachedResponse(
        messages=messages([("assistant", answer_to(prompt))]),
        model="chat-model",
        id="chatcmpl-0123456789abcdefghijklmnopqrs",
        finish_reason="stop",
        usage=pb.Usage(input_tokens=20, output_tokens=120),
    )


def answer(cache: CacheClient, prompt: str, *, exact: bool) -> str | None:
    """None unless the lookup is a hit of that kind."""
    reply = cache.lookup(request=cache_request(prompt))
    if reply.HasField("hit") and reply.hit.exact == exact:
        return reply.hit.response.messages[0].parts[0].text
    return None


def miss_and_store(
    cache: CacheClient,
    prompt: str,
    *,
    store_at: CacheClient | None = None,
    ttl: timedelta | None = None,
) -> bool:
    """A claiming lookup and its store, as the gateway makes them. False if the lookup did not miss."""
    request = cache_request(prompt)
    reply = cache.lookup(request=request, claim=True)
    if not reply.HasField("miss"):
        return False
    outcome = (store_at or cache).store(
        request=request, response=cached_response(prompt), ticket=reply.miss.ticket, tags=[ADDED_TAG], ttl=ttl
    )
    if not outcome.stored:
        raise RuntimeError(f"An answer was not stored: {outcome}")
    return True


class TurnkeepHistory:
    def __init__(self, client: HistoryClient, ttl: timedelta | None = None) -> None:
        self._client = client
        self._ttl = ttl

    def fill(self, session: str, lines: list[Line]) -> None:
        # The newest go turn by turn, so that the session holds as many retry records as a real one.
        bulk = max(len(lines) - 2 * _REMEMBERED_REQUESTS, 0)
        for start in range(0, bulk, _APPEND_LIMIT):
            self.append(session, lines[start : min(start + _APPEND_LIMIT, bulk)])
        for start in range(bulk, len(lines), 2):
            self.append(session, lines[start : start + 2])

    def turn(self, session: str, lines: list[Line]) -> tuple[float, list[str]]:
        started = time.perf_counter()
        window = self.window(session)
        self.append(session, lines)
        return time.perf_counter() - started, [message.parts[0].text for message in window]

    def window(self, session: str) -> Sequence[Message]:
        return self._client.get_window(user_id=USER, session_id=session, max_messages=WINDOW).messages

    def append(self, session: str, lines: list[Line]) -> None:
        self._client.append_messages(
            user_id=USER,
            session_id=session,
            messages=messages(lines),
            request_id=uuid.uuid4().hex,
            ttl=self._ttl,
        )
