"""Opens the cache store that a URL names."""

from turnkeep_server.cache.stores.interface import CacheStore
from turnkeep_server.runtime.errors import StartupError
from turnkeep_server.runtime.settings import Settings
from turnkeep_server.runtime.store_url import StoreKind, StoreUrl


def open_store(url: StoreUrl, settings: Settings, embedder_digest: str, dimensions: int) -> CacheStore:
    # Imported on demand, so that a server pays only for the driver that it uses.
    if url.kind is StoreKind.REDIS:
        from turnkeep_server.cache.stores.redis import RedisCacheStore

        return RedisCacheStore(
            url.text,
            prefix=settings.redis_prefix,
            timeout=settings.store_timeout,
            index=settings.vector_index,
            embedder_digest=embedder_digest,
            dimensions=dimensions,
            max_entries=settings.max_entries,
        )
    if url.kind is StoreKind.FILES:
        raise StartupError("The cache has no file:// store: use sqlite:///PATH, memory:// or Redis.")
    from turnkeep_server.cache.stores.sqlite import SqliteCacheStore

    return SqliteCacheStore(url.path, timeout=settings.store_timeout, max_entries=settings.max_entries)
