"""More work than a server takes, callers who leave, and SIGTERM."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.sidecar.parts import (
    SlowEmbeddings,
    answer,
    import_in_flight,
    question,
    said,
    wait_for_calls,
    watching_memory,
)
from tests.support.rpcs import Failure, Rpcs, health_of
from tests.support.servers import ROOT, Server, wait_until

METRICS = {"metrics_listen": "127.0.0.1:0"}
CALLS_AT_ONCE, QUEUE = 8, 4


@pytest.fixture(scope="module")
def small_cache():
    limits = {"max_concurrent_calls": CALLS_AT_ONCE, "embedding_queue": QUEUE, "embedding_workers": 1}
    with (
        SlowEmbeddings(delay=0.02) as embedder,
        Server("cache", store="memory://", **embedder.flags, **limits, **METRICS) as server,
        Rpcs(server) as rpcs,
    ):
        yield server, rpcs, embedder


def outcome(reply):
    return reply.reason if isinstance(reply, Failure) else reply.WhichOneof("result")


def test_ten_times_the_load_is_refused_in_bounded_memory_while_health_answers(small_cache, tenant):
    server, rpcs, _ = small_cache
    earlier = [said("x" * 500_000), said("Go on.", "assistant")]

    def ask(number):
        request = question("", messages=[*earlier, said(f"Question {number}")])
        return outcome(rpcs["Lookup"]({"request": request}, tenant=tenant))

    with watching_memory(server) as growth, ThreadPoolExecutor(10 * CALLS_AT_ONCE) as callers:
        asked = [callers.submit(ask, number) for number in range(800)]
        healths = set()
        while not asked[-1].done():
            healths.add(health_of(rpcs.channels["cache"]))
    outcomes = Counter(each.result() for each in asked)
    assert outcomes.keys() == {"miss", "OVERLOADED"}
    assert outcomes["OVERLOADED"] > outcomes["miss"]
    assert healths == {"SERVING"}
    # 400 MB were offered.
    assert max(growth) < 150
    assert ask(800) == "miss"


def test_a_full_embedding_queue_refuses_new_prompts_and_not_exact_hits(small_cache, tenant):
    _, rpcs, embedder = small_cache
    rpcs["Store"]({"request": question("Known"), "response": answer("Yes")}, tenant=tenant)

    def ask(prompt):
        return rpcs["Lookup"]({"request": question(prompt)}, tenant=tenant)

    embedder.open.clear()
    with ThreadPoolExecutor(QUEUE + 1) as callers:
        try:
            asked = [callers.submit(ask, f"New {number}") for number in range(QUEUE + 1)]
            (refused,) = wait_until(lambda: [each.result() for each in asked if each.done()])
            assert refused.code is grpc.StatusCode.RESOURCE_EXHAUSTED
            assert f"{QUEUE} waiting embeddings" in refused.text
            assert outcome(ask("Known")) == "hit"
        finally:
            embedder.open.set()
    assert Counter(outcome(each.result()) for each in asked) == {"miss": QUEUE, "OVERLOADED": 1}


def test_queued_work_is_dropped_once_its_caller_has_gone(small_cache, tenant):
    server, rpcs, embedder = small_cache

    def start(prompt):
        metadata = [("turnkeep-tenant", tenant), ("x-request-id", prompt)]
        return rpcs["Lookup"].stub.future(
            iter([{"request": question(prompt)}]), metadata=metadata, timeout=60
        )

    def finished(request_id):
        return [line["code"] for line in server.events("rpc.finished") if line["request_id"] == request_id]

    embedder.open.clear()
    try:
        first = start("staying")
        wait_until(lambda: "staying" in embedder.prompts)
        with wait_for_calls(server, "Lookup"):
            second = start("leaving")
        second.cancel()
        # One more round trip on the channel, so that the cancellation has arrived.
        health_of(rpcs.channels["cache"])
    finally:
        embedder.open.set()
    assert first.result().HasField("miss")
    assert wait_until(lambda: finished("leaving")) == ["DEADLINE_EXCEEDED"]
    assert "leaving" not in embedder.prompts


def test_the_published_service_config_retries_a_refused_write():
    config = json.loads((ROOT / "protos/service_config.json").read_text())
    with (
        Server("history", max_concurrent_calls=1, **METRICS) as server,
        Rpcs(server) as plain,
        Rpcs(server, options=[("grpc.service_config", json.dumps(config))]) as retrying,
        import_in_flight(server, plain),
    ):
        for rpcs, name in (plain, "plain"), (retrying, "retrying"):
            request = {"session_id": "s", "messages": [said("hi")]}
            assert outcome(rpcs["AppendMessages"](request, extra=[("x-request-id", name)])) == "OVERLOADED"
        attempts = Counter(line["request_id"] for line in server.events("rpc.finished"))
    assert attempts == {"plain": 1, "retrying": config["methodConfig"][1]["retryPolicy"]["maxAttempts"]}


def test_sigterm_turns_health_off_finishes_the_calls_in_flight_and_exits_0():
    statuses = health_pb2.HealthCheckResponse
    with Server("history", **METRICS) as server, Rpcs(server) as rpcs:
        watch = health_pb2_grpc.HealthStub(rpcs.channels["history"]).Watch(
            health_pb2.HealthCheckRequest(), timeout=60
        )
        assert next(watch).status == statuses.SERVING
        with import_in_flight(server, rpcs) as imported:
            server.process.terminate()
            assert next(watch).status == statuses.NOT_SERVING
            assert server.process.poll() is None
        assert imported.result().message_count == 1
        assert server.process.wait(60) == 0
        server.start()
        assert server.history().get_session(session_id="slow").session.message_count == 1


def test_a_call_that_outlasts_the_grace_period_is_cut_off_whole():
    with Server("history", shutdown_grace=0.2, **METRICS) as server, Rpcs(server) as rpcs:
        with import_in_flight(server, rpcs) as imported:
            assert server.stop() == 0
        assert imported.exception()
        server.start()
        assert not server.history().list_sessions().sessions
