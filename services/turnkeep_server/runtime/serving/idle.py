"""Cancels calls whose callers have stopped sending. Each holds a thread and a slot, with no deadline."""

import time
from collections.abc import Iterator
from typing import TypeVar

import grpc

from turnkeep.v1.errors_pb2 import ERROR_REASON_DEADLINE_EXCEEDED
from turnkeep_server.runtime.errors import CallError

Request = TypeVar("Request")


class IdleCalls:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._waiting_since: dict[grpc.ServicerContext, float] = {}

    def watch(self, requests: Iterator[Request], context: grpc.ServicerContext) -> Iterator[Request]:
        """Yields the requests. Only the time spent waiting for one counts as idle."""
        while True:
            self._waiting_since[context] = since = time.monotonic()
            try:
                request = next(requests)
            except (StopIteration, grpc.RpcError) as end:
                # gRPC may show a cancellation as the stream's ordinary end.
                if time.monotonic() - since >= self._timeout:
                    text = f"No message came within --idle-timeout, which is {self._timeout:g} s."
                elif isinstance(end, StopIteration):
                    return
                else:
                    text = "The call ended before its request was read."
                raise CallError(ERROR_REASON_DEADLINE_EXCEEDED, text) from None
            finally:
                del self._waiting_since[context]
            yield request

    def cancel_overdue(self) -> None:
        for context, since in self._waiting_since.copy().items():
            if time.monotonic() - since >= self._timeout:
                context.cancel()
