"""One call's dealings with its session: the window before it, and the append after."""

import uuid
from typing import Any

import grpc

from turnkeep._errors import ConflictError, InvalidInputError
from turnkeep._gateway.call import INSTRUCTION_ROLES, Call, Messages
from turnkeep._gateway.history import History
from turnkeep._gateway.windows import Reducer, whole_groups
from turnkeep.formats._openai_write import Json, write_request
from turnkeep.v1 import errors_pb2
from turnkeep.v1.history_pb2 import AppendMessagesRequest, GetWindowResponse
from turnkeep.v1.message_pb2 import Message

# The service's limits, checked here too so that no answer is bought for a turn that cannot be saved.
_MAX_MESSAGES = 1000
_MAX_BYTES = 32 << 20


class Session:
    def __init__(self, history: History, call: Call) -> None:
        self.history = history
        self.name: dict[str, Any] = {"user_id": call.user_id, "session_id": call.session_id}
        self._call = call
        self._read_etag = ""
        new = call.new.turnkeep
        if len(new) >= _MAX_MESSAGES or sum(message.ByteSize() for message in new) >= _MAX_BYTES:
            raise InvalidInputError("A turn holds at most 1,000 messages and 32 MiB, its answer included.")
        self._answered, self._pending = _answered_calls(new)

    async def read(self, **limits: Any) -> GetWindowResponse:
        window = await self._get(pending_call_ids=self._pending, **limits)
        if self._call.settings.get("etag") not in (None, window.etag):
            raise ConflictError(
                "The session has changed since that etag was read. The provider was not called.",
                grpc.StatusCode.ABORTED,
                errors_pb2.ERROR_REASON_ETAG_MISMATCH,
                "etag",
            )
        if window.unmatched_call_ids:
            raise InvalidInputError(
                f"The session awaits no result for the tool calls {list(window.unmatched_call_ids)}. "
                "Send one result for each call of an answer, all together and once."
            )
        self._read_etag = window.etag
        return window

    async def _get(self, **fields: Any) -> GetWindowResponse:
        fields |= self.name | {"before_sequence": self._call.replace_from}
        return await self.history.retried(lambda: self.history.client.get_window(**fields))

    async def refuse_repeats(self) -> None:
        """Only a repeated answer tells: a user may well say the same thing twice."""
        new = _outline(self._call.new.turnkeep)
        roles = [role for role, *_ in new]
        if "assistant" not in roles:
            return
        through_answer = roles.index("assistant") + 1
        fields = {"max_messages": len(new), "ignore_summary": True, "pending_call_ids": self._answered}
        end = _outline(list((await self._get(**fields)).messages))
        repeats = any(new[:count] == end[-count:] for count in range(through_answer, len(new) + 1))
        if end and not repeats and through_answer > 1:
            start = _outline(list((await self._get(**fields, keep_oldest=True)).messages))
            repeats = new[:through_answer] == start[:through_answer]
        if repeats:
            raise InvalidInputError(
                "These messages repeat the stored conversation, answers included. With a session_id, send "
                "only the new messages: the gateway adds the earlier ones."
            )

    async def reduce(self, window: GetWindowResponse, reducer: Reducer | None) -> Messages:
        stored = write_request(window.messages)
        if reducer is None:
            return Messages(stored, list(window.messages))
        # The calls that the new messages answer come last, and are not the reducer's to drop.
        callers = [index for index, message in enumerate(stored) if message.get("tool_calls")]
        cut = callers[-1] if self._pending else len(stored)
        reduced: Any = await self.history.io.result(reducer(stored[:cut]))
        try:
            chosen = Messages.from_openai(reduced).openai
        except InvalidInputError as error:
            raise InvalidInputError(f"In what the window's reducer returned: {error}") from None
        return Messages.from_openai(whole_groups(chosen) + stored[cut:])

    def append_request(self, answer: Message, *, only_if_unchanged: bool = False) -> AppendMessagesRequest:
        settings = self._call.settings
        # Replacing without an etag would also delete a turn that landed meanwhile.
        guarded = only_if_unchanged or settings.get("etag") or self._call.replace_from is not None
        return AppendMessagesRequest(
            **self.name,
            messages=[*self._call.new.turnkeep, answer],
            replace_from_sequence=self._call.replace_from,
            ttl=settings.get("session_ttl"),
            etag=self._read_etag if guarded else "",
            request_id=uuid.uuid4().hex,
        )


def _answered_calls(messages: list[Message]) -> tuple[list[str], list[str]]:
    """The calls that these messages answer: all of them, and those that they do not hold themselves."""
    called: set[str] = set()
    answered, pending = [], []
    for part in (part for message in messages for part in message.parts):
        if part.HasField("tool_call"):
            called.add(part.tool_call.id)
        elif part.HasField("tool_result"):
            answered.append(part.tool_result.call_id)
            if part.tool_result.call_id not in called:
                pending.append(part.tool_result.call_id)
    return answered, pending


def _outline(messages: list[Message]) -> list[tuple[Any, ...]]:
    """What stays the same when a caller keeps a copy of the conversation."""
    return [
        (message["role"], message.get("content") or "", message.get("tool_call_id"), _calls(message))
        for message in write_request(messages)
        if message["role"] not in INSTRUCTION_ROLES
    ]


def _calls(message: Json) -> list[tuple[str, Any]]:
    return [(call["id"], call.get("function")) for call in message.get("tool_calls", ())]
