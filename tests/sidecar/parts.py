"""What the sidecar's tests share."""

import random
import threading
import time
import urllib.request
import uuid
from contextlib import contextmanager

import psutil
from prometheus_client.parser import text_string_to_metric_families

from examples.endpoint import Endpoint
from tests.support.servers import wait_until

ADMIN = "admin-token-0123456789"
ACME = "acme-token-0123456789"
ACME_READER = "acme-reader-0123456789"
TWO_TENANTS = "two-tenants-0123456789"
TOKENS = (
    f"{ADMIN} all-tenants; {ACME} tenant=acme; {ACME_READER} tenant=acme read-only; "
    f"{TWO_TENANTS} tenant=acme tenant=globex"
)
REDIS_PASSWORD = "redis-password-0123456789"


def said(text, role="user"):
    return {"role": role, "parts": [{"text": text}]}


def question(text, **fields):
    return {"scope": "robin", "user_id": "robin", "model": "m", "messages": [said(text)]} | fields


def answer(text):
    usage = {"input_tokens": 12, "output_tokens": 7}
    return {"messages": [said(text, "assistant")], "finish_reason": "stop", "usage": usage}


def metrics_text(server):
    address = server.events("server.ready")[-1]["metrics"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{address}/metrics", timeout=30) as page:
        return page.read().decode()


def whole_log(server):
    """The log, once the lines of all earlier calls are in it: they are written in order."""
    last = uuid.uuid4().hex
    server.history(token=ADMIN, tenant=last).list_sessions()
    wait_until(lambda: last in server.log())
    return server.log()


def samples(server):
    families = text_string_to_metric_families(metrics_text(server))
    return [sample for family in families for sample in family.samples]


def metric(server, name, **labels):
    matching = (each for each in samples(server) if each.name == name)
    return sum(each.value for each in matching if labels.items() <= each.labels.items())


@contextmanager
def wait_for_calls(server, method):
    """Ends once a call that the block makes has reached the server."""
    earlier = metric(server, "grpc_server_started_total", grpc_method=method)
    yield
    wait_until(lambda: metric(server, "grpc_server_started_total", grpc_method=method) > earlier)


@contextmanager
def watching_memory(server):
    """Yields a list that fills with the server's growth in MiB."""
    process = psutil.Process(server.process.pid)
    before, growth, done = process.memory_info().rss, [0], threading.Event()

    def watch():
        while not done.wait(0.005):
            growth.append((process.memory_info().rss - before) >> 20)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield growth
    finally:
        done.set()
        watcher.join()


@contextmanager
def import_in_flight(server, rpcs):
    """Keeps an import open until the block ends, and yields its future."""
    finish = threading.Event()

    def pieces():
        yield {"session": {"session_id": "slow"}, "messages": [said("in flight")]}
        finish.wait(120)
        yield {"last": True}

    try:
        with wait_for_calls(server, "ImportSession"):
            future = rpcs["ImportSession"].stub.future(pieces(), timeout=120)
        yield future
    finally:
        finish.set()


class SlowEmbeddings(Endpoint):
    """An embeddings endpoint that takes `delay` seconds, and holds its answers while `open` is clear."""

    def __init__(self, delay=0.0):
        super().__init__()
        self.prompts = []
        self.open = threading.Event()
        self.open.set()
        self._delay = delay
        self.flags = {"embedding_url": self.base_url, "embedding_model": "slow", "embedding_dimensions": 32}

    def respond(self, exchange):
        self.prompts.append(exchange.body["input"])
        self.open.wait(60)
        time.sleep(self._delay)
        numbers = random.Random(exchange.body["input"])
        exchange.send_json({"data": [{"embedding": [numbers.gauss(0, 1) for _ in range(32)]}]})
