"""What a call returns and raises."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Generic, Literal, TypeVar, cast

from openai.types.chat import ChatCompletion, ParsedChatCompletion

from turnkeep._errors import ConflictError, TurnkeepError
from turnkeep.v1.cache_pb2 import CacheRequest
from turnkeep.v1.history_pb2 import AppendMessagesRequest

Parsed = TypeVar("Parsed")


@dataclass(frozen=True, kw_only=True)
class TurnInfo:
    """Where an answer came from, and where it went.

    Attributes:
        source: Who answered.
        cache_status: The kind of hit, or why there was none.
        reason: Why the cache was bypassed, or why it refused its nearest entry.
        distance: To the entry that answered or, on a miss, to the nearest one.
        entry_id: The entry that answered, or that now holds this answer.
        age: How long the entry that answered had been stored.
        etag: The session's etag right after this turn; None until the turn is saved.
        first_sequence: The number of the turn's first message.
        last_sequence: The number of the answer.
        truncated: Whether a limit of the window left messages out.
    """

    source: Literal["provider", "cache"] = "provider"
    cache_status: Literal["exact", "semantic", "miss", "bypass", "error"] = "bypass"
    reason: str | None = None
    distance: float | None = None
    entry_id: str | None = None
    age: timedelta | None = None
    etag: str | None = None
    first_sequence: int | None = None
    last_sequence: int | None = None
    truncated: bool = False


@dataclass
class Outcome:
    """A turn's `TurnInfo` so far, and what `report_wrong_hit` needs but a log of it should not show."""

    info: TurnInfo
    tenant: str | None
    hit_request: CacheRequest | None = field(default=None, repr=False)


class Reply(ChatCompletion):
    """The SDK's `ChatCompletion`, and `turnkeep`, which is no part of its data."""

    @property
    def turnkeep(self) -> TurnInfo:
        return outcome_of(self).info


class ParsedReply(ParsedChatCompletion[Parsed], Reply, Generic[Parsed]):
    """The SDK's `ParsedChatCompletion`, and `turnkeep`."""


def as_reply(completion: ChatCompletion, outcome: Outcome) -> Reply:
    # In place, to keep what the SDK attached. Pydantic would take a plain attribute for an extra field.
    kind = ParsedReply if isinstance(completion, ParsedChatCompletion) else Reply
    object.__setattr__(completion, "__class__", kind)
    object.__setattr__(completion, "_outcome", outcome)
    return cast(Reply, completion)


def outcome_of(reply: Any) -> Outcome:
    return cast(Outcome, reply._outcome)


class AppendError(TurnkeepError):
    """The turn was answered, but history did not confirm that it is saved.

    `reply` is the answer, and the gateway's `retry_append` finishes the append. If another write
    came first, it is also a `ConflictError`.
    """

    reply: Reply
    _request: AppendMessagesRequest | None


class _AppendConflictError(AppendError, ConflictError):
    pass


def append_error(cause: TurnkeepError, reply: Reply, request: AppendMessagesRequest | None) -> AppendError:
    message = f"The turn may not be saved; its answer is this error's `reply`. {cause}"
    error = (
        _AppendConflictError(message, cause.code, cause.reason, cause.field, cause.request_id)
        if isinstance(cause, ConflictError)
        else AppendError(message)
    )
    error.reply, error._request = reply, request
    return error


class IncompleteStreamError(TurnkeepError):
    """The provider's stream ended with no finish reason, so its turn was not saved."""
