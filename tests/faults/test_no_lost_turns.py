"""Two replicas of history, many writers, and processes killed under them."""

import random
import time
from contextlib import ExitStack

import pytest

from tests.faults.writers import Writers
from tests.redis.stores import new_prefix
from tests.support.redis_servers import RedisServer
from tests.support.servers import Server


@pytest.fixture
def running():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.mark.parametrize("store", ["sqlite", "redis_url", "redis_cluster_url"])
def test_32_writers_of_50_turns_on_one_session_each_land_once(request, running, tmp_path, store):
    url = f"sqlite:///{tmp_path}/history.db" if store == "sqlite" else request.getfixturevalue(store)
    flags = {"store": url, "redis_prefix": new_prefix()}
    clients = [running(Server("history", **flags)).history(timeout=120) for _ in range(2)]
    with Writers(clients, ["s"] * 32, turns=50) as writers:
        pass
    assert sum(map(len, writers.acknowledged)) == 1600
    writers.assert_every_turn_landed_once()


@pytest.mark.parametrize("kills", [4, pytest.param(20, marks=pytest.mark.long)])
@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_kill_9_under_writers_loses_doubles_and_tears_nothing(running, tmp_path, store, kills):
    redis = running(RedisServer(appendonly="yes", appendfsync="always")) if store == "redis" else None
    url = redis.url if redis else f"sqlite:///{tmp_path}/history.db"
    replicas = [running(Server("history", store=url)) for _ in range(2)]
    victims = [replicas[0], redis, replicas[1], redis] if redis else replicas
    pauses = random.Random(kills)
    with Writers([each.history() for each in replicas], ["a", "b"] * 4, pause=0.01) as writers:
        for kill in range(kills):
            writers.wait_for_progress()
            time.sleep(pauses.uniform(0, 0.1))
            victim = victims[kill % len(victims)]
            victim.kill()
            victim.start()
        writers.wait_for_progress()
    assert len(writers.failures) >= kills
    writers.assert_every_turn_landed_once()
