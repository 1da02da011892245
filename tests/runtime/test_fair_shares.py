"""One tenant cannot starve another."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import pytest
from grpc_reflection.v1alpha import reflection_pb2_grpc

from tests.sidecar.parts import SlowEmbeddings, said
from tests.support.messages import asking, fails, say
from tests.support.rpcs import Rpcs
from tests.support.servers import Server, wait_until
from turnkeep_server.runtime.call import Call, current_call
from turnkeep_server.runtime.errors import CallError
from turnkeep_server.runtime.serving.sharing import Gate


@pytest.fixture
def stalling():
    """Makes a stream that sends these requests and then nothing."""
    over = threading.Event()

    def stream(*requests):
        yield from requests
        over.wait(120)

    yield stream
    over.set()


def test_stalled_imports_that_hold_every_slot_leave_room_for_other_tenants(stalling):
    with Server("history", store="memory://") as server, Rpcs(server) as rpcs:
        imports = [
            rpcs["ImportSession"].stub.future(stalling(), metadata=[("turnkeep-tenant", "greedy")])
            for _ in range(129)
        ]
        wait_until(lambda: any(each.done() for each in imports))
        with fails("OVERLOADED"):
            server.history(tenant="greedy").list_sessions()
        assert server.history(tenant="modest").append_messages(session_id="s", messages=[say("hi")]).etag


def test_a_call_that_stops_sending_is_cancelled_and_a_slow_one_is_not(stalling):
    first = {"session": {"session_id": "stalled"}, "messages": [said("hi")]}
    with Server("history", store="memory://", idle_timeout=1) as server, Rpcs(server) as rpcs:
        reflect = reflection_pb2_grpc.ServerReflectionStub(rpcs.channels["history"]).ServerReflectionInfo
        stalled = [
            rpcs["ImportSession"].stub.future(stalling(first)),
            rpcs["AppendMessages"].stub.future(stalling()),
            reflect(stalling()),
        ]

        def slowly():
            yield first | {"session": {"session_id": "slow"}}
            while not all(each.done() for each in stalled):
                yield {}
                threading.Event().wait(0.1)
            yield {"last": True}

        assert rpcs["ImportSession"].stub(slowly(), timeout=60).message_count == 1
        assert {each.code() for each in stalled} == {grpc.StatusCode.CANCELLED}
        assert [each.session_id for each in server.history().list_sessions().sessions] == ["slow"]
        wait_until(lambda: server.log().count("within --idle-timeout") == 2)


def test_a_tenant_gets_the_embedder_ahead_of_anothers_full_queue():
    limits = {"embedding_workers": 1, "embedding_queue": 12, "embedding_timeout": 60}
    with (
        SlowEmbeddings() as embedder,
        Server("cache", store="memory://", **embedder.flags, **limits) as server,
        ThreadPoolExecutor(20) as pool,
    ):
        greedy, modest = (server.cache(tenant=name, timeout=60) for name in ("greedy", "modest"))
        embedder.open.clear()
        try:
            crowd = [pool.submit(greedy.lookup, request=asking(f"Long {n}")) for n in range(13)]
            wait_until(lambda: any(each.done() for each in crowd))
            # The margin has places for two of these, so a refusal shows that they are waiting.
            asked = [pool.submit(modest.lookup, request=asking(f"Short {n}")) for n in range(3)]
            wait_until(lambda: any(each.done() for each in asked))
        finally:
            embedder.open.set()
        assert sum(not each.exception() for each in asked) == 2
        assert sum(not each.exception() for each in crowd) == 12
    assert [prompt[0] for prompt in embedder.prompts[:5]] == list("LLSLS")


def test_the_margin_is_bounded_and_no_one_tenant_takes_it_all():
    gate, held = Gate(128), {}
    with ExitStack() as in_flight:
        for tenant in "abcdefghij":
            previous = current_call.set(Call(tenant, False, float("inf"), lambda: True))
            with pytest.raises(CallError, match="limit of 128"):  # noqa: PT012
                while True:
                    in_flight.enter_context(gate.admit("calls"))
                    held[tenant] = held.get(tenant, 0) + 1
            current_call.reset(previous)
    assert list(held.values()) == [128, 16, 8, 4, 2, 1, 1]
    assert gate.in_flight == 0
