"""A hundred identical requests at once, through the gateway and two replicas of the cache."""

import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import openai
import pytest

from tests.redis.stores import new_prefix
from tests.support.provider import Reply
from tests.support.servers import Server, clean_env, wait_until
from turnkeep import Gateway

CALL = {"model": "m", "messages": [{"role": "user", "content": "Is the shop open?"}]}


@pytest.fixture(scope="module")
def replicas(redis_url):
    flags = {"store": redis_url, "redis_prefix": new_prefix()}
    with Server("cache", **flags) as first, Server("cache", **flags) as second:
        yield first, second


@pytest.fixture
def crowd(replicas, provider, tenant):
    """Asks a hundred times, and counts who answered."""
    with ExitStack() as opened:
        client = opened.enter_context(provider.client())
        settings = {"history": None, "tenant": tenant, "cache_timeout": 60, "cache_lease": 120}
        gateways = [
            opened.enter_context(Gateway(client, cache=each.address, **settings)) for each in replicas
        ]

        def ask(number):
            try:
                return gateways[number % 2].chat.completions.create(**CALL).turnkeep.source
            except openai.InternalServerError:
                return "error"

        yield lambda: Counter(opened.enter_context(ThreadPoolExecutor(100)).map(ask, range(100)))


@pytest.fixture
def until_others_wait(replicas, tenant):
    def waiting(replica):
        return sum(
            line.get("tenant") == tenant and line.get("result") == "pending" for line in replica.events()
        )

    return lambda: wait_until(lambda: all(waiting(replica) >= 50 for replica in replicas), pause=0.2)


def test_the_crowd_makes_one_provider_call(crowd, provider, until_others_wait):
    provider.script(Reply("Yes", before=until_others_wait))
    assert crowd() == {"provider": 1, "cache": 99}
    assert len(provider.requests) == 1


def test_if_that_call_fails_the_others_go_together(crowd, provider, until_others_wait):
    # Neither of two later calls is answered until both have arrived.
    meeting = threading.Barrier(2)
    together = Reply("Yes", before=lambda: meeting.wait(60))
    provider.script(Reply(status=500, before=until_others_wait), together, together)
    answered = crowd()
    assert (answered["error"], answered["provider"] + answered["cache"]) == (1, 99)


@pytest.mark.slow
def test_if_its_process_dies_the_others_are_answered_after_the_lease(crowd, replicas, provider, tenant):
    provider.script(Reply("Never read", before=lambda: provider.resume.wait(60)))
    settings = {"cache": replicas[0].address, "tenant": tenant, "cache_timeout": 60, "cache_lease": 2}
    program = (
        "import openai, turnkeep\n"
        f"turnkeep.Gateway(openai.OpenAI(), **{settings}).chat.completions.create(**{CALL})"
    )
    with subprocess.Popen([sys.executable, "-c", program], env=clean_env(**provider.env())) as holder:
        try:
            wait_until(lambda: provider.requests)
        finally:
            holder.kill()
    answered = crowd()
    assert answered["provider"] + answered["cache"] == 100
