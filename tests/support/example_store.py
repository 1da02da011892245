"""The example store, installed as its users would install it."""

import subprocess
import sys

import pytest

from tests.support.servers import ROOT


@pytest.fixture(scope="session")
def example_store_env(tmp_path_factory):
    """The variables with which a process finds it."""
    folder = tmp_path_factory.mktemp("example-store")
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
    subprocess.run([*install, ROOT / "examples/dict_store"], check=True)
    return {"PYTHONPATH": str(folder)}
