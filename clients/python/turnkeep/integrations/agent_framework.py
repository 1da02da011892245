"""Turnkeep as a `HistoryProvider` of Microsoft Agent Framework. Needs the `agent-framework` extra."""

import copy
import re
import sys
from collections.abc import Container, Sequence
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, NamedTuple

from turnkeep._clients import AsyncHistoryClient
from turnkeep._errors import InvalidInputError
from turnkeep.integrations._calls import HistoryCalls, missing_extra
from turnkeep.integrations._resent import find_resent

try:
    from agent_framework import (
        EXCLUDED_KEY,
        GROUP_ANNOTATION_KEY,
        AgentSession,
        HistoryProvider,
        Message,
        SessionContext,
        SupportsAgentRun,
    )
except ImportError as error:
    raise missing_extra("agent-framework") from error

from turnkeep.integrations._agent_framework_messages import from_turnkeep, to_turnkeep
from turnkeep.integrations._agent_framework_setup import continues_at_service, warn_of_idle_compaction

__all__ = ["TurnkeepHistoryProvider"]

# Set only on the copy of the state that `before_run` hands down to `get_messages`.
_RUN = "_turnkeep_run"
# In the session's state: how much of the transcript a model's service that keeps its own has been given.
_LAST_SEQUENCE = "last_sequence"
_RECENT_MESSAGES = 100
# Compaction numbers the messages that have no id by their place, so two turns can get the same one.
_NUMBERED = re.compile(r"msg_\d+")
# True while `after_run` saves: its input is sifted already, and its answers are new whatever their ids.
_saving_run = ContextVar("saving_run", default=False)


class _Run(NamedTuple):
    """What a run asks of its window."""

    answered_calls: set[str]
    after_sequence: int | None
    before_sequence: int | None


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
        skip_excluded: bool = False,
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
            skip_excluded: Load no message that was stored with compaction's mark of exclusion.
            options: `HistoryProvider`'s own, such as `load_messages` and `store_inputs`.
        """
        super().__init__(source_id, **options)
        self.skip_excluded = skip_excluded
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
        """Loads the window, and takes out of the run's input what the session already holds."""
        warn_of_idle_compaction(agent, self)
        given = context.input_messages
        resent = await self._resent(context.session_id, state, given)
        before_sequence = None
        if given and len(resent) == len(given):
            # Nothing is new, so the last message is to be answered again.
            before_sequence = resent.pop(len(given) - 1)
        context.input_messages = _without(given, resent)
        after_sequence = (
            state.get(_LAST_SEQUENCE, sys.maxsize) if continues_at_service(agent, context) else None
        )
        run = _Run(_answered_calls(context.input_messages), after_sequence, before_sequence)
        await super().before_run(agent=agent, session=session, context=context, state=state | {_RUN: run})

    async def after_run(
        self,
        *,
        agent: SupportsAgentRun,
        session: AgentSession,
        context: SessionContext,
        state: dict[str, Any],
    ) -> None:
        """Stores the run, without the input that the session already holds."""
        if self.store_inputs:
            resent = await self._resent(context.session_id, state, context.input_messages)
            context = copy.copy(context)
            context.input_messages = _without(context.input_messages, resent)
        token = _saving_run.set(True)
        try:
            await super().after_run(agent=agent, session=session, context=context, state=state)
        finally:
            _saving_run.reset(token)

    async def _resent(
        self, session_id: str | None, state: dict[str, Any] | None, messages: Sequence[Message]
    ) -> dict[int, int]:
        if not any(map(_has_own_id, messages)):
            return {}
        given = to_turnkeep(messages)
        for message, converted in zip(messages, given, strict=True):
            if not _has_own_id(message):
                converted.ClearField("id")
        return await find_resent(
            given, self._calls.pages_back(*self._name(session_id, state), _RECENT_MESSAGES)
        )

    async def get_messages(
        self, session_id: str | None, *, state: dict[str, Any] | None = None, **kwargs: Any
    ) -> list[Message]:
        """Returns the whole transcript, unless a run is asking."""
        user_id, session_id = self._name(session_id, state)
        if state and _RUN in state:
            messages = await self._window(user_id, session_id, state[_RUN])
        else:
            pages = [page async for page in self._calls.pages_back(user_id, session_id)]
            messages = from_turnkeep([message for page in pages for message in page.messages][::-1])
        return [
            each
            for each in messages
            if not (self.skip_excluded and each.additional_properties.get(EXCLUDED_KEY))
        ]

    async def _window(self, user_id: str, session_id: str, run: _Run) -> list[Message]:
        window = await self._calls.retry(
            self._calls.client.get_window,
            user_id=user_id,
            session_id=session_id,
            max_messages=self._max_messages,
            max_tokens=self._max_tokens,
            before_sequence=run.before_sequence,
            pending_call_ids=await self._with_siblings(user_id, session_id, run.answered_calls),
        )
        after = run.after_sequence
        return from_turnkeep(each for each in window.messages if after is None or each.sequence > after)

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
        """Appends the messages that the session does not hold already, or raises."""
        if not _saving_run.get():
            messages = _without(messages, await self._resent(session_id, state, messages))
        last_sequence = await self._calls.append(*self._name(session_id, state), to_turnkeep(messages))
        if _saving_run.get() and state is not None:
            state[_LAST_SEQUENCE] = last_sequence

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


def _answered_calls(messages: Sequence[Message]) -> set[str]:
    contents = [content for message in messages for content in message.contents]
    answers = [each for each in contents if each.type in ("function_result", "function_approval_response")]
    return {call_id for each in answers if (call_id := (each.function_call or each).call_id)}


def _has_own_id(message: Message) -> bool:
    numbered = GROUP_ANNOTATION_KEY in message.additional_properties and _NUMBERED.fullmatch(
        str(message.message_id)
    )
    return bool(message.message_id) and not numbered


def _without(messages: Sequence[Message], indexes: Container[int]) -> list[Message]:
    return [message for index, message in enumerate(messages) if index not in indexes]
