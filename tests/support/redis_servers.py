"""Real Redis servers on free loopback ports, and the fixtures that share them."""

import os
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support.servers import free_port, freeze_process, tool, wait_until

SLOTS = 16384


class RedisServer:
    """`with RedisServer(appendonly="yes") as server:`; keyword arguments are Redis's own settings.

    It keeps its port and its folder through restarts. `client` is a redis-py client that never retries.
    """

    def __init__(self, *, version_7=False, **settings):
        self._program = tool("redis-server", "redis7" if version_7 else "conda")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.settings = {"save": ""} | settings
        self.process = None
        self._temporary = tempfile.TemporaryDirectory(prefix="turnkeep-redis-")
        self.folder = Path(self._temporary.name)
        self.client = redis.Redis(
            "127.0.0.1",
            self.port,
            password=settings.get("requirepass"),
            protocol=2,
            socket_timeout=30,
            retry=Retry(NoBackoff(), 0),
        )

    def start(self):
        command = [self._program, "--bind", "127.0.0.1", "--port", str(self.port)]
        for name, value in self.settings.items():
            words = value if isinstance(value, tuple) else (value,)
            command += [f"--{name.replace('_', '-')}", *map(str, words)]
        with (self.folder / "redis.log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        try:
            wait_until(self._answers)
        except BaseException:
            self.kill()
            raise
        return self

    def _answers(self):
        assert self.process.poll() is None, f"Redis exited:\n{(self.folder / 'redis.log').read_text()}"
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

    def keys(self, pattern="*"):
        return sorted(key.decode() for key in self.client.keys(pattern))

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def freeze(self):
        freeze_process(self.process.pid)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def close(self):
        self.client.close()
        self.kill()
        self._temporary.cleanup()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()


class RedisCluster:
    """`with RedisCluster() as cluster:`; `shards` are the primaries that it starts with."""

    def __init__(self, shards=3, **settings):
        self._shard_count = shards
        self._settings = settings
        self._running = ExitStack()
        self.shards = []
        self.url = None

    def _add_node(self):
        own = {"cluster_enabled": "yes", "cluster_port": free_port(), "repl_diskless_sync_delay": 0}
        node = self._running.enter_context(RedisServer(**own | self._settings))
        node.id = node.client.execute_command("CLUSTER", "MYID").decode()
        return node

    def _introduce(self, node):
        for other in self.shards:
            address = "127.0.0.1", other.port, other.settings["cluster_port"]
            node.client.execute_command("CLUSTER", "MEET", *address)

    def start(self):
        for index in range(self._shard_count):
            node = self._add_node()
            first, end = (SLOTS * each // self._shard_count for each in (index, index + 1))
            node.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
            self._introduce(node)
            self.shards.append(node)
        wait_until(lambda: all(b"cluster_state:ok" in _ask(node, "INFO") for node in self.shards))
        self.url = f"redis+cluster://127.0.0.1:{self.shards[0].port}"
        return self

    def add_replica(self, primary):
        """Returns a node that follows `primary`, once every shard knows of it."""
        node = self._add_node()
        self._introduce(node)
        wait_until(lambda: primary.id.encode() in _ask(node, "NODES"))
        _ask(node, "REPLICATE", primary.id)
        wait_until(lambda: node.client.info("replication").get("master_link_status") == "up")
        known = f"slave {primary.id}".encode()
        wait_until(lambda: all(known in _ask(shard, "NODES") for shard in self.shards))
        return node

    def move_slot(self, slot, source, target, after_each_key=lambda: None):
        """Moves a slot one key at a time, by the steps that `redis-cli --cluster reshard` takes."""
        _ask(target, "SETSLOT", slot, "IMPORTING", source.id)
        _ask(source, "SETSLOT", slot, "MIGRATING", target.id)
        while keys := _ask(source, "GETKEYSINSLOT", slot, 1):
            source.client.migrate("127.0.0.1", target.port, keys, 0, 30_000)
            after_each_key()
        for node in (target, source, *(each for each in self.shards if each not in (target, source))):
            _ask(node, "SETSLOT", slot, "NODE", target.id)

    def keys(self, pattern="*"):
        return sorted(key for node in self.shards for key in node.keys(pattern))

    def close(self):
        self._running.close()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()


def _ask(node, *words):
    return node.client.execute_command("CLUSTER", *words)


def query_engine_server(**settings):
    """A server with the Query Engine, not yet started. Skips the test if there is none to be had."""
    if module := os.environ.get("TURNKEEP_TEST_REDIS_MODULE"):
        return RedisServer(loadmodule=Path(module).resolve(), **settings)
    with RedisServer() as plain:
        if not any(each[b"name"] == b"search" for each in plain.client.module_list()):
            pytest.skip(
                "This Redis has no Query Engine: set TURNKEEP_TEST_REDIS_MODULE to a redisearch.so, "
                "such as the one that scripts/fetch_query_engine.py prints."
            )
    return RedisServer(**settings)


@pytest.fixture(scope="session")
def redis_server():
    """Shared: keep to a prefix or a tenant of your own, and do not stop or flush it."""
    with RedisServer() as server:
        yield server


@pytest.fixture(scope="session")
def redis_7():
    """Shared, like `redis_server`. The oldest that history supports, with no modules."""
    with RedisServer(version_7=True) as server:
        yield server


@pytest.fixture(scope="session")
def redis_cluster():
    """Shared, like `redis_server`."""
    with RedisCluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def redis_query_engine():
    """Shared, like `redis_server`. It has vector sets too, so ask for `vector_index="query-engine"`."""
    with query_engine_server() as server:
        yield server


@pytest.fixture(scope="session")
def redis_url(redis_server):
    return redis_server.url


@pytest.fixture(scope="session")
def redis_cluster_url(redis_cluster):
    return redis_cluster.url


@pytest.fixture(scope="session")
def redis_query_engine_url(redis_query_engine):
    return redis_query_engine.url
