"""Turnkeep as a `HistoryProvider` of Microsoft Agent Framework. Needs the `agent-framework` extra."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from turnkeep._clients import AsyncHistoryClient
from turnkeep._errors import InvalidInputError
from turnkeep.integrations._calls import HistoryCalls, missing_extra

try:
    from agent_framework import AgentSession, HistoryProvider, Message, SessionContext, SupportsAgentRun
except ImportError as error:
    raise missing_extra("agent-framework") from error

from turnkeep.integrations._agent_framework_messages import from_turnkeep, to_turnkeep

__all__ = ["TurnkeepHistoryProvider"]

# Set only on the copy of the state that `before_run` hands down to `get_messages`.
_ANSWERED_CALLS = "_turnkeep_answered_calls"
_RECENT_MESSAGES = 100


class TurnkeepHistoryProvider(HistoryProvider):
    """Serves any number of sessions and agents. A run is given the session's window."""

    def __init__(
        self,
        history: str | AsyncHistoryClient | None = None,
        *,
        user_id: str = "",
        max_messages: int | None = None,
        max_tokens: int | None = None,
        ttl: timedelta | None = None,
        retry_for: float = 30.0,
        source_id: str = "turnkeep",
        **options: Any,
    ) -> None:
        """Nothing is opened until the first call.

        Args:
            history: HistoryService's address, or a client.
            user_id: The owner of sessions that have no `session.state[source_id]["user_id"]`.
            max_messages: The most messages that a run is given.
            max_tokens: The most tokens that a run is given, by the service's estimate.
            ttl: How long a session lives after each append. None keeps the session's own.
            retry_for: Seconds for which a call is repeated while the service is unavailable.
            source_id: The provider's name within an agent.
            options: `HistoryProvider`'s own, such as `load_messages` and `store_inputs`.
        """
        super().__init__(source_id, **options)
        self._user_id = user_id
        self._max_messages = max_messages
        self._max_tokens = max_tokens
        self._calls = HistoryCalls(history, ttl, retry_for)

    async def before_run(
        self,
        *,
        agent: SupportsAgentRun,
        session: AgentSession,
        context: SessionContext,
        state: dict[str, Any],
    ) -> None:
        """Loads the window, with the tool calls that this run's input answers or approves."""
        contents = [content for message in context.input_messages for content in message.contents]
        answers = [
            each for each in contents if each.type in ("function_result", "function_approval_response")
        ]
        answered = {call_id for each in answers if (call_id := (each.function_call or each).call_id)}
        await super().before_run(
            agent=agent, session=session, context=context, state=state | {_ANSWERED_CALLS: answered}
        )

    async def get_messages(
        self, session_id: str | None, *, state: dict[str, Any] | None = None, **kwargs: Any
    ) -> list[Message]:
        """Returns the whole transcript, unless a run is asking."""
        user_id, session_id = self._name(session_id, state)
        if state is None or _ANSWERED_CALLS not in state:
            pages = [page async for page in self._calls.pages_back(user_id, session_id)]
            return from_turnkeep([message for page in pages for message in page.messages][::-1])
        window = await self._calls.retry(
            self._calls.client.get_window,
            user_id=user_id,
            session_id=session_id,
            max_messages=self._max_messages,
            max_tokens=self._max_tokens,
            pending_call_ids=await self._with_siblings(user_id, session_id, state[_ANSWERED_CALLS]),
        )
        return from_turnkeep(window.messages)

    async def _with_siblings(self, user_id: str, session_id: str, answered: set[str]) -> list[str]:
        """An approval names one call, but the framework goes on to run those made along with it."""
        if not answered:
            return []
        async for page in self._calls.pages_back(user_id, session_id, _RECENT_MESSAGES):
            for message in page.messages:
                calls = {part.tool_call.id for part in message.parts if part.HasField("tool_call")}
                if calls & answered:
                    return sorted(calls | answered)
            break
        return sorted(answered)

    async def save_messages(
        self,
        session_id: str | None,
        messages: Sequence[Message],
        *,
        state: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        """Appends the messages, or raises."""
        await self._calls.append(*self._name(session_id, state), to_turnkeep(messages))

    def _name(self, session_id: str | None, state: dict[str, Any] | None) -> tuple[str, str]:
        if not session_id:
            raise InvalidInputError(
                "There is no session id. Run the agent with session=agent.create_session()."
            )
        user_id = (state or {}).get("user_id", self._user_id)
        if not isinstance(user_id, str):
            raise InvalidInputError(f"user_id must be a string, not {type(user_id).__name__}.")
        return user_id, session_id

    async def close(self) -> None:
        """Closes the connection, unless the client was passed in."""
        await self._calls.close()
