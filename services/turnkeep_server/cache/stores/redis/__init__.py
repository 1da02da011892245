"""The cache on Redis, with vector sets or the Query Engine."""

from turnkeep_server.cache.stores.redis.store import RedisCacheStore

__all__ = ["RedisCacheStore"]
