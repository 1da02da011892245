import json

import pytest

from tests.support.servers import run_cli


@pytest.fixture
def variables(server, tenant):
    addresses = {f"TURNKEEP_{name.upper()}": address for name, address in server.addresses.items()}
    return addresses | {"TURNKEEP_TENANT": tenant}


@pytest.fixture
def turnkeep(variables, tmp_path):
    """Runs the command in `tmp_path`, checks its status, and parses its output if it is JSON."""

    def run(words, *arguments, status=0, **options):
        done = run_cli(*words.split(), *arguments, env=variables, cwd=tmp_path, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return json.loads(done.stdout) if "--json" in words else done

    return run
