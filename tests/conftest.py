"""Fixtures for every test. Tests share servers, and keep apart by each having a tenant of its own."""

import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

from tests.support.servers import Server

pytest_plugins = ["tests.support.provider", "tests.support.redis_servers", "tests.support.released"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server():
    """Both services on their default stores and embedder. Do not stop it: other tests use it."""
    with Server("all") as running:
        yield running


@pytest.fixture
def tenant():
    return f"tenant-{uuid.uuid4().hex}"


@pytest.fixture
def history(server, tenant):
    with server.history(tenant=tenant) as client:
        yield client


@pytest.fixture
def cache(server, tenant):
    with server.cache(tenant=tenant) as client:
        yield client


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("TURNKEEP_TEST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped here. {report.longrepr[2]}"
    return report
