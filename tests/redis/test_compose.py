"""docker-compose.yml, checked by Compose itself and then run outside containers, on loopback."""

import json
import re
import subprocess
from contextlib import ExitStack

import grpc
import pytest

from tests.support.certificates import Authority
from tests.support.messages import assert_both_services_work, fails
from tests.support.redis_servers import RedisServer
from tests.support.servers import ROOT, Server, clean_env, free_port, run_cli, run_refused_server, tool

TOKEN = "compose-token-0123456789"
IMAGE_ENV = dict(re.findall(r"^ENV (TURNKEEP_\w+)=(\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE))


def services(**variables):
    command = [tool("docker-compose"), "--env-file", "/dev/null", "config", "--format", "json"]
    done = subprocess.run(command, cwd=ROOT, env=clean_env(**variables), capture_output=True, check=True)
    return json.loads(done.stdout)["services"]


def test_ports_are_on_loopback_and_each_redis_keeps_its_data():
    found = services()
    assert {port["host_ip"] for service in found.values() for port in service.get("ports", ())} == {
        "127.0.0.1"
    }
    for name in ("history-redis", "cache-redis"):
        assert [(volume["type"], volume["target"]) for volume in found[name]["volumes"]] == [
            ("volume", "/data")
        ]


def test_the_image_has_no_default_store(tmp_path):
    assert "No store is set" in run_refused_server(
        "all", "--history-listen", "127.0.0.1:0", "--cache-listen", "127.0.0.1:0", env=IMAGE_ENV, cwd=tmp_path
    )


def start_natively(running, found, name, tls_folder):
    _, *words = found[f"{name}-redis"]["command"]
    redis = running(
        RedisServer(**{flag[2:]: value for flag, value in zip(words[::2], words[1::2], strict=True)})
    )
    port = free_port()

    def here(text):
        text = text.replace(f"redis://{name}-redis:6379", redis.url).replace("/tls", str(tls_folder))
        return re.sub("5005[12]", str(port), text).replace("0.0.0.0", "127.0.0.1")

    service, flag, address = map(here, found[name]["command"])
    env = IMAGE_ENV | {key: here(value) for key, value in found[name]["environment"].items()}
    server = running(Server(service, env=env, **{flag[2:]: address}))
    assert run_cli(*found[name]["healthcheck"]["test"][2:], env=env).stdout == "SERVING\n"
    assert [line for line in server.events() if line["event"].startswith("redis.")] == []
    return server


@pytest.mark.parametrize("secured", [False, True])
def test_the_commands_environment_and_health_checks_work(tmp_path, secured):
    variables, access = {}, {}
    if secured:
        authority = Authority(tmp_path)
        authority.issue("server")
        cert, key = authority.issue("client")
        variables = {"TURNKEEP_TLS_DIR": str(tmp_path), "TURNKEEP_MUTUAL_TLS": "1"}
        variables["TURNKEEP_TOKENS"] = f"{TOKEN} tenant=acme"
        files = (file.read_bytes() for file in (authority.cert, key, cert))
        access = {"token": TOKEN, "credentials": grpc.ssl_channel_credentials(*files)}
    found = services(**variables)
    with ExitStack() as stack:
        history, cache = (
            start_natively(stack.enter_context, found, name, tmp_path) for name in ("history", "cache")
        )
        assert_both_services_work(history.history(**access), cache.cache(**access))
        if secured:
            with fails("TOKEN_INVALID"):
                history.history(credentials=access["credentials"]).list_sessions()
