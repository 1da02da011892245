"""Chooses what to send the model."""

from contextlib import suppress

from turnkeep.v1.history_pb2 import GetWindowRequest, GetWindowResponse
from turnkeep_server.history.transcript import MessagesDeleted, Read
from turnkeep_server.history.window.limited import limited_window
from turnkeep_server.history.window.whole import EncodedWindow, whole_window

__all__ = ["EncodedWindow", "build_window"]

_PAGED_TRIES = 3


def build_window(read: Read, request: GetWindowRequest) -> GetWindowResponse | EncodedWindow:
    if not any(request.HasField(name) for name in ("max_messages", "max_tokens", "max_bytes")):
        # If deletions keep coming between the pages, one atomic read serves, at more memory.
        for _ in range(_PAGED_TRIES):
            with suppress(MessagesDeleted):
                return whole_window(read, request)
    return limited_window(read, request)
