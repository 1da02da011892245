"""Which calls through the gateway share an answer."""

import openai
import pydantic
import pytest

from tests.support.messages import texts, transcript
from tests.support.provider import Reply, tool_call
from turnkeep import SHARED_SCOPE, Gateway, InvalidInputError

QUESTION, PARAPHRASE = "How do I reset my password?", "How can I reset my password?"


def test_a_paraphrase_gets_the_original_answer_with_no_provider_call(chat, provider, history):
    first = chat(QUESTION, model="org/x:7b", user_id="robin")
    again = chat(PARAPHRASE, model="org/x:7b", user_id="robin", session_id="s")
    assert len(provider.requests) == 1
    assert again.to_dict() == first.to_dict()
    assert (first.turnkeep.source, first.turnkeep.cache_status) == ("provider", "miss")
    assert (again.turnkeep.source, again.turnkeep.cache_status) == ("cache", "semantic")
    assert 0 < again.turnkeep.distance < 0.1
    assert again.turnkeep.entry_id == first.turnkeep.entry_id
    assert texts(transcript(history, user_id="robin")) == [PARAPHRASE, "answer 1"]


def test_each_hit_is_a_new_object(chat):
    chat(QUESTION)
    chat(QUESTION).choices[0].message.content = "changed"
    assert chat.text(QUESTION) == "answer 1"


@pytest.mark.parametrize(
    "change",
    [
        {"model": "M"},
        {"user_id": "sam"},
        {"scope": SHARED_SCOPE},
        {"cache_name": "other"},
        {"temperature": 0.5},
        {"seed": None},
        {"extra_body": {"model": "other"}},
        {"extra_query": {"api-version": "2"}},
        {"extra_headers": {"OpenAI-Beta": "on"}},
        {"max_distance": 0},
    ],
    ids=str,
)
def test_a_change_to_the_call_misses(chat, change):
    usual = {"user_id": "robin", "temperature": 0}
    chat(QUESTION, **usual)
    assert chat(PARAPHRASE, **usual | change).turnkeep.cache_status == "miss"


def test_what_does_not_reach_the_model_does_not_count(chat):
    chat(QUESTION, temperature=1, user="a", ignored_options=["user"])
    same = {"temperature": 1.0, "stop": openai.omit, "timeout": 30, "extra_headers": {"X-Request-Id": "2"}}
    assert chat(QUESTION, **same, user="b", ignored_options=["user"]).turnkeep.cache_status == "exact"


def test_another_endpoint_or_azure_deployment_misses(server, provider, tenant):
    def source(client):
        with client, Gateway(client, **server.addresses, tenant=tenant, cache_timeout=30) as gateway:
            messages = [{"role": "user", "content": QUESTION}]
            return gateway.chat.completions.create(model="m", messages=messages).turnkeep.source

    def azure(deployment):
        options = {"api_key": "scripted", "api_version": "1", "azure_deployment": deployment}
        return openai.AzureOpenAI(azure_endpoint=provider.base_url, **options)

    other = provider.client(base_url=f"{provider.base_url}/other")
    clients = [
        provider.client(),
        other,
        azure("a"),
        azure("b"),
        azure("a"),
        provider.client(api_key="rotated"),
    ]
    assert list(map(source, clients)) == ["provider"] * 4 + ["cache"] * 2


def test_tell_me_more_in_two_conversations_misses(chat):
    for topic in ("cats", "dogs"):
        chat(f"Tell me about {topic}", session_id=topic)
        assert chat("Tell me more", session_id=topic).turnkeep.source == "provider"


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"cache": False}, "off"),
        ({"scope": None}, "no_scope"),
        ({"scope": lambda request: ""}, "no_scope"),
        ({"user_id": ""}, "no_scope"),
        ({"user_id": None}, "no_scope"),
        ({"should_bypass": lambda request: "password" in request.messages[-1]["content"]}, "should_bypass"),
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, "tools"),
        ({"n": 2}, "multiple_choices"),
    ],
)
def test_a_bypass_neither_reads_nor_writes(chat, arguments, reason):
    chat(QUESTION)
    info = chat(QUESTION, **arguments).turnkeep
    assert (info.source, info.cache_status, info.reason) == ("provider", "bypass", reason)
    assert chat.text(QUESTION) == "answer 1"


def test_a_callable_scope_lets_a_team_share(open_chat):
    chat = open_chat(scope=lambda request: request.user_id.partition("/")[0])
    answers = [chat.text(QUESTION, user_id=user) for user in ("red/robin", "red/sam", "blue/robin")]
    assert answers == ["answer 1", "answer 1", "answer 2"]


def test_a_refresh_replaces_the_entry(chat):
    answers = [chat.text(QUESTION, cache=mode) for mode in (True, "refresh", True)]
    assert answers == ["answer 1", "answer 2", "answer 2"]


def test_the_guard_is_set_on_the_gateway_or_the_call(open_chat):
    chat = open_chat(guard="off")
    chat("Flights from Paris to Rome")
    assert chat("Flights from Rome to Paris").turnkeep.source == "cache"
    refused = chat("Flights from Rome to Paris", guard="strict").turnkeep
    assert (refused.source, refused.reason) == ("provider", "direction")


@pytest.mark.parametrize(
    "unfit",
    [
        Reply("Cut o", finish_reason="length"),
        Reply("Odd", finish_reason="eos"),
        Reply(" "),
        Reply(None, fields={"refusal": "No."}),
        Reply(tool_calls=[tool_call("c1", "f")]),
    ],
)
def test_an_unfit_answer_is_returned_and_never_cached(chat, provider, unfit):
    provider.script(unfit)
    assert chat.text(QUESTION) == unfit.content
    assert chat.text(QUESTION) == "answer 2"


def test_a_provider_error_propagates_once_and_stores_nothing(chat, provider, history):
    provider.script(Reply(status=429))
    with pytest.raises(openai.RateLimitError):
        chat(QUESTION, session_id="s")
    assert not history.list_sessions().sessions
    assert chat.text(QUESTION) == "answer 2"


def test_an_answer_in_flight_while_its_tag_is_invalidated_is_not_stored(chat, provider, cache):
    provider.script(Reply("stale", before=lambda: cache.invalidate(tag="prices")))
    assert [chat.text(QUESTION, tags=["prices"]) for _ in range(3)] == ["stale", "answer 2", "answer 2"]


def test_a_reported_hit_is_not_given_again(chat):
    first = chat(QUESTION)
    with pytest.raises(InvalidInputError, match="came from this gateway's cache"):
        chat.wait(chat.gateway.report_wrong_hit(first))
    assert chat.wait(chat.gateway.report_wrong_hit(chat(PARAPHRASE))) == "narrowed"
    assert chat(PARAPHRASE).turnkeep.reason == "reported"
    assert chat.wait(chat.gateway.report_wrong_hit(chat(QUESTION))) == "deleted"


class City(pydantic.BaseModel):
    name: str


def test_parse_works_on_a_fresh_and_a_cached_answer_and_stores_none_that_fails(chat, provider, history):
    provider.script('{"title": 1}', '{"name": "Oslo"}')
    with pytest.raises(pydantic.ValidationError):
        chat("A city?", method="parse", response_format=City, session_id="a")
    replies = [chat("A city?", method="parse", response_format=City, session_id=each) for each in "ab"]
    assert [reply.choices[0].message.parsed for reply in replies] == [City(name="Oslo")] * 2
    assert [reply.turnkeep.source for reply in replies] == ["provider", "cache"]
    chat("Another?", session_id="b")
    assert provider.last_messages[1] == {"role": "assistant", "content": '{"name": "Oslo"}'}
    assert len(transcript(history, "a")) == 2


def test_forget_user_counts_what_it_deleted_and_refuses_an_empty_user(chat):
    chat(QUESTION, user_id="robin", session_id="s", scope=SHARED_SCOPE)
    assert chat.wait(chat.gateway.forget_user("robin")) == (1, 1)
    assert chat(QUESTION).turnkeep.source == "provider"
    with pytest.raises(InvalidInputError):
        chat.wait(chat.gateway.forget_user(""))
