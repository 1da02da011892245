"""The gateway beside the release's gateway and server."""

import json
import subprocess
import sys

import pytest

from tests.support.messages import texts, transcript
from tests.support.provider import Reply, tool_call
from tests.support.servers import Server, clean_env
from turnkeep import Gateway, SummarizingWindow

pytestmark = pytest.mark.slow

PROGRAM = """
import json, sys
import openai, pydantic
from turnkeep import SHARED_SCOPE, Gateway, Window

class City(pydantic.BaseModel):
    name: str

settings, run = json.loads(sys.argv[1]), sys.argv[2]
client = openai.OpenAI(default_headers={"X-Team": "a"}, default_query={"region": "eu"})
completions = Gateway(client, **settings, cache_timeout=30).chat.completions

def ask(text, send=completions.create, **arguments):
    messages = [{"role": "system", "content": "Be kind"}, {"role": "user", "content": text, "name": "robin"}]
    reply = send(model="m", messages=messages, **arguments)
    print(reply.turnkeep.source)
    return list(reply) if arguments.get("stream") else reply

ask("Plain", user_id="robin", temperature=0, seed=openai.omit, extra_headers={"X-Team": openai.omit})
ask("Extra", extra_body={"model": "other", "top_k": 3}, extra_query={"v": 1}, cache_name="faq")
ask("Ignored", metadata={"run": run}, ignored_options=["metadata"], scope=lambda request: request.model)
ask("Streamed", stream=True, cache_streams=True)
ask("Parsed", completions.parse, response_format=City)._request_id
for number, window in enumerate([None, None, Window(max_messages=3), lambda messages: messages[-2:], None]):
    ask(f"Turn {number}", session_id=run, window=window, scope=SHARED_SCOPE)
"""


def test_a_released_program_hits_the_entries_that_it_made_before_the_upgrade(
    server, provider, tenant, released_env
):
    def sources(run, env):
        command = [sys.executable, "-c", PROGRAM, json.dumps(server.addresses | {"tenant": tenant}), run]
        done = subprocess.run(command, env=clean_env(**provider.env(), **env), capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return done.stdout.split()

    cited = [{"type": "url_citation", "url_citation": {"url": "https://example.com"}}]
    provider.script(
        *[Reply('{"name": "Oslo"}', fields={"reasoning_content": "Hm", "annotations": cited})] * 10
    )
    assert sources("before", released_env) == ["provider"] * 10
    assert sources("after", {}) == ["cache"] * 10


def test_the_gateway_works_with_the_released_server(provider, released_env):
    with (
        Server("all", env=released_env) as old,
        provider.client() as client,
        Gateway(client, **old.addresses, cache_timeout=30) as gateway,
    ):

        def source(**settings):
            return gateway.responses.create(model="m", input="Hi", **settings).turnkeep.source

        versions = [source(cache_context=version) for version in ("v1", "v1", "v2")]
        assert versions == ["provider", "cache", "provider"]
        assert source(cache_context="v1", cache="shadow") == "provider"

        session = gateway.with_options(
            session_id="s", window=SummarizingWindow(max_messages=2, whole_turns=True)
        )
        provider.script(Reply(tool_calls=[tool_call("c1", "look")]), "Found")
        session.responses.create(model="m", input="Look")
        result = {"role": "tool", "tool_call_id": "c1", "content": "here"}
        list(session.chat.completions.create(model="m", messages=[result], stream=True))
        session.chat.completions.create(model="m", messages=[{"role": "user", "content": "Thanks"}])
        assert [message["role"] for message in provider.last_messages] == ["user", "assistant", "user"]
        assert provider.last_texts[0].startswith("Summary")
        assert texts(transcript(old.history()))[3:5] == ["Found", "Thanks"]
