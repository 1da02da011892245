"""Views, titles, the stream helper, and where an answer came from."""

from types import SimpleNamespace

import pydantic
import pytest

from tests.support.messages import texts, transcript
from tests.support.provider import Reply
from turnkeep import AsyncGateway, Gateway, InvalidInputError
from turnkeep.v1 import message_pb2 as pb

QUESTION, PARAPHRASE = "How do I reset my password?", "How can I reset my password?"


def generation(history, session_id):
    return history.list_messages(session_id=session_id, fields_version=2).messages[-1].generation


def test_an_answer_records_where_it_came_from(chat, provider, history):
    first = chat(QUESTION, session_id="a")
    chat(PARAPHRASE, session_id="b")
    expected = pb.Generation(
        provider=provider.base_url,
        model="m",
        id=first.id,
        finish_reason="stop",
        usage={"input_tokens": 12, "output_tokens": 7},
        source=pb.GENERATION_SOURCE_PROVIDER,
        entry_id=first.turnkeep.entry_id,
    )
    assert generation(history, "a") == expected
    expected.source = pb.GENERATION_SOURCE_CACHE
    assert generation(history, "b") == expected


def test_where_earlier_answers_came_from_is_no_part_of_the_key(chat):
    sources = [chat(text, session_id=name).turnkeep.source for name in "ab" for text in ("Hi", "More")]
    assert sources == ["provider", "provider", "cache", "cache"]


def test_a_streams_usage_is_recorded_once(chat, provider, history):
    list(chat.chunks(chat("Hi", session_id="a", stream=True, stream_options={"include_usage": True})))
    provider.script(Reply("Yes", reasoning="sealed"))
    list(chat.chunks(chat.respond("Hi", session_id="b", stream=True)))
    for name, expected in (("a", [0, 7]), ("b", [0, 0, 7])):
        messages = history.list_messages(session_id=name, fields_version=2).messages
        assert [message.generation.usage.output_tokens for message in messages] == expected


class City(pydantic.BaseModel):
    name: str


def test_the_stream_helper_parses_and_keeps_the_turn(chat, provider, history):
    provider.script(Reply(events=None, content='{"name":"Oslo"}'))
    with chat.entered(chat("A city?", method="stream", response_format=City, session_id="s")) as stream:
        final = chat.wait(stream.get_final_completion())
    assert final.choices[0].message.parsed == City(name="Oslo")
    assert final.turnkeep.last_sequence == stream.turnkeep.last_sequence == 2
    assert texts(transcript(history)) == ["A city?", '{"name":"Oslo"}']


def test_a_view_has_its_own_session_user_tenant_and_settings(chat, provider, server, tenant):
    robin = chat.view(session_id="s", user_id="robin", tenant=f"{tenant}-2", cache=False)
    robin("One", title="A trip")
    robin.view(user_id="sam")("Other")
    chat.wait(robin.gateway.close())
    assert robin("Two").turnkeep.reason == "off"
    assert provider.last_texts == ["One", "answer 1", "Two"]
    assert chat("Two").turnkeep.cache_status == "miss"
    session = server.history(tenant=f"{tenant}-2").get_session(user_id="robin", session_id="s").session
    assert (session.title, session.message_count) == ("A trip", 4)
    assert chat.wait(robin.gateway.forget_user("robin")).sessions == 1
    with pytest.raises(TypeError, match="no setting 'session'"):
        chat.view(session="s")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"title": "A trip"}, "needs a session_id"), ({"title": "x" * 5000, "session_id": "s"}, "4,096 bytes")],
)
def test_a_title_that_cannot_be_saved_is_refused_before_the_provider(chat, provider, arguments, cause):
    with pytest.raises(InvalidInputError, match=cause):
        chat("Hi", **arguments)
    assert not provider.requests


@pytest.mark.parametrize("kind", [Gateway, AsyncGateway])
@pytest.mark.parametrize("client", [SimpleNamespace(messages=object(), completions=object()), None, "sk-key"])
def test_a_client_that_could_never_work_is_refused_at_once(kind, client):
    with pytest.raises(InvalidInputError, match="OpenAI-compatible"):
        kind(client)


def test_a_wrapper_around_the_sdks_client_works(server, provider, tenant):
    class Metered:
        def __getattr__(self, name):
            return getattr(client, name)

    with provider.client() as client, Gateway(Metered(), **server.addresses, tenant=tenant) as gateway:
        assert gateway.responses.create(model="m", input="Hi").output_text == "answer 1"
