"""History's servers on each of its shared and default stores."""

from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.services import STORES, Service, empty_history
from tests.support.postgres_servers import PostgresServer
from tests.support.servers import Server
from turnkeep import HistoryClient

POSTGRES = "PostgreSQL"
HISTORY_STORES = (*STORES, POSTGRES)


@contextmanager
def history_on(store: str, appendfsync: str) -> Iterator[Service[HistoryClient]]:
    if store in STORES:
        with empty_history(store, appendfsync) as service:
            yield service
    else:
        # The default size of its cache, which the tests make smaller.
        with (
            PostgresServer(shared_buffers="128MB") as postgres,
            Server("history", store=postgres.url) as server,
        ):
            yield Service(server.history(timeout=60), server, None)
