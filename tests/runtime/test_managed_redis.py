"""The rules of ElastiCache Serverless and Valkey Search, as their documentation and source give them."""

import re
from contextlib import closing

import pytest

from tests.redis.stores import new_prefix
from tests.runtime.managed_redis import ManagedRedis
from tests.support.messages import asking, keep, reused, say, texts, transcript
from tests.support.rpcs import healths
from tests.support.servers import Server, run_refused_server, wait_until
from turnkeep_server.runtime.redis.client import READS, Bucket, RedisClient, Script
from turnkeep_server.runtime.redis.url import parse_redis_url


def serverless(words):
    return len(words) > 3999 and "ERR too many arguments"


def valkey_search(words):
    if words[0].startswith(b"V"):
        return "ERR unknown command"
    if words[0] == b"FT.CREATE" and re.search(rb"\{[^}]+\}", words[words.index(b"PREFIX") + 2]):
        return "PREFIX argument(s) must not contain a hash tag"
    return None


def out_of_indexes(words):
    return words[0] == b"FT.CREATE" and "Maximum number of indexes reached (10)"


@pytest.mark.parametrize("count", [3990, 3991, 3996, 20_000])
def test_a_script_gets_any_number_of_arguments_as_they_were_given(redis_7, redis_cluster, tmp_path, count):
    (tmp_path / "echo.lua").write_text("return ARGV")
    echo, bucket = Script(READS, tmp_path / "echo.lua"), Bucket.tagged("test", "1")
    kinds = {b"": "", b"\x00\xff": b"\x00\xff", "é".encode(): "é", b"%d" % 2**60: 2**60, b"0.1": 0.1}
    expected = (list(kinds) * count)[:count]
    arguments = tuple(kinds[each] for each in expected)
    with ManagedRedis(redis_7, serverless) as managed:
        for url in (managed.url, redis_cluster.url):
            with closing(RedisClient(parse_redis_url(url), 30)) as client:
                assert client.run(echo, bucket, arguments) == expected
                assert client.run_each(echo, [(bucket, arguments)]) == [expected]


@pytest.mark.slow
def test_a_long_session_is_forked_and_trimmed_within_the_cap_on_arguments(redis_7):
    with (
        ManagedRedis(redis_7, serverless) as managed,
        Server("history", store=managed.url, redis_prefix=new_prefix()) as server,
    ):
        history, said = server.history(timeout=60), [str(number) for number in range(4500)]
        for start in range(0, len(said), 500):
            history.append_messages(session_id="s", messages=map(say, said[start : start + 500]))
        history.fork_session(session_id="s", new_session_id="t")
        history.append_messages(session_id="s", replace_from_sequence=2, messages=[say("new")])
        assert texts(transcript(history, "s")) == ["0", "new"]
        assert texts(history.get_window(session_id="t").messages) == said


def test_the_cache_works_under_valkey_searchs_rule_for_prefixes(redis_query_engine):
    with (
        ManagedRedis(redis_query_engine, valkey_search) as managed,
        Server("cache", store=managed.url, redis_prefix=new_prefix()) as server,
    ):
        keep(server.cache(), asking("How do I reset my password?"))
        assert reused(server.cache(), asking("How can I reset my password?"))


@pytest.mark.slow
def test_a_refused_index_stops_the_start_or_turns_health_off(redis_query_engine):
    with ManagedRedis(redis_query_engine, out_of_indexes) as managed:
        flags = {"store": managed.url, "redis_prefix": new_prefix(), "vector_index": "query-engine"}
        arguments = (f"--{name.replace('_', '-')}={value}" for name, value in flags.items())
        assert "Maximum number of indexes" in run_refused_server("cache", "--listen=127.0.0.1:0", *arguments)

        managed.rule = lambda _: "LOADING Redis is loading the dataset in memory"
        with Server("cache", **flags, wait_for_embedder=False) as server:
            asked = []
            managed.rule = lambda words: asked.append(words[0]) or out_of_indexes(words)
            wait_until(lambda: asked.count(b"FT.CREATE") > 1)
            assert healths(server) == ["NOT_SERVING"]
            managed.rule = lambda _: None
            wait_until(lambda: healths(server) == ["SERVING"])
