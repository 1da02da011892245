"""Opens the history store that a URL names."""

from collections.abc import Callable
from importlib.metadata import entry_points

from turnkeep_server.history.stores.interface import HistoryStore
from turnkeep_server.runtime.errors import StartupError
from turnkeep_server.runtime.store import StoreOptions
from turnkeep_server.runtime.store_url import REDIS_SCHEMES, parse_store_url, unknown_store

ENTRY_POINT_GROUP = "turnkeep.history_stores"

Factory = Callable[[str, StoreOptions], HistoryStore]


# Each imports on demand, so that a server pays only for the driver that it uses.
def _sqlite(url: str, options: StoreOptions) -> HistoryStore:
    from turnkeep_server.history.stores.sqlite import SqliteHistoryStore

    return SqliteHistoryStore(
        parse_store_url(url).path, timeout=options.timeout, erasure_delay=options.sqlite_erasure_delay
    )


def _files(url: str, options: StoreOptions) -> HistoryStore:
    from turnkeep_server.history.stores.files import FileHistoryStore

    folder = parse_store_url(url).path
    assert folder is not None
    return FileHistoryStore(folder)


def _redis(url: str, options: StoreOptions) -> HistoryStore:
    from turnkeep_server.history.stores.redis import RedisHistoryStore

    return RedisHistoryStore(url, prefix=options.redis_prefix, timeout=options.timeout)


_BUILT_IN: dict[str, Factory] = {
    "sqlite": _sqlite,
    "memory": _sqlite,
    "file": _files,
    **dict.fromkeys(REDIS_SCHEMES, _redis),
}


def open_store(url: str, options: StoreOptions) -> HistoryStore:
    """Opens a built-in store, or one that an installed package has registered for the URL's scheme."""
    scheme = parse_store_url(url).scheme
    return (_BUILT_IN.get(scheme) or _registered(scheme))(url, options)


def _registered(scheme: str) -> Factory:
    found = {entry.value: entry for entry in entry_points(group=ENTRY_POINT_GROUP, name=scheme)}
    if not found:
        raise unknown_store()
    if len(found) > 1:
        raise StartupError(f"Several stores claim {scheme}://: {', '.join(sorted(found))}. Keep one of them.")
    [(name, entry)] = found.items()
    try:
        factory: Factory = entry.load()
    except (ImportError, AttributeError) as error:
        raise StartupError(f"Cannot load {name}, the store for {scheme}://: {error}.") from None
    return factory
