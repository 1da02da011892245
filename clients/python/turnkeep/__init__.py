"""Chat history and a semantic cache for language models."""

from importlib import import_module
from typing import TYPE_CHECKING

from turnkeep._clients import AsyncCacheClient, AsyncHistoryClient, CacheClient, HistoryClient
from turnkeep._errors import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
    ServiceError,
    TurnkeepError,
    UnavailableError,
)
from turnkeep._gateway.settings import SHARED_SCOPE, ChatRequest
from turnkeep._gateway.windows import SummarizingWindow, Window

# These need `openai`, which is slow to import and of no use to the server or the typed clients.
_LAZY = {
    "replies": ("AppendError", "IncompleteStreamError", "ParsedReply", "Reply", "TurnInfo"),
    "shells": ("AsyncGateway", "Gateway"),
    "stream": ("AsyncReplyStream", "ReplyStream"),
}

if TYPE_CHECKING:
    from turnkeep._gateway.replies import AppendError, IncompleteStreamError, ParsedReply, Reply, TurnInfo
    from turnkeep._gateway.shells import AsyncGateway, Gateway
    from turnkeep._gateway.stream import AsyncReplyStream, ReplyStream
else:

    def __getattr__(name: str) -> object:
        for module, names in _LAZY.items():
            if name in names:
                return getattr(import_module(f"turnkeep._gateway.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "SHARED_SCOPE",
    "AppendError",
    "AsyncCacheClient",
    "AsyncGateway",
    "AsyncHistoryClient",
    "AsyncReplyStream",
    "CacheClient",
    "ChatRequest",
    "ConflictError",
    "Gateway",
    "HistoryClient",
    "IncompleteStreamError",
    "InvalidInputError",
    "NotFoundError",
    "ParsedReply",
    "Reply",
    "ReplyStream",
    "ServiceError",
    "SummarizingWindow",
    "TurnInfo",
    "TurnkeepError",
    "UnavailableError",
    "Window",
]
