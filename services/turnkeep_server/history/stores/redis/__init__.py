"""History on Redis 7 or newer, standalone or Cluster."""

from turnkeep_server.history.stores.redis.store import RedisHistoryStore

__all__ = ["RedisHistoryStore"]
