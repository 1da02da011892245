"""Typed clients. Each method is one RPC: its keyword arguments are the request's fields."""

from turnkeep._clients.cache import AsyncCacheClient, CacheClient
from turnkeep._clients.history import AsyncHistoryClient, HistoryClient

__all__ = ["AsyncCacheClient", "AsyncHistoryClient", "CacheClient", "HistoryClient"]
