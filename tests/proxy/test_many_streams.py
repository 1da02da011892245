import re
import subprocess
import sys

import pytest

from tests.support.servers import ROOT, clean_env


@pytest.mark.slow
def test_500_streams_are_open_at_once_in_under_300_megabytes():
    command = [sys.executable, "-m", "benchmarks.proxy", "--no-peers", "--calls=10", "--streams=500"]
    done = subprocess.run(command, cwd=ROOT, env=clean_env(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "500 streams were open at once, and 500 turns were saved" in done.stdout
    assert int(re.search(r"peaked at (\d+) MB", done.stdout)[1]) < 300
