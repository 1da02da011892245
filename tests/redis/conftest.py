from typing import NamedTuple

import pytest

from tests.redis.stores import new_prefix


class Backend(NamedTuple):
    server: object
    url: str
    index: str
    prefix: str

    def keys(self):
        return self.server.keys(f"{self.prefix}:*")


_BACKENDS = {
    "standalone": ("redis_server", "", "auto"),
    "cluster": ("redis_cluster", "?protocol=3", "auto"),
    "query-engine": ("redis_query_engine", "", "query-engine"),
    "query-engine-resp3": ("redis_query_engine", "?protocol=3", "query-engine"),
}


def _backend(request):
    fixture, options, index = _BACKENDS[request.param]
    server = request.getfixturevalue(fixture)
    return Backend(server, server.url + options, index, new_prefix())


@pytest.fixture(params=["standalone", "cluster"])
def history_backend(request):
    return _backend(request)


@pytest.fixture(params=list(_BACKENDS))
def cache_backend(request):
    return _backend(request)
