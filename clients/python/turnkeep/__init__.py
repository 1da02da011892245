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
from turnkeep._gateway.errors import AppendError, IncompleteStreamError
from turnkeep._gateway.info import TurnInfo
from turnkeep._gateway.settings import SHARED_SCOPE, ChatRequest
from turnkeep._gateway.windows import SummarizingWindow, Window

# These need `openai`, which is slow to import and of no use to the server or the typed clients.
_LAZY = {
    "gateways": ("AsyncGateway", "Gateway"),
    "replies": ("ParsedReply", "ParsedResponseReply", "Reply", "ResponseReply"),
    "streams": ("AsyncReplyStream", "ReplyStream"),
}

if TYPE_CHECKING:
    from turnkeep._gateway.sdk.gateways import AsyncGateway, Gateway
    from turnkeep._gateway.sdk.replies import ParsedReply, ParsedResponseReply, Reply, ResponseReply
    from turnkeep._gateway.sdk.streams import AsyncReplyStream, ReplyStream
else:

    def __getattr__(name: str) -> object:
        for module, names in _LAZY.items():
            if name in names:
                return getattr(import_module(f"turnkeep._gateway.sdk.{module}"), name)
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
    "ParsedResponseReply",
    "Reply",
    "ReplyStream",
    "ResponseReply",
    "ServiceError",
    "SummarizingWindow",
    "TurnInfo",
    "TurnkeepError",
    "UnavailableError",
    "Window",
]
