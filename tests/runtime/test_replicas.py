"""Clients spread their calls over replicas, leave one that hangs, and ping only as a server allows."""

import asyncio
import shutil
import subprocess
import threading
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
import pytest

from tests.support.messages import say
from tests.support.rpcs import Rpcs
from tests.support.servers import ROOT, Server, wait_until
from turnkeep import AsyncHistoryClient, HistoryClient, UnavailableError, _channels
from turnkeep.v1 import history_pb2 as pb


@pytest.fixture(scope="module")
def running_replicas():
    with Server("history", store="memory://") as first, Server("history", store="memory://") as second:
        # Each has a store of its own here, so that an answer says who gave it.
        for name, server in ("first", first), ("second", second):
            server.history().append_messages(session_id=name, messages=[say("hi")])
        yield first, second


@pytest.fixture
def replicas(running_replicas):
    yield f"ipv4:{','.join(each.address for each in running_replicas)}", running_replicas[0]
    running_replicas[0].thaw()


@pytest.fixture(params=["sync", "async", "typescript"])
def ask(request, replicas):
    """Asks one client which replica answers, with a deadline of a second."""
    address, _ = replicas

    def named(call):
        try:
            return call().sessions[0].session_id
        except UnavailableError:
            return "nobody"

    if request.param == "sync":
        with HistoryClient(address, timeout=1) as client:
            yield lambda: named(client.list_sessions)
    elif request.param == "async":
        with asyncio.Runner() as runner:
            client = AsyncHistoryClient(address, timeout=1)
            yield lambda: named(lambda: runner.run(client.list_sessions()))
            runner.run(client.close())
    else:
        if not shutil.which("npm"):
            pytest.skip("The TypeScript client needs Node.js.")
        command = ["node", "--input-type=module", "--eval", NODE_PROGRAM, address]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=ROOT / "clients/typescript", **pipes) as node:
            yield lambda: print(file=node.stdin, flush=True) or node.stdout.readline().strip()


NODE_PROGRAM = """
import { createInterface } from "node:readline";
import { Connection } from "./dist/connection.js";
import { HistoryServiceClient, ListSessionsRequest } from "turnkeep/v1/history";

const history = new Connection(HistoryServiceClient, process.argv[1], {}, 1000);
for await (const _ of createInterface(process.stdin)) {
  const listed = history.call(history.stub.listSessions, ListSessionsRequest.create());
  console.log(await listed.then((reply) => reply.sessions[0].sessionId, () => "nobody"));
}
history.stub.close();
"""


def test_calls_are_spread_and_a_hung_replica_costs_one_until_it_is_back(replicas, ask):
    _, first = replicas
    wait_until(lambda: {ask(), ask()} == {"first", "second"})
    assert Counter(ask() for _ in range(30)) == {"first": 15, "second": 15}
    first.freeze()
    assert Counter(ask() for _ in range(30)) == {"second": 29, "nobody": 1}
    first.thaw()
    wait_until(lambda: ask() == "first")


def import_in_silence(client, speak):
    def pieces():
        yield pb.ImportSessionRequest(session={"session_id": uuid.uuid4().hex}, messages=[say("hi")])
        speak.wait(200)
        yield pb.ImportSessionRequest(last=True)

    return client._call("ImportSession", pieces(), pb.ImportSessionResponse)


@pytest.mark.slow
def test_a_call_in_flight_outlives_its_channel_which_is_then_closed():
    def connections():
        return sum(
            each.status == "ESTABLISHED" for each in psutil.Process(server.process.pid).net_connections()
        )

    with (
        Server("history", store="memory://") as server,
        ThreadPoolExecutor() as pool,
        HistoryClient(f"ipv4:{server.address}", timeout=60) as client,
    ):
        imported = pool.submit(import_in_silence, client, speak := threading.Event())
        wait_until(connections)
        # A short deadline is not enough: a live server may answer within it.
        server.freeze()
        with pytest.raises(UnavailableError):
            client.with_options(timeout=0.2).list_sessions()
        server.thaw()
        client.list_sessions()
        assert connections() == 2
        speak.set()
        assert imported.result().message_count == 1
        wait_until(lambda: connections() == 1)


@pytest.mark.slow
def test_the_released_server_cuts_off_a_client_that_pings_often_and_not_the_python_client(released_env):
    """A call is silent for as long as it takes the released server to cut off the eager client, twice."""
    # Three pings under five minutes apart would take too long to wait for.
    assert dict(_channels._OPTIONS)["grpc.keepalive_time_ms"] > 300_000
    eager = [("grpc.keepalive_time_ms", 2000), ("grpc.http2.max_pings_without_data", 0)]
    speak = threading.Event()

    def silence():
        yield {"session": {"session_id": "s"}, "messages": [say("hi")]}
        speak.wait(200)
        yield {"last": True}

    with (
        Server("history", store="memory://", env=released_env) as old,
        Server("history", store="memory://", idle_timeout=200) as new,
        HistoryClient(f"ipv4:{old.address}", timeout=200) as client,
        Rpcs(new, options=eager) as eager_at_new,
        ThreadPoolExecutor() as pool,
    ):
        try:
            imported = pool.submit(import_in_silence, client, speak)
            pinging = eager_at_new["ImportSession"].stub.future(silence())
            for _ in range(2):
                with Rpcs(old, options=eager) as eager_at_old:
                    cut_off = eager_at_old["ImportSession"].stub.future(silence()).exception(100)
                    assert (cut_off.code(), "pings" in cut_off.details()) == (
                        grpc.StatusCode.UNAVAILABLE,
                        True,
                    )
        finally:
            speak.set()
        assert imported.result().message_count == pinging.result().message_count == 1
