"""Real PostgreSQL servers and poolers on free loopback ports. Import `postgres_server` where it is used."""

import atexit
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
import psycopg
import pytest

from tests.support.servers import ROOT, free_port, freeze_process, tool, wait_until

PASSWORD = "pg-s3cret-0123"
# Neither program runs as root.
_NOBODY = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
# Popen's own `user` makes it fork, and gRPC then restarts threads in the child that can crash it.
_AS_OWNER = (
    ["setpriv", f"--reuid={_NOBODY.pw_uid}", f"--regid={_NOBODY.pw_gid}", "--clear-groups"] if _NOBODY else []
)


def _new_folder():
    folder = Path(tempfile.mkdtemp(prefix="turnkeep-postgres-"))
    if _NOBODY:
        os.chown(folder, _NOBODY.pw_uid, _NOBODY.pw_gid)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@cache
def _programs():
    installed = Path(tool("postgres", "postgres")).resolve().parents[1]
    share = subprocess.check_output([installed / "bin/pg_config", "--sharedir"], text=True).strip()
    closed = _NOBODY and not all(folder.stat().st_mode & 0o001 for folder in (installed, *installed.parents))
    # Its path is built into it. If it was moved, or only root can reach it, a copy would not do.
    if closed or Path(share) != installed / "share":
        installed = _new_folder() / "programs"
        subprocess.run(
            [sys.executable, ROOT / "scripts/install_tools.py", installed, "postgresql"], check=True
        )
    return installed / "bin"


class PostgresServer:
    """`with PostgresServer(fsync="off") as server:`; keyword arguments are PostgreSQL's own settings.

    Its `url` is of an ordinary user, who may create schemas. It keeps its port through restarts.
    """

    def __init__(self, **settings):
        self.port = free_port()
        self.url = f"postgresql://app:{PASSWORD}@127.0.0.1:{self.port}/chat"
        self.folder = _new_folder()
        self.process = None
        self._frozen = []
        own = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": ""}
        # A kill would leave any other kind of dynamic shared memory behind.
        self._settings = own | {"shared_buffers": "32MB", "dynamic_shared_memory_type": "mmap"} | settings

    def new_url(self):
        """With a schema of its own."""
        return f"{self.url}?schema=test_{uuid.uuid4().hex}"

    def admin(self, database="chat"):
        return psycopg.connect(
            host="127.0.0.1", port=self.port, user="admin", dbname=database, autocommit=True
        )

    def start(self):
        data = self.folder / "data"
        if new := not data.exists():
            command = [
                _programs() / "initdb",
                "-D",
                data,
                "-U",
                "admin",
                "--no-sync",
                "--no-locale",
                "-E",
                "UTF8",
            ]
            subprocess.run([*_AS_OWNER, *command], cwd=self.folder, check=True, capture_output=True)
            rules = "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
            (data / "pg_hba.conf").write_text(rules)
        command = [_programs() / "postgres", "-D", data, *(f"--{k}={v}" for k, v in self._settings.items())]
        with (self.folder / "postgres.log").open("ab") as log:
            self.process = subprocess.Popen([*_AS_OWNER, *command], cwd=self.folder, stdout=log, stderr=log)
        try:
            wait_until(self._answers, timeout=120)
            if new:
                with self.admin("postgres") as admin:
                    admin.execute("SET synchronous_commit = on")
                    admin.execute(f"CREATE USER app PASSWORD '{PASSWORD}'")
                    admin.execute("CREATE DATABASE chat")
                    admin.execute("GRANT CREATE ON DATABASE chat TO app")
        except BaseException:
            self.kill()
            raise
        return self

    def _answers(self):
        assert self.process.poll() is None, (
            f"PostgreSQL exited:\n{(self.folder / 'postgres.log').read_text()}"
        )
        with suppress(psycopg.OperationalError), self.admin("postgres"):
            return True

    def _signal(self, processes, number):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def freeze(self):
        freeze_process(self.process.pid)  # First, so that it starts no more children.
        parent = psutil.Process(self.process.pid)
        self._frozen = [*parent.children(), parent]
        self._signal(self._frozen, signal.SIGSTOP)
        # A child may have been on its way out, and then it never stops.
        wait_until(lambda: all(_is_stopped(each) or _is_dead(each) for each in self._frozen))

    def thaw(self):
        self._signal(self._frozen, signal.SIGCONT)

    def kill(self):
        """Kills every process of it at once, as a crash of its machine would."""
        if self.process and self.process.poll() is None:
            self.freeze()
            self._signal(self._frozen, signal.SIGKILL)
            self.process.wait()
            wait_until(lambda: all(map(_is_dead, self._frozen)))

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.thaw()
            # Unlike a kill, this releases its shared memory.
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


def _is_stopped(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_STOPPED


def _is_dead(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


class PgBouncer:
    """In transaction mode, with two connections to the server for all its clients."""

    def __init__(self, server):
        self._program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        if not self._program:
            pytest.skip("PgBouncer is not installed: it is Debian's package pgbouncer.")
        port = free_port()
        self.url = server.url.replace(f":{server.port}/", f":{port}/")
        self._folder = _new_folder()
        (self._folder / "users").write_text(f'"app" "{PASSWORD}"\n')
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\nchat = host=127.0.0.1 port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 2\n"
        )

    def _answers(self):
        assert self._process.poll() is None, "PgBouncer exited"
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True

    def __enter__(self):
        self._process = subprocess.Popen([*_AS_OWNER, self._program, "-q", "pgbouncer.ini"], cwd=self._folder)
        try:
            wait_until(self._answers)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()


@pytest.fixture(scope="session")
def postgres_server():
    """Shared: keep to a schema of your own, and do not stop it."""
    with PostgresServer(max_connections=200) as server:
        yield server
