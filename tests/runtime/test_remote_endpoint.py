"""The client for a remote embedder or judge, against endpoints that misbehave."""

import socket
import threading
from contextlib import suppress

import pytest
from pydantic import SecretStr

from examples.endpoint import Endpoint
from turnkeep_server.cache.embedding.remote import RemoteModel
from turnkeep_server.runtime.errors import StartupError
from turnkeep_server.runtime.remote_endpoint import EndpointError, RemoteEndpoint
from turnkeep_server.runtime.settings import Settings


class Recording(Endpoint):
    def respond(self, exchange):
        self.last = exchange
        exchange.send_json({"data": [{"embedding": [1.0, 0.0]}]})


@pytest.fixture(scope="module")
def endpoint():
    with Recording() as running:
        yield running


def embed(url, **settings):
    model = RemoteModel(Settings(service="cache", embedding_url=url, embedding_model="m", **settings))
    assert model.embed("hello") == [1.0, 0.0]
    return model


@pytest.mark.parametrize(("key", "sent"), [("own-key\n", "Bearer own-key"), (None, None)])
def test_only_its_own_key_is_sent(endpoint, monkeypatch, key, sent):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "foreign")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer foreign\nX-Key: foreign")
    embed(endpoint.base_url, embedding_api_key=key)
    assert endpoint.last.headers["Authorization"] == sent
    assert "foreign" not in str(endpoint.last.headers)


def test_the_urls_query_arrives_intact_and_is_no_part_of_the_embedders_identity(endpoint):
    query = "api-version=2024-10-21&sig=a%2Bb%3D&tag=1&tag=2&flag&to=/"
    with_query = embed(f"{endpoint.base_url}/?{query}")
    assert endpoint.last.path == f"/v1/embeddings?{query}"
    assert with_query.identity == embed(endpoint.base_url).identity


def test_dimensions_are_sent_only_when_asked_for(endpoint):
    embed(endpoint.base_url, embedding_dimensions=2)
    assert "dimensions" not in endpoint.last.body
    embed(endpoint.base_url, embedding_dimensions=2, embedding_send_dimensions=True)
    assert endpoint.last.body["dimensions"] == 2


@pytest.mark.parametrize(
    ("start", "piece", "problem"),
    [
        (b"HTTP/1.1 200 OK\r\nX-Slow: ", b"x", "in time"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n", b" ", "in time"),
        (b"HTTP/1.1 200 OK\r\n\r\n", b" " * 5_000_000, "over 4 MiB"),
    ],
    ids=["trickling headers", "trickling body", "endless body"],
)
def test_a_reply_that_never_ends_is_given_up_and_its_connection_closed(start, piece, problem):
    hung_up = threading.Event()

    def reply_for_ever(listener):
        with listener.accept()[0] as connection, suppress(OSError):
            connection.recv(65536)
            connection.sendall(start)
            while not hung_up.wait(0.02):
                connection.sendall(piece)
        hung_up.set()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=reply_for_ever, args=(listener,), daemon=True).start()
        remote = RemoteEndpoint(
            SecretStr(f"http://127.0.0.1:{listener.getsockname()[1]}"), None, name="judge"
        )
        with pytest.raises(EndpointError, match=problem):
            remote.post("chat/completions", {}, 0.7 if problem == "in time" else 30)
        assert hung_up.wait(30)


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("127.0.0.1/secret", "k"),
        ("http:///secret", "k"),
        ("http://127.0.0.1:secret/", "k"),
        ("http://127.0.0.1:99999/secret", "k"),
        ("http://127.0.0.1", "secret\nX-More: 1"),
        ("http://127.0.0.1", "“secret”"),
    ],
)
def test_a_bad_url_or_key_is_refused_by_its_flag_and_not_shown(url, key):
    with pytest.raises(StartupError, match="--judge-") as caught:
        RemoteEndpoint(SecretStr(url), SecretStr(key), name="judge")
    assert "secret" not in str(caught.value)
