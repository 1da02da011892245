import pytest

from tests.sidecar.parts import ADMIN, REDIS_PASSWORD, TOKENS
from tests.support.redis_servers import RedisServer
from tests.support.rpcs import Rpcs
from tests.support.servers import Server

_GUARDED = {"env": {"TURNKEEP_TOKENS": TOKENS}, "metrics_listen": "127.0.0.1:0", "log_level": "debug"}


@pytest.fixture(scope="session")
def guarded():
    """Both services on SQLite, with tokens and metrics."""
    with Server("all", **_GUARDED) as server:
        yield server


@pytest.fixture(scope="session")
def guarded_on_redis():
    with RedisServer(requirepass=REDIS_PASSWORD) as redis:
        store = f"redis://:{REDIS_PASSWORD}@127.0.0.1:{redis.port}"
        with Server("all", store=store, **_GUARDED) as server:
            yield server


@pytest.fixture(params=["guarded", "guarded_on_redis"])
def on_each_store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def rpcs(guarded):
    with Rpcs(guarded, ADMIN) as found:
        yield found
