"""What a call returns: the SDK's own objects, with one more attribute."""

from typing import Any, Generic, TypeVar

from openai.types.chat import ChatCompletion, ParsedChatCompletion
from openai.types.responses import ParsedResponse, Response

from turnkeep._gateway.info import TurnInfo, TurnRecord

Parsed = TypeVar("Parsed")


def record_of(reply: object) -> TurnRecord | None:
    return getattr(reply, "_turn_record", None)


class HasTurnInfo:
    @property
    def turnkeep(self) -> TurnInfo:
        """Where the answer came from, and where it went. It is no part of the answer's data."""
        record: TurnRecord = vars(self)["_turn_record"]
        return record.info


class Reply(ChatCompletion, HasTurnInfo):
    """The SDK's `ChatCompletion`, and `turnkeep`."""


class ParsedReply(ParsedChatCompletion[Parsed], Reply, Generic[Parsed]):
    """The SDK's `ParsedChatCompletion`, and `turnkeep`."""


class ResponseReply(Response, HasTurnInfo):
    """The SDK's `Response`, and `turnkeep`."""


class ParsedResponseReply(ParsedResponse[Parsed], ResponseReply, Generic[Parsed]):
    """The SDK's `ParsedResponse`, and `turnkeep`."""


_REPLIES: dict[type, type] = {
    ParsedChatCompletion: ParsedReply,
    ChatCompletion: Reply,
    ParsedResponse: ParsedResponseReply,
    Response: ResponseReply,
}


def as_reply(answer: object, record: TurnRecord) -> Any:
    # In place, to keep what the SDK attached. Pydantic would take a plain attribute for an extra field.
    kind = next(reply for base, reply in _REPLIES.items() if isinstance(answer, base))
    object.__setattr__(answer, "__class__", kind)
    object.__setattr__(answer, "_turn_record", record)
    return answer
