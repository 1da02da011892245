"""Whose key pays, whose data a caller reaches, and where a request can go."""

import http.client
import json

import pytest

from examples.endpoint import Endpoint, Exchange
from tests.proxy.calls import (
    ACME,
    PARAPHRASE,
    QUESTION,
    READER,
    ROBIN,
    SESSION,
    TOKEN,
    TOKENS,
    UPSTREAM_KEY,
    refusal,
    text_of,
)
from tests.support.provider import Reply
from tests.support.servers import Proxy
from turnkeep import Gateway
from turnkeep.formats import responses


def test_another_key_gets_neither_a_cached_answer_nor_a_conversation(caller, provider, key):
    caller(QUESTION, ROBIN | SESSION)
    for other in ({"Authorization": "Bearer sk-wrong"}, {"Authorization": None}, {"api-key": f"{key}-2"}):
        name = {"Turnkeep-User": key}
        caller(QUESTION, name | SESSION)
        settings = {"ignored_headers": ["authorization"], "ignored_options": ["turnkeep.headers"]}
        assert (
            "fwd=miss" in caller(QUESTION, name | SESSION | other, turnkeep=settings).headers["cache-status"]
        )
        assert provider.last_texts == [QUESTION]
    assert text_of(caller(QUESTION, ROBIN | {"Authorization": None, "x-api-key": key})) == "answer 1"
    assert refusal(caller(QUESTION, {"Turnkeep-Tenant": "default"}))[0] == 400


def test_a_token_is_checked_and_never_forwarded(member, provider):
    text_of(member("Hi", {"OpenAI-Project": "another", "api-key": TOKEN}))
    assert provider.headers[0]["authorization"] == f"Bearer {UPSTREAM_KEY}"
    assert not {"openai-project", "api-key"} & {name.lower() for name in provider.headers[0]}
    attempts = [
        (None, None),
        (UPSTREAM_KEY, None),
        (ACME, "globex"),
        (READER, None),
        (TOKEN, None),
        (ACME, None),
    ]
    statuses = [
        member("Hi", {"Authorization": token and f"Bearer {token}", "Turnkeep-Tenant": tenant}).status_code
        for token, tenant in attempts
    ]
    assert statuses == [401, 401, 403, 403, 400, 200]


def test_the_proxy_and_the_python_gateway_share_sessions_and_entries(member, provider, server, tenant):
    member(QUESTION, ROBIN | SESSION | {"Accept-Language": "en", "X-Stainless-Lang": "js"}, temperature=0)
    with (
        provider.client() as client,
        Gateway(client, **server.addresses, tenant=tenant, cache_timeout=30) as gateway,
    ):
        ask = gateway.with_options(user_id="robin").responses.create
        assert ask(model="m", input=PARAPHRASE, temperature=0).turnkeep.cache_status == "semantic"
        ask(model="m", input="More", session_id="s")
    assert [item["content"] for item in provider.requests[-1]["input"]] == [QUESTION, "answer 1", "More"]


@pytest.mark.parametrize(
    ("said", "fields"),
    [
        ("Hi", {"previous_response_id": "resp_1"}),
        ("Hi", {"conversation": {"id": "conv_1"}}),
        ([{"type": "item_reference", "id": "msg_1"}], {}),
        ([{"id": "msg_1"}], {}),
        ("Hi", {"turnkeep": {"context": [{"type": "item_reference", "id": "msg_1"}]}}),
        ("Hi", {"turnkeep": {"context": [{"id": "msg_1"}]}, "stream": True}),
    ],
)
def test_on_one_account_the_providers_conversations_are_refused(member, provider, said, fields):
    assert "another's conversation" in refusal(member(said, api="responses", **fields))[1]
    assert not provider.requests


def test_on_one_account_a_reference_that_a_session_holds_is_refused_too(member, provider, history):
    items = [{"role": "user", "content": "Hi"}, {"type": "item_reference", "id": "msg_1"}]
    history.append_messages(session_id="s", messages=responses.to_turnkeep(items))
    assert "another's conversation" in refusal(member("More", SESSION, "responses"))[1]
    assert not provider.requests


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://page.test"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "page.test"},
    ],
)
def test_a_web_page_cannot_use_it(caller, provider, headers):
    response = caller("Hi", headers)
    assert (refusal(response)[0], provider.requests) == (403, [])
    assert "access-control-allow-origin" not in response.headers


def test_a_redirect_is_followed_by_neither_the_proxy_nor_its_caller(caller, provider):
    provider.script(Reply(status=307, headers={"Location": f"{provider.base_url}/elsewhere"}))
    response = caller("Hi")
    assert (response.status_code, "location" in response.headers, len(provider.requests)) == (307, False, 1)


class Echo(Exchange):
    def echo(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self.path)
        said = {
            "method": self.command,
            "path": self.path,
            "key": self.headers["Authorization"],
            "body": body.hex(),
        }
        self.send_json(said, 201)

    do_GET = do_POST = do_DELETE = echo


@pytest.fixture(scope="module")
def echo():
    with Endpoint() as running:
        running.RequestHandlerClass, running.seen = Echo, []
        yield running


def forwarding(echo, **flags):
    return Proxy(upstream=f"{echo.base_url}/base?version=2", history="off", cache="off", **flags)


def send(proxy, method, target, body=None, key="sk-mine"):
    """Without a client's own tidying of the path."""
    connection = http.client.HTTPConnection(proxy.address, timeout=60)
    try:
        connection.request(method, target, body, {"Authorization": f"Bearer {key}"})
        response = connection.getresponse()
        return response.status, json.load(response)
    finally:
        connection.close()


def test_other_routes_are_forwarded_untouched_and_none_leaves_the_upstreams_path(echo):
    with forwarding(echo) as proxy:
        expected = {
            "method": "POST",
            "path": "/v1/base/files/a%2Fb?version=2&x=%20y",
            "key": "Bearer sk-mine",
        }
        assert send(proxy, "POST", "/v1/files/a%2Fb?x=%20y", b"\xff\0") == (201, expected | {"body": "ff00"})
        assert send(proxy, "GET", "/v1/responses/resp_1")[1]["method"] == "GET"
        echo.seen.clear()
        escapes = [
            "../x",
            "a/%2e%2e/%2E%2E/x",
            "a%2f..%2fx",
            "%252e%252e/x",
            "..;/x",
            "a\\..\\x",
            "/x",
            "a//x",
        ]
        assert [send(proxy, "GET", f"/v1/{each}")[0] for each in escapes] == [400] * len(escapes)
        assert [send(proxy, "GET", each)[0] for each in ("/admin", "/v1", "/v2/models")] == [404] * 3
        assert echo.seen == []


def test_on_one_account_only_models_and_embeddings_are_forwarded(echo):
    with forwarding(
        echo, env={"TURNKEEP_UPSTREAM_API_KEY": UPSTREAM_KEY, "TURNKEEP_TOKENS": TOKENS}
    ) as proxy:
        allowed = ["GET models", "GET models/m", "POST embeddings"]
        refused = [
            "DELETE models/m",
            "GET files",
            "GET responses/resp_1",
            "GET chat/completions",
            "POST batches",
        ]
        statuses = [
            send(proxy, *each.replace(" ", " /v1/").split(), key=ACME)[0] for each in allowed + refused
        ]
        assert statuses == [201] * len(allowed) + [403] * len(refused)
        assert send(proxy, "GET", "/v1/models")[0] == 401
