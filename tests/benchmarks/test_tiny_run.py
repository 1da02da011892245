import json
import subprocess
import sys

import pytest

from benchmarks.sections import SECTIONS
from tests.support.servers import ROOT, clean_env


@pytest.mark.slow
def test_a_tiny_run_measures_every_section(tmp_path):
    command = [sys.executable, "-m", "benchmarks", "--tiny", "--json", tmp_path / "results.json"]
    done = subprocess.run(command, cwd=ROOT, env=clean_env(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    sections = json.loads((tmp_path / "results.json").read_text())["sections"]
    assert list(sections) == list(SECTIONS)
    for section in sections.values():
        assert section["timings"] or section["figures"] or section["targets"]
        assert f"## {section['title']}" in done.stdout
