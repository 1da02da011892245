"""Both services while their Redis stops, freezes, is flushed, fails over or moves slots."""

import grpc
import pytest

from tests.faults.writers import Writers
from tests.support.messages import asking, assert_both_services_work, keep, reused, say
from tests.support.redis_servers import RedisCluster, RedisServer, query_engine_server
from tests.support.rpcs import healths
from tests.support.servers import Server, wait_until
from turnkeep import UnavailableError

QUESTION, PARAPHRASE = "How do I reset my password?", "How can I reset my password?"


def assert_recovers(server):
    wait_until(lambda: healths(server) == ["SERVING"] * 2)
    assert_both_services_work(server.history(), server.cache())


def test_calls_fail_and_health_is_off_while_redis_is_stopped_or_frozen_and_both_recover():
    with RedisServer() as redis:
        redis.kill()
        with Server("all", store=redis.url, store_timeout=1) as server:
            assert healths(server) == ["NOT_SERVING"] * 2
            redis.start()
            assert_recovers(server)
            for stop, resume in ((redis.kill, redis.start), (redis.freeze, redis.thaw)):
                stop()
                with pytest.raises(UnavailableError) as waited:
                    server.history().append_messages(session_id="s", messages=[say("hi")])
                assert waited.value.code is grpc.StatusCode.UNAVAILABLE
                with pytest.raises(UnavailableError):
                    server.cache(timeout=0.2).lookup(request=asking(QUESTION))
                wait_until(lambda: healths(server) == ["NOT_SERVING"] * 2)
                resume()
                assert_recovers(server)


@pytest.mark.parametrize("index", ["vector-set", "query-engine"])
def test_the_services_survive_flushall_and_script_flush(index):
    start = RedisServer if index == "vector-set" else query_engine_server
    with start() as redis, Server("all", store=redis.url, vector_index=index) as server:
        for flush in (redis.client.script_flush, redis.client.flushall, redis.client.script_flush):
            assert_both_services_work(server.history(), server.cache())
            flush()
        assert server.history().list_sessions(all_users=True).sessions
        assert_recovers(server)


def fill(cache):
    scopes = [str(number) for number in range(12)]
    for scope in scopes:
        keep(cache, asking(QUESTION, scope=scope), scope)
    return lambda: [reused(cache, asking(PARAPHRASE, scope=scope)) for scope in scopes] == scopes


@pytest.mark.slow
def test_the_services_follow_a_cluster_failover():
    with RedisCluster(cluster_node_timeout=1500) as cluster:
        # The node that the URL names, so that the services must also learn of the change elsewhere.
        primary = cluster.shards[0]
        replica = cluster.add_replica(primary)
        with Server("all", store=cluster.url) as server:
            all_hit = fill(server.cache())
            sessions = [str(number) for number in range(12)]
            with Writers([server.history()], sessions, turns=3) as before:
                pass
            # Replication is asynchronous: only what has reached the replica can be expected of it.
            offset = primary.client.info("replication")["master_repl_offset"]
            wait_until(lambda: replica.client.info("replication")["master_repl_offset"] >= offset)
            primary.kill()
            with Writers([server.history()], [f"later {each}" for each in sessions], turns=3) as during:
                pass
            assert during.failures
            assert replica.client.info("replication")["role"] == "master"
            assert_recovers(server)
            before.assert_every_turn_landed_once()
            during.assert_every_turn_landed_once()
            assert all_hit()


def test_a_slot_migration_under_writers_loses_nothing():
    with RedisCluster() as cluster, Server("all", store=cluster.url) as server:
        all_hit = fill(server.cache())
        source, target = cluster.shards[:2]
        with Writers([server.history()], [str(number) for number in range(12)], pause=0.02) as writers:
            writers.wait_for_progress()
            keys = source.keys()
            assert {key.split(":")[3] for key in keys} >= {"session", "entry", "vectors"}
            for slot in {source.client.execute_command("CLUSTER", "KEYSLOT", key) for key in keys}:
                cluster.move_slot(slot, source, target)
            writers.wait_for_progress()
        assert not set(keys) & set(source.keys())
        writers.assert_every_turn_landed_once()
        assert all_hit()
