"""Turnkeep as a `Session` of the OpenAI Agents SDK. Needs the `openai-agents` extra."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, cast

from turnkeep._clients import AsyncHistoryClient
from turnkeep._errors import ConflictError, NotFoundError
from turnkeep.formats._responses_items import to_items, to_message, without_last_item
from turnkeep.formats._shared import Json
from turnkeep.integrations._calls import HistoryCalls, missing_extra, new_request_id
from turnkeep.integrations._encryption import callers_key_check
from turnkeep.v1.message_pb2 import Message

try:
    from agents import SessionSettings, TResponseInputItem
    from agents.memory import SessionABC, await_session_mutation
except ImportError as error:
    raise missing_extra("openai-agents") from error

__all__ = ["TurnkeepSession"]


class TurnkeepSession(SessionABC):
    """One conversation. Its items come back as they were added, as from `SQLiteSession`."""

    def __init__(
        self,
        session_id: str,
        history: str | AsyncHistoryClient | None = None,
        *,
        user_id: str = "",
        session_settings: SessionSettings | dict[str, Any] | None = None,
        ttl: timedelta | None = None,
        retry_for: float = 30.0,
    ) -> None:
        """Nothing is opened until the first call.

        Args:
            session_id: The session's name under its user.
            history: HistoryService's address, or a client that sessions may share.
            user_id: The session's owner.
            session_settings: The SDK's settings, whose `limit` is the default of `get_items`.
            ttl: How long the session lives after each append. None keeps the session's own.
            retry_for: Seconds for which a call is repeated while the service is unavailable.
        """
        self.session_id = session_id
        self.session_settings: SessionSettings | None = SessionSettings().resolve(session_settings)
        self._user_id = user_id
        self._calls = HistoryCalls(history, ttl, retry_for)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """Returns the latest `limit` items, oldest first. A negative limit is none."""
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        # A run drops a result that the limit cut from its call, but only if it knows the limit. A wrapper
        # hides our settings, so the SDK's own sessions report it through this hook, which is private.
        if window := getattr(self, "_take_history_window", lambda: None)():
            window.limit = limit
        if limit == 0:
            return []
        wanted = limit if limit and limit > 0 else None
        items: list[Json] = []
        async for page in self._calls.pages_back(self._user_id, self.session_id, wanted or 1000):
            items += [item for message in page.messages for item in reversed(to_items(message))]
            if wanted and len(items) >= wanted:
                break
        return cast(list[TResponseInputItem], items[:wanted][::-1])

    _windowed_get_items = get_items

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Stores the items, or raises. Cancellation waits for the write."""
        messages = [to_message(item, f"items[{index}]") for index, item in enumerate(items)]
        await await_session_mutation(self._calls.append(self._user_id, self.session_id, messages))

    async def pop_item(self) -> TResponseInputItem | None:
        """Removes and returns the latest item. No two callers get the same one."""
        return cast(TResponseInputItem | None, await await_session_mutation(self._pop(callers_key_check())))

    async def _pop(self, check: Callable[[Json], None]) -> Json | None:
        while tail := await self._tail():
            etag, message, later = tail
            item = to_items(message)[-1]
            check(item)
            try:
                if await self._remove_last_item(etag, message, later):
                    return item
            except (ConflictError, NotFoundError):
                continue
        return None

    async def _tail(self) -> tuple[str, Message, list[Message]] | None:
        """The etag, the last message that reads as an item, and other formats' messages after it."""
        etag = ""
        later: list[Message] = []
        async for page in self._calls.pages_back(self._user_id, self.session_id, 1):
            etag = etag or page.etag
            for message in page.messages:
                if to_items(message):
                    return etag, message, later[::-1]
                later.append(message)
        return None

    async def _remove_last_item(self, etag: str, message: Message, later: list[Message]) -> bool:
        client = self._calls.client
        write: Json = {"user_id": self._user_id, "session_id": self.session_id, "etag": etag}
        write["request_id"] = new_request_id()
        if (rest := without_last_item(message)) is None:
            reply = await self._calls.retry(client.delete_messages, sequences=[message.sequence], **write)
            return reply.deleted_count > 0
        await self._calls.retry(
            client.append_messages, replace_from_sequence=message.sequence, messages=[rest, *later], **write
        )
        return True

    async def clear_session(self) -> None:
        """Deletes the session, with its title, state and summary."""
        delete = self._calls.client.delete_session
        await await_session_mutation(
            self._calls.retry(delete, user_id=self._user_id, session_id=self.session_id)
        )

    async def close(self) -> None:
        """Closes the connection, unless the client was passed in."""
        await self._calls.close()
