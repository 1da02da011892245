"""The published interface and its contract suite."""

import re
import subprocess
import sys
import uuid
from contextlib import closing

import pytest

from tests.support.example_store import example_store_env  # noqa: F401
from tests.support.servers import ROOT, clean_env, run_refused_server
from turnkeep_server.stores import StoreOptions, open_store
from turnkeep_server.testing import HistoryStoreContract

URLS = {
    "memory": lambda fixture: "memory://",
    "redis": lambda fixture: fixture("redis_url"),
    "postgres": lambda fixture: fixture("postgres_server").new_url(),
    "sqlite": lambda fixture: f"sqlite:///{fixture('tmp_path_factory').mktemp('store')}/history.db",
    "files": lambda fixture: fixture("tmp_path_factory").mktemp("store").as_uri(),
}
SLOW = ("sqlite", "files")


class TestBuiltInStores(HistoryStoreContract):
    @pytest.fixture(
        scope="class", params=[pytest.param(n, marks=[pytest.mark.slow] * (n in SLOW)) for n in URLS]
    )
    @classmethod
    def store(cls, request):
        options = StoreOptions(timeout=30, redis_prefix=uuid.uuid4().hex)
        with closing(open_store(URLS[request.param](request.getfixturevalue), options)) as opened:
            yield opened


def run_example_tests(env, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(
        command, cwd=ROOT / "examples/dict_store", env=clean_env(**env), capture_output=True, text=True
    )


@pytest.mark.slow
def test_the_installed_example_passes_the_suite_and_a_broken_copy_does_not(request, tmp_path):
    env = request.getfixturevalue("example_store_env")
    done = run_example_tests(env, "test_dict_store.py")
    assert done.returncode == 0, done.stdout
    source = (ROOT / "examples/dict_store/turnkeep_dict_store.py").read_text()
    for fault in (" and change.receipt[0] in stored.receipts", " and stored.live else", "[-RECEIPTS_KEPT:]"):
        broken = source.replace(fault, {" and c": " and False", " and s": " else"}.get(fault[:6], ""))
        assert broken != source
        (tmp_path / "turnkeep_dict_store.py").write_text(broken)
        shadowed = {"PYTHONPATH": f"{tmp_path}:{env['PYTHONPATH']}", "PYTHONSAFEPATH": "1"}
        assert "failed" in run_example_tests(shadowed, "-x", "test_dict_store.py").stdout


def test_postgres_and_the_example_use_only_the_public_surface():
    folder = ROOT / "services/turnkeep_server/history/stores/postgres"
    sources = [
        path.read_text()
        for path in (*folder.glob("*.py"), *(ROOT / "examples/dict_store").glob("t*store.py"))
    ]
    used = {name for source in sources for name in re.findall(r"(?:from|import) (turnkeep[\w.]*)", source)}
    assert {name for name in used if ".stores.postgres" not in name} == {
        "turnkeep_server.stores",
        "turnkeep_server.testing",
    }


def test_a_registered_store_that_cannot_be_loaded_is_named(tmp_path):
    (metadata := tmp_path / "mine-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[turnkeep.history_stores]\nmine = no_such_module:open_store\n"
    )
    said = run_refused_server(
        "history", "--listen=127.0.0.1:0", "--store=mine://a:hunter2@b", env={"PYTHONPATH": str(tmp_path)}
    )
    assert "Cannot load no_such_module:open_store, the store for mine://" in said
    assert "hunter2" not in said
