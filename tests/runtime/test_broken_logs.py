"""A log that is full, closed or unread costs lines, and never a call or a background thread."""

import fcntl
import json
import os
import sqlite3
import subprocess
import sys
import threading
import urllib.request
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from pathlib import Path

import pytest
from prometheus_client import REGISTRY

from tests.support.messages import fails, say
from tests.support.servers import BIN, clean_env, free_port, wait_until
from turnkeep import HistoryClient, UnavailableError
from turnkeep_server.runtime.background import keep_running
from turnkeep_server.runtime.log_queue import LogQueue

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These need Linux's /dev/full and pipes.")


@contextmanager
def small_pipe():
    read_end, write_end = os.pipe()
    fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, 4096)
    with os.fdopen(read_end, "rb") as reader, os.fdopen(write_end, "wb") as writer:
        yield reader, writer


@pytest.fixture(params=["full disk", "unread pipe", pytest.param("closed pipe", marks=pytest.mark.slow)])
def broken_log(request):
    with small_pipe() as (reader, writer), Path("/dev/full").open("wb") as full:
        if request.param == "closed pipe":
            reader.close()
        yield full if request.param == "full disk" else writer


def test_calls_and_the_sweeper_go_on_and_the_server_still_stops(broken_log, tmp_path):
    address, metrics, path = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}", tmp_path / "history.db"
    flags = f"--listen={address}", f"--metrics-listen={metrics}", f"--store=sqlite:///{path}"
    with ExitStack() as running:
        server = subprocess.Popen(
            [BIN / "turnkeep-server", "history", *flags],
            env=clean_env(),
            stdout=broken_log,
            stderr=broken_log,
        )
        running.callback(server.wait)
        running.callback(server.kill)
        history = running.enter_context(HistoryClient(address))

        def answers():
            try:
                return history.list_sessions() is not None
            except UnavailableError:
                return False

        wait_until(answers)
        for _ in range(60):
            with fails("SESSION_NOT_FOUND"):
                history.get_session(session_id="s")

        # The sweeper fails once, which it cannot log, and must still be there afterwards.
        db = running.enter_context(closing(sqlite3.connect(path, isolation_level=None)))
        (version,) = db.execute("PRAGMA user_version").fetchone()
        db.execute("PRAGMA user_version = 99")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        wait_until(lambda: b"background_failures_total 0.0" not in direct.open(f"http://{metrics}").read())
        db.execute(f"PRAGMA user_version = {version}")
        history.append_messages(session_id="s", messages=[say("hi")], ttl=timedelta(milliseconds=1))
        wait_until(lambda: not db.execute("SELECT 1 FROM sessions").fetchall())

        server.terminate()
        assert server.wait(30) == 0


def test_lines_past_the_bound_are_dropped_counted_and_reported_once_the_log_is_read_again():
    def dropped():
        return REGISTRY.get_sample_value("turnkeep_log_lines_dropped_total")

    queue, before = LogQueue(lambda count: f"lost {count}\n"), dropped()
    with small_pipe() as (reader, writer):
        queue.start(writer.fileno())
        queue.add("x" * 5000 + "\n")
        reader.peek(1)
        for number in range(10_500):
            queue.add(f"{number}\n")
        assert dropped() - before == 500
        lines = [reader.readline() for _ in range(10_002)]
    assert b"lost 500\n" in lines
    assert [int(line) for line in lines if line[:1].isdigit()] == list(range(10_000))


def test_background_work_outlives_any_failure():
    stopping, failures = threading.Event(), [SystemExit()]

    def step():
        if failures:
            raise failures.pop()
        stopping.set()

    keep_running("test", step, stopping)
    assert stopping.wait(30)


@pytest.mark.slow
def test_any_other_thread_that_dies_is_logged_without_its_text():
    program = """
import threading
from turnkeep_server.runtime.logs import configure_logs, flush_logs
configure_logs("info", "json")
thread = threading.Thread(target=int, args=["secret"], name="doomed")
thread.start()
thread.join()
flush_logs()
"""
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert {"event": "thread.died", "thread": "doomed", "error": "ValueError"}.items() < json.loads(
        said
    ).items()
    assert "secret" not in said
