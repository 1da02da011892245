import pytest

from tests.support.judges import JudgeEndpoint, honest
from tests.support.learning import Asker
from tests.support.servers import Server


@pytest.fixture(scope="session")
def judge_endpoint():
    with JudgeEndpoint() as running:
        yield running


@pytest.fixture(scope="session")
def judged_server(judge_endpoint):
    flags = {"judge_api_key": "judge-key", "judge_options": '{"max_tokens": 3}', "judge_rate": 10_000}
    flags |= {"judge_workers": 1, "judge_queue": 5, "metrics_listen": "127.0.0.1:0"}
    with Server("cache", store="memory://", **flags, **judge_endpoint.flags()) as running:
        yield running


@pytest.fixture
def judge(judge_endpoint):
    judge_endpoint.mind = honest
    judge_endpoint.cases.clear()
    yield judge_endpoint
    judge_endpoint.awake.set()


@pytest.fixture
def asker(judged_server, judge, tenant):
    with judged_server.cache(tenant=tenant, timeout=60) as cache:
        yield Asker(cache)
