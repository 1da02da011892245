"""Two replicas of history, many writers, and processes killed under them."""

import random
import time
from contextlib import ExitStack

import pytest

from tests.faults.relay import Relay
from tests.faults.writers import Writers
from tests.redis.stores import new_prefix
from tests.support.postgres_servers import PostgresServer
from tests.support.redis_servers import RedisServer
from tests.support.servers import Server
from turnkeep import HistoryClient


@pytest.fixture
def running():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.mark.slow
@pytest.mark.parametrize("store", ["sqlite", "redis_url", "redis_cluster_url"])
def test_32_writers_of_50_turns_on_one_session_each_land_once(request, running, tmp_path, store):
    url = f"sqlite:///{tmp_path}/history.db" if store == "sqlite" else request.getfixturevalue(store)
    flags = {"store": url, "redis_prefix": new_prefix()}
    clients = [running(Server("history", **flags)).history(timeout=120) for _ in range(2)]
    with Writers(clients, ["s"] * 32, turns=50) as writers:
        pass
    assert sum(map(len, writers.acknowledged)) == 1600
    writers.assert_every_turn_landed_once()


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_kill_9_under_writers_loses_doubles_and_tears_nothing(running, tmp_path, store):
    kills = 4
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


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    "kills", [pytest.param(4, marks=pytest.mark.slow), pytest.param(68, marks=pytest.mark.long)]
)
@pytest.mark.parametrize("store", ["sqlite", "redis", "postgres"])
def test_kills_pauses_and_cut_connections_lose_double_and_tear_nothing(running, tmp_path, store, kills):
    url, database, relays = f"sqlite:///{tmp_path}/history.db", [], []
    if store != "sqlite":
        server = running(
            RedisServer(appendonly="yes", appendfsync="always") if store == "redis" else PostgresServer()
        )
        database, relays = [server], [running(Relay(server.port))]
        url = server.url.replace(f":{server.port}", f":{relays[0].port}")
    replicas = [running(Server("history", store=url, store_timeout=1)) for _ in range(2)]
    fronts = [running(Relay(int(each.address.rpartition(":")[2]))) for each in replicas]
    clients = [running(HistoryClient(f"127.0.0.1:{front.port}", timeout=1.5)) for front in fronts]
    victims = [replicas[0], *database, replicas[1], *database]
    choose = random.Random(kills)
    with Writers(clients, ["a", "b"] * 4, pause=0.01, reads=True) as writers:
        for kill in range(kills):
            writers.wait_for_progress()
            if kill % 2:
                # Some pauses outlast a deadline, so the process wakes to writes that were retried.
                paused = choose.choice(victims)
                paused.freeze()
                time.sleep(choose.uniform(0.1, 2))
                paused.thaw()
            else:
                relay = choose.choice(fronts + relays * 2)
                relay.lose_replies()
                time.sleep(choose.uniform(0, 0.1))
                relay.cut()
            time.sleep(choose.uniform(0, 0.1))
            victim = victims[kill % len(victims)]
            victim.kill()
            victim.start()
        writers.wait_for_progress()
    failed, replayed = len(writers.failures), len(writers.replays)
    turns = sum(map(len, writers.acknowledged))
    print(f"{store}: {kills} kills, {turns:,} turns, {failed:,} failed calls, {replayed} replays")
    assert len(writers.failures) >= kills
    writers.assert_every_turn_landed_once(replicas[0].history(timeout=60))
