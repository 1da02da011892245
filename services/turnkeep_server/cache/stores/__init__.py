"""Opens the cache store that a URL names."""

from collections.abc import Callable
from dataclasses import dataclass

from turnkeep_server.cache.stores.interface import CacheStore
from turnkeep_server.runtime.errors import CallError, StartupError
from turnkeep_server.runtime.settings import Settings
from turnkeep_server.runtime.store import StoreOptions
from turnkeep_server.runtime.store_url import REDIS_SCHEMES, StoreUrl, unknown_store


@dataclass(frozen=True, kw_only=True)
class CacheStoreOptions(StoreOptions):
    max_entries: int
    vector_index: str
    embedder_digest: str
    dimensions: int


# Each imports on demand, so that a server pays only for the driver that it uses.
def _sqlite(url: StoreUrl, options: CacheStoreOptions) -> CacheStore:
    from turnkeep_server.cache.stores.sqlite import SqliteCacheStore

    return SqliteCacheStore(
        url.path,
        timeout=options.timeout,
        max_entries=options.max_entries,
        erasure_delay=options.sqlite_erasure_delay,
    )


def _redis(url: StoreUrl, options: CacheStoreOptions) -> CacheStore:
    from turnkeep_server.cache.stores.redis import RedisCacheStore
    from turnkeep_server.cache.stores.redis.indexes import IndexRefusedError

    store = RedisCacheStore(
        url.text,
        prefix=options.redis_prefix,
        timeout=options.timeout,
        index=options.vector_index,
        embedder_digest=options.embedder_digest,
        dimensions=options.dimensions,
        max_entries=options.max_entries,
    )
    try:
        store.ping()
    except IndexRefusedError as error:
        raise StartupError(str(error)) from None
    except CallError:
        pass  # An outage passes, and health says so meanwhile.
    return store


def _history_only(url: StoreUrl, _: CacheStoreOptions) -> CacheStore:
    raise StartupError(
        f"The cache has no {url.scheme}:// store: set --cache-store to sqlite:///PATH, memory:// or Redis."
    )


_FACTORIES: dict[str, Callable[[StoreUrl, CacheStoreOptions], CacheStore]] = {
    **dict.fromkeys(("sqlite", "memory"), _sqlite),
    **dict.fromkeys(REDIS_SCHEMES, _redis),
    **dict.fromkeys(("file", "postgresql", "postgres"), _history_only),
}


def open_store(url: StoreUrl, settings: Settings, embedder_digest: str, dimensions: int) -> CacheStore:
    if url.scheme not in _FACTORIES:
        raise unknown_store()
    options = CacheStoreOptions(
        **vars(settings.store_options()),
        max_entries=settings.max_entries,
        vector_index=settings.vector_index,
        embedder_digest=embedder_digest,
        dimensions=dimensions,
    )
    return _FACTORIES[url.scheme](url, options)
