"""What the Redis and fault tests share: writers that retry, small requests, and stores opened in-process."""

import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import grpc
import numpy as np
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.support.servers import wait_until
from turnkeep import UnavailableError
from turnkeep.v1.cache_pb2 import CachedResponse, CacheRequest
from turnkeep.v1.message_pb2 import Message, Part
from turnkeep_server.cache.stores.interface import Entry, EntryKey
from turnkeep_server.cache.stores.redis import RedisCacheStore
from turnkeep_server.history.stores.interface import Change, Record
from turnkeep_server.history.stores.redis import RedisHistoryStore
from turnkeep_server.runtime.digest import digest

DIMENSIONS = 384
HOUR_MS = 3_600_000


def said(text, role="user"):
    return Message(role=role, parts=[Part(text=text)])


def asking(prompt, scope="everyone", **fields):
    return CacheRequest(scope=scope, model="m", messages=[said(prompt)], **fields)


def answer(text):
    return CachedResponse(messages=[said(text, "assistant")], finish_reason="stop")


def answered(lookup):
    """The text of a hit, or None."""
    return lookup.hit.response.messages[0].parts[0].text if lookup.HasField("hit") else None


def is_serving(server, service):
    with grpc.insecure_channel(server.addresses[service], [("grpc.enable_http_proxy", 0)]) as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=30)
    return reply.status == health_pb2.HealthCheckResponse.SERVING


def use_both_services(server):
    """Asserts that a turn and a semantic hit work, in a new session and scope."""
    name = uuid.uuid4().hex
    history, cache = server.history(), server.cache()
    history.append_messages(session_id=name, messages=[said("hi")], request_id=name)
    assert [each.parts[0].text for each in history.get_window(session_id=name).messages] == ["hi"]
    assert cache.store(
        request=asking("What is the capital of France?", name), response=answer("Paris")
    ).stored
    assert answered(cache.lookup(request=asking("What's the capital of France?", name))) == "Paris"


class Writers:
    """Threads that each append turns in order, and retry a turn on the next replica until it is acknowledged.

    A turn is a question, its answer and a state change. On leaving the block they finish the turns in hand.
    """

    def __init__(self, clients, sessions, turns=None, pause=0.0):
        """`sessions` has a session id for each writer. Without `turns` they write until the block ends."""
        self._clients = clients
        self._sessions = sessions
        self._turns = turns
        self._pause = pause
        self._stopping = threading.Event()
        self._give_up = float("inf")
        self.acknowledged = [[] for _ in sessions]  # Each writer's first sequence numbers.
        self.failures = []

    def __enter__(self):
        self._pool = ThreadPoolExecutor(len(self._sessions))
        self._running = [self._pool.submit(self._write, writer) for writer in range(len(self._sessions))]
        return self

    def __exit__(self, error, *_):
        self._give_up = time.monotonic() + (0 if error else 180)
        if error or self._turns is None:
            self._stopping.set()
        self._pool.shutdown()
        if not error:
            self._raise_failures()

    def wait_for_progress(self, turns=2):
        """Returns once every writer has had this many more turns acknowledged."""
        goals = [len(own) + turns for own in self.acknowledged]

        def reached():
            self._raise_failures()
            return all(len(own) >= goal for own, goal in zip(self.acknowledged, goals, strict=True))

        wait_until(reached, timeout=90)

    def _raise_failures(self):
        for future in self._running:
            if future.done():
                future.result()

    def _write(self, writer):
        own = self.acknowledged[writer]
        while len(own) != self._turns and not self._stopping.wait(self._pause):
            own.append(self._append(writer, len(own)))

    def _append(self, writer, turn):
        attempt = writer
        while True:
            try:
                return (
                    self._clients[attempt % len(self._clients)]
                    .append_messages(
                        session_id=self._sessions[writer],
                        messages=[said(f"q {writer} {turn}"), said(f"a {writer} {turn}", "assistant")],
                        set_state={str(writer): str(turn)},
                        request_id=f"{writer}-{turn}",
                    )
                    .first_sequence
                )
            except UnavailableError as error:
                self.failures.append(error)
                if time.monotonic() > self._give_up:
                    raise
                attempt += 1
                time.sleep(0.02)

    def assert_every_turn_landed_once(self):
        """Each session is exactly its acknowledged turns, whole, at the numbers that were acknowledged."""
        for session in set(self._sessions):
            writers = [writer for writer, own in enumerate(self._sessions) if own == session]
            expected = sorted(
                (first + offset, f"{kind} {writer} {turn}")
                for writer in writers
                for turn, first in enumerate(self.acknowledged[writer])
                for offset, kind in enumerate("qa")
            )
            window = self._clients[0].get_window(session_id=session)
            assert [(each.sequence, each.parts[0].text) for each in window.messages] == expected
            assert [sequence for sequence, _ in expected] == list(range(1, len(expected) + 1))
            assert dict(window.state) == {
                str(each): str(len(self.acknowledged[each]) - 1) for each in writers
            }


def new_prefix():
    return f"test-{uuid.uuid4().hex[:12]}"


@contextmanager
def history_store(url, prefix="turnkeep", timeout=30):
    with closing(RedisHistoryStore(url, prefix=prefix, timeout=timeout)) as store:
        yield store


@contextmanager
def cache_store(
    url, prefix="turnkeep", index="auto", max_entries=100_000, embedder="e", dimensions=DIMENSIONS
):
    options = {"embedder_digest": digest(embedder), "dimensions": dimensions, "max_entries": max_entries}
    with closing(RedisCacheStore(url, prefix=prefix, timeout=30, index=index, **options)) as store:
        yield store


def change(expected=None, revision="1", numbers=(1,), **fields):
    records = [Record(number, b"message %d" % number, False) for number in numbers]
    defaults = {"head": b"head", "last_message_us": 1, "expire_us": None, "add": records}
    return Change(expected_revision=expected, revision=revision, **defaults | fields)


def unit_vector(seed, near=None, spread=0.2, dimensions=DIMENSIONS):
    """A random direction, or one at a cosine distance of about `spread ** 2 / 2` from `near`."""
    vector = np.random.default_rng(seed).normal(size=dimensions)
    if near is not None:
        vector = near + spread * vector / np.linalg.norm(vector)
    return (vector / np.linalg.norm(vector)).astype(np.float32)


def entry(number, partition="p", tenant="t", vector=None):
    key = EntryKey(tenant, digest(tenant, partition), digest(str(number)))
    return Entry(
        key, f"prompt {number}", b"response", unit_vector(number) if vector is None else vector, 1, {}
    )


def nearest_prompts(store, like, max_distance=0.1):
    found = store.nearest(like.key.tenant, like.key.partition, like.vector, 5, max_distance)
    return [each.prompt for each in found]
