"""Installs the peers' environment, and runs a peer in it."""

import json
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

from benchmarks.folders import PEERS, ROOT
from benchmarks.progress import say
from benchmarks.work import Sample
from tests.support.servers import clean_env

_PYTHON = PEERS / "bin/python"
_SETTINGS = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    # GPTCache runs `pip install` for whatever it finds missing.
    "PIP_NO_INDEX": "1",
    "PIP_REQUIRE_VIRTUALENV": "1",
}


class PeerError(Exception):
    """A peer could not be installed or run."""


def install() -> dict[str, str]:
    """Brings the environment up to date, and returns its packages' versions."""
    wanted, installed = ROOT / "requirements/peers.txt", PEERS / "installed.txt"
    pip = [_PYTHON, "-m", "pip", "--disable-pip-version-check"]
    if not installed.exists() or installed.read_text() != wanted.read_text():
        say(f"  installing the peers into {PEERS.relative_to(ROOT)}, once; --no-peers skips this")
        output_of(sys.executable, "-m", "venv", PEERS)
        output_of(*pip, "install", "--quiet", "--requirement", wanted)
        installed.write_text(wanted.read_text())
    packages = json.loads(output_of(*pip, "list", "--format=json"))
    return {each["name"].lower().replace("_", "-"): each["version"] for each in packages}


def output_of(*command: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise PeerError(_last_line(done.stderr))
    return done.stdout.strip()


class Peer:
    """The contender that a module's `start(**arguments)` returns, in a process of its own."""

    def __init__(self, module: str, **arguments: object) -> None:
        self._unsent = [(module, arguments)]
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            [_PYTHON, "-m", "benchmarks.peers.worker"],
            cwd=ROOT,
            env=clean_env(**_SETTINGS),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )

    def run(self, items: Sequence[Any]) -> list[Sample]:
        assert self._process.stdin
        assert self._process.stdout
        messages, self._unsent = [*self._unsent, items], []
        try:
            for message in messages:
                pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()
            samples: list[Sample] = pickle.load(self._process.stdout)
        except (BrokenPipeError, EOFError):
            self._process.wait()
            self._log.seek(0)
            raise PeerError(_last_line(self._log.read())) from None
        return samples

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._log.close()


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2] or "its process ended without a word"
