"""Chat history and a semantic cache for language models."""

from turnkeep._clients import AsyncCacheClient, AsyncHistoryClient, CacheClient, HistoryClient
from turnkeep._errors import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
    ServiceError,
    TurnkeepError,
    UnavailableError,
)

__all__ = [
    "AsyncCacheClient",
    "AsyncHistoryClient",
    "CacheClient",
    "ConflictError",
    "HistoryClient",
    "InvalidInputError",
    "NotFoundError",
    "ServiceError",
    "TurnkeepError",
    "UnavailableError",
]
