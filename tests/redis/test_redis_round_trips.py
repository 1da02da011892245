import pytest

from tests.support.messages import asking, keep, reused
from tests.support.redis_servers import RedisServer
from tests.support.servers import Server
from turnkeep_server.cache.stores.redis import scripts


@pytest.mark.slow
def test_counting_hits_adds_no_round_trip_to_a_lookup():
    with RedisServer() as redis, Server("cache", store=redis.url) as server:
        cache = server.cache()
        entry_id = keep(cache, asking("Hi"))
        with redis.client.monitor() as monitor:
            assert all(reused(cache, asking("Hi")) for _ in range(200))
            redis.client.echo("done")
            commands = iter(lambda: monitor.next_command()["command"], "ECHO done")
            run = [each.split()[1] for each in commands if each.startswith("EVALSHA")]
        assert run.count(scripts.PROBE.sha) == 200
        assert len(run) < 250  # The rest is each second's upkeep.
        assert cache.get_entry(entry_id=entry_id).entry.hits == 200
