"""A real file system of a few megabytes, which needs no root: a tmpfs in a user namespace."""

import shutil
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Disk:
    inside: Path  # Its path for a process that was started with `wrapper`.
    outside: Path  # Its path for the test.
    wrapper: tuple

    def free(self):
        return shutil.disk_usage(self.outside).free

    def fill(self):
        """Takes all that is left, as another program might."""
        with suppress(OSError), (self.outside / "neighbour").open("ab", buffering=0) as file:
            while file.write(bytes(1 << 16)):
                pass
        assert self.free() == 0

    def holds(self, text):
        return any(text.encode() in file.read_bytes() for file in self.outside.iterdir())


@contextmanager
def small_disk(folder, megabytes):
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("A small disk needs Linux's unshare and nsenter.")
    script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && echo mounted && cat'
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("A small disk needs user namespaces, which this machine forbids.")
        wrapper = "nsenter", "--user", "--mount", "--preserve-credentials", f"--target={holder.pid}"
        yield Disk(folder, Path(f"/proc/{holder.pid}/root{folder}"), wrapper)
