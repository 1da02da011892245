import asyncio
import tempfile
from pathlib import Path

import grpc
import pytest

from tests.sidecar.parts import ACME, said
from tests.support.certificates import Authority
from tests.support.servers import Server, run_cli, run_refused_server, wait_until
from turnkeep import AsyncHistoryClient, Gateway, HistoryClient, ServiceError, UnavailableError


def trusting(authority, cert=None, key=None):
    return grpc.ssl_channel_credentials(*(file and file.read_bytes() for file in (authority.cert, key, cert)))


def connects(server, credentials):
    with HistoryClient(server.addresses["history"], tenant="acme", credentials=credentials) as client:
        try:
            client.list_sessions()
        except UnavailableError:
            return False
    return True


def assert_a_turn_is_cached(server, provider, **access):
    with Gateway(provider.client(), **server.addresses, cache_timeout=30, **access) as gateway:
        turn = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
        replies = [gateway.chat.completions.create(**turn, session_id=name) for name in ("first", "second")]
    assert [reply.turnkeep.source for reply in replies] == ["provider", "cache"]


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def mutual(authority):
    cert, key = authority.issue("server")
    with Server("all", tls_cert=cert, tls_key=key, tls_client_ca=authority.cert) as server:
        yield server


def test_mutual_tls_admits_only_certificates_from_its_authority(mutual, authority, tmp_path):
    assert connects(mutual, trusting(authority, *authority.issue("known")))
    assert not connects(mutual, trusting(authority, *Authority(tmp_path).issue("stranger")))
    assert not connects(mutual, trusting(authority))
    assert not connects(mutual, None)


def test_a_client_certificate_does_not_choose_a_tenant(mutual, authority):
    with pytest.raises(ServiceError, match="name one in the turnkeep-tenant metadata"):
        mutual.history(credentials=trusting(authority, *authority.issue("known"))).list_sessions()


def test_the_gateway_the_async_client_and_the_cli_speak_mutual_tls(mutual, authority, provider, tenant):
    cert, key = authority.issue("client")
    access = {"tenant": tenant, "credentials": trusting(authority, cert, key)}
    assert_a_turn_is_cached(mutual, provider, **access)

    async def read():
        async with AsyncHistoryClient(mutual.addresses["history"], **access) as client:
            return await client.get_window(session_id="first")

    assert len(asyncio.run(read()).messages) == 2
    command = "sessions", "list", "--json", "--history", mutual.addresses["history"], "--tenant", tenant
    trust = "--ca-cert", authority.cert
    assert '"second"' in run_cli(*command, *trust, "--client-cert", cert, "--client-key", key).stdout
    assert run_cli(*command, *trust).returncode == 1


def test_tls_serves_clients_that_trust_it_and_follows_a_renewed_certificate(tmp_path):
    old, new = Authority(tmp_path / "old"), Authority(tmp_path / "new")
    (cert, key), (new_cert, new_key) = old.issue("server"), new.issue("server")
    with Server("history", tls_cert=cert, tls_key=key) as server:
        assert [connects(server, each) for each in (trusting(old), trusting(new), None)] == [
            True,
            False,
            False,
        ]
        assert (
            run_cli("health", "history", "--history", server.address, "--ca-cert", old.cert).returncode == 0
        )
        new_cert.replace(cert)
        wait_until(lambda: server.events("tls.reload_failed"))
        assert connects(server, trusting(old))
        new_key.replace(key)
        wait_until(lambda: server.events("tls.reloaded"))
        assert [connects(server, trusting(each)) for each in (old, new)] == [False, True]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--tls-client-ca=ca.crt", "TLS needs both --tls-cert and --tls-key"),
        ("--tls-cert=a.crt --tls-key=missing.key", "Cannot read missing.key"),
        ("--tls-cert=a.crt --tls-key=b.key", "must be a PEM certificate and its unencrypted key"),
        ("--tls-cert=a.crt --tls-key=a.key --tls-client-ca=b.key", "b.key must hold PEM certificates"),
    ],
)
def test_bad_tls_files_are_named(tmp_path, flags, cause):
    authority = Authority(tmp_path)
    authority.issue("a")
    authority.issue("b")
    assert cause in run_refused_server("history", "--listen=127.0.0.1:0", *flags.split(), cwd=tmp_path)


@pytest.fixture
def sockets():
    # Not `tmp_path`: a socket's path holds about 100 bytes.
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def test_both_services_serve_on_unix_sockets(sockets, provider):
    listen = {"history_listen": f"unix:{sockets}/history", "cache_listen": f"unix://{sockets}/cache"}
    with Server("all", env={"TURNKEEP_TOKENS": f"{ACME} tenant=acme"}, **listen) as server:
        assert_a_turn_is_cached(server, provider, token=ACME)
        assert run_cli("health", "cache", "--cache", listen["cache_listen"]).stdout == "SERVING\n"


def test_a_live_socket_is_never_taken_over_but_a_dead_one_is(sockets):
    with Server("history", history_listen=f"unix:{sockets}/history") as server:
        server.history().append_messages(session_id="s", messages=[said("hi")])
        assert "already in use" in run_refused_server("history", "--listen", server.address, cwd=sockets)
        server.kill()
        assert server.start().history().get_window(session_id="s").messages
