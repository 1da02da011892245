"""Opens the history store that a URL names."""

from turnkeep_server.history.stores.interface import HistoryStore
from turnkeep_server.runtime.settings import Settings
from turnkeep_server.runtime.store_url import StoreKind, StoreUrl


def open_store(url: StoreUrl, settings: Settings) -> HistoryStore:
    # Imported on demand, so that a server pays only for the driver that it uses.
    if url.kind is StoreKind.REDIS:
        from turnkeep_server.history.stores.redis import RedisHistoryStore

        return RedisHistoryStore(url.text, prefix=settings.redis_prefix, timeout=settings.store_timeout)
    if url.kind is StoreKind.FILES:
        from turnkeep_server.history.stores.files import FileHistoryStore

        assert url.path is not None
        return FileHistoryStore(url.path)
    from turnkeep_server.history.stores.sqlite import SqliteHistoryStore

    return SqliteHistoryStore(url.path, timeout=settings.store_timeout)
