"""Calls to history, retried where that is safe."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import grpc

from turnkeep._clients import AsyncHistoryClient, HistoryClient
from turnkeep._errors import ServiceError, UnavailableError
from turnkeep._gateway.io import Io
from turnkeep._gateway.replies import Reply, append_error, outcome_of
from turnkeep.v1.history_pb2 import AppendMessagesRequest, AppendMessagesResponse

T = TypeVar("T")

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 2.0


@dataclass(frozen=True)
class History:
    io: Io
    client: HistoryClient | AsyncHistoryClient
    retries: int

    async def retried(self, rpc: Callable[[], T | Awaitable[T]], *, after_deadline: bool = False) -> T:
        pause = _FIRST_PAUSE
        for _ in range(self.retries):
            try:
                return await self.io.result(rpc())
            except UnavailableError as error:
                if error.code is grpc.StatusCode.DEADLINE_EXCEEDED and not after_deadline:
                    raise
            await self.io.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        return await self.io.result(rpc())

    async def append(self, request: AppendMessagesRequest, reply: Reply) -> None:
        """Every attempt has the request's one `request_id`, so the turn lands once."""
        fields = {field.name: value for field, value in request.ListFields()}
        try:
            saved: AppendMessagesResponse = await self.retried(
                lambda: self.client.append_messages(**fields), after_deadline=True
            )
        except ServiceError as error:
            raise append_error(error, reply, request) from error
        outcome = outcome_of(reply)
        outcome.info = replace(
            outcome.info,
            etag=saved.etag,
            first_sequence=saved.first_sequence,
            last_sequence=saved.last_sequence,
        )
