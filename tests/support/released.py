"""The released commit's own code, taken from this clone's history, to write old data and be an old peer.

Server("history", env=released_env, store=url)
run_cli("sessions", "export", "--all-users", env=released_env)
"""

import os
import subprocess

import pytest

from tests.support.servers import ROOT

VERSION_1 = "e44d18c"
_PACKAGE_FOLDERS = ("clients/python", "services")


@pytest.fixture(scope="session")
def released_env(tmp_path_factory):
    """The variables with which a process imports the release that stored version 1."""
    archive = subprocess.run(["git", "archive", VERSION_1, *_PACKAGE_FOLDERS], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"This copy lacks commit {VERSION_1}: test in a clone with its whole history.")
    folder = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return {"PYTHONPATH": os.pathsep.join(str(folder / each) for each in _PACKAGE_FOLDERS)}
