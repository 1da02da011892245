"""The scripted provider and LiteLLM's proxy, on loopback."""

import json
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support.redis_servers import RedisServer
from tests.support.servers import ROOT, clean_env, free_port, wait_until

MODEL = "gpt-4o-mini"
KEY = f"sk-{secrets.token_hex(24)}"

# Each of these would otherwise be downloaded at the start.
_BUNDLED = "MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES"


@contextmanager
def _serving(command: list[object], port: int, **env: str) -> Iterator[str]:
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            list(map(str, command)), cwd=ROOT, env=clean_env(**env), stdout=log, stderr=log
        ) as process,
    ):

        def accepts() -> bool:
            if process.poll() is not None:
                log.seek(0)
                raise RuntimeError(f"{command[0]} exited:\n{log.read()}")
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            wait_until(accepts, timeout=300, pause=0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


@contextmanager
def upstream(streams: int) -> Iterator[str]:
    port = free_port()
    with _serving([sys.executable, "-m", "benchmarks.proxy.upstream", port, streams], port) as url:
        yield url


@contextmanager
def litellm(upstream_url: str) -> Iterator[str]:
    """One worker with its Redis cache, and with no database, callbacks or request logs to slow it."""
    with RedisServer() as redis, tempfile.TemporaryDirectory() as folder:
        model = {"model": f"openai/{MODEL}", "api_base": upstream_url, "api_key": KEY}
        cache = {"type": "redis", "host": "127.0.0.1", "port": redis.port, "ttl": 3600}
        cache["max_messages"] = 100  # By default it caches no request of more than four.
        config = {
            "model_list": [{"model_name": MODEL, "litellm_params": model}],
            "litellm_settings": {"cache": True, "cache_params": cache, "telemetry": False},
            "general_settings": {"master_key": KEY},
        }
        (path := Path(folder, "config.yaml")).write_text(json.dumps(config))
        port = free_port()
        flags = "--config", path, "--host", "127.0.0.1", "--port", port
        env = {f"LITELLM_LOCAL_{name}": "True" for name in _BUNDLED}
        env |= {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "ERROR"}
        with _serving([ROOT / ".tools/litellm/bin/litellm", *flags], port, **env) as url:
            yield url
