import uuid

import pytest

from tests.support.postgres_servers import postgres_server  # noqa: F401


@pytest.fixture
def new_store(request, tmp_path):
    """Takes a kind of store, and returns the server's flags for an empty one."""

    def flags(kind):
        if kind == "redis":
            return {"store": request.getfixturevalue("redis_url"), "redis_prefix": uuid.uuid4().hex}
        if kind == "postgres":
            return {"store": request.getfixturevalue("postgres_server").new_url()}
        return {
            "store": f"sqlite:///{tmp_path}/history.db"
            if kind == "sqlite"
            else (tmp_path / "sessions").as_uri()
        }

    return flags
