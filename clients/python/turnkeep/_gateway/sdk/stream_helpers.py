"""`.stream()`: the SDK's own helpers, reading the gateway's streams."""

from collections.abc import Callable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any, Generic, TypeVar, cast

from openai.lib.streaming.chat import AsyncChatCompletionStream, ChatCompletionStream
from openai.lib.streaming.responses import AsyncResponseStream, ResponseStream

from turnkeep._errors import InvalidInputError
from turnkeep._gateway.sdk.replies import HasTurnInfo, Parsed, ParsedReply, ParsedResponseReply, as_reply
from turnkeep._gateway.sdk.turns import split_settings

Helper = TypeVar("Helper")


def _reply(helper: Any, answer: object) -> Any:
    return as_reply(answer, helper._turn_record)


# The SDK's `close` would close only the HTTP response, of which a cached answer has none.
class ChatHelper(ChatCompletionStream[Parsed], HasTurnInfo):
    def get_final_completion(self) -> ParsedReply[Parsed]:
        return cast(ParsedReply[Parsed], _reply(self, super().get_final_completion()))

    def close(self) -> None:
        self._raw_stream.close()


class AsyncChatHelper(AsyncChatCompletionStream[Parsed], HasTurnInfo):
    async def get_final_completion(self) -> ParsedReply[Parsed]:
        return cast(ParsedReply[Parsed], _reply(self, await super().get_final_completion()))

    async def close(self) -> None:
        await self._raw_stream.close()


class ResponseHelper(ResponseStream[Parsed], HasTurnInfo):
    def get_final_response(self) -> ParsedResponseReply[Parsed]:
        return cast(ParsedResponseReply[Parsed], _reply(self, super().get_final_response()))

    def close(self) -> None:
        self._raw_stream.close()


class AsyncResponseHelper(AsyncResponseStream[Parsed], HasTurnInfo):
    async def get_final_response(self) -> ParsedResponseReply[Parsed]:
        return cast(ParsedResponseReply[Parsed], _reply(self, await super().get_final_response()))

    async def close(self) -> None:
        await self._raw_stream.close()


class _Manager(Generic[Helper]):
    def __init__(
        self,
        sdk_stream: Callable[..., Any],
        create: Callable[..., Any],
        helper: type[Helper],
        arguments: Mapping[str, Any],
    ) -> None:
        own, others = split_settings(arguments)
        if "response_id" in others:
            raise InvalidInputError("A stored response is no turn: stream it from the client itself.")
        # The SDK prepares schemas and tools as it would for itself, and then calls the gateway's `create`.
        self._manager = sdk_stream(SimpleNamespace(create=partial(create, **own)), **others)
        self._helper = helper

    def _adopt(self, helper: Any) -> Helper:
        self._stream = helper._raw_stream
        helper.__class__, helper._turn_record = self._helper, self._stream._turn_record
        return cast(Helper, helper)


class HelperManager(_Manager[Helper]):
    def __enter__(self) -> Helper:
        return self._adopt(self._manager.__enter__())

    def __exit__(self, *exception: object) -> None:
        self._stream.__exit__(*exception)


class AsyncHelperManager(_Manager[Helper]):
    async def __aenter__(self) -> Helper:
        return self._adopt(await self._manager.__aenter__())

    async def __aexit__(self, *exception: object) -> None:
        await self._stream.__aexit__(*exception)
