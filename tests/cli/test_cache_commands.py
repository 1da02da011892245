import pytest

from turnkeep import Gateway

FAQ = (
    "\ufeffQuestion;Answer\r\nHow do I reset my password?;Use the link.\r\n\r\n"
    "Where is the shop?;In Oslo.\r\n"
)


@pytest.fixture
def ask(provider, cache):
    def ask(question, before=(), client_options=None, **arguments):
        with (
            provider.client(**client_options or {}) as client,
            Gateway(client, history=None, cache=cache) as gateway,
        ):
            messages = [*before, {"role": "user", "content": question}]
            return gateway.chat.completions.create(model="m", messages=messages, **arguments)

    return ask


@pytest.fixture
def load(turnkeep, provider, tmp_path):
    def load(table, words, *arguments, **options):
        (tmp_path / "faq.csv").write_bytes(table.encode())
        base_url = provider.base_url.rstrip("/") + "/"
        return turnkeep(f"cache load faq.csv --provider {base_url} --model m {words}", *arguments, **options)

    return load


def test_the_gateway_hits_loaded_answers_until_they_are_invalidated(turnkeep, load, ask, provider):
    arguments = "--system", "Be brief.", "--options", '{"temperature": 0}'
    assert load(FAQ, "--shared-scope --tag faq --ttl 7d --json", *arguments) == {
        "stored": 2,
        "not_stored": [],
    }
    call = {"before": [{"role": "system", "content": "Be brief."}], "temperature": 0}
    assert ask("Where is the shop?", **call).choices[0].message.content == "In Oslo."
    assert ask("How can I reset my password?", **call).turnkeep.cache_status == "semantic"
    assert provider.requests == []

    figures = turnkeep("cache stats --json")
    assert (figures["entries"], figures["exact_hits"], figures["semantic_hits"]) == (2, 1, 1)
    assert turnkeep("cache invalidate --tag faq --json") == {"deleted": 2}
    assert ask("Where is the shop?", **call).turnkeep.source == "provider"


def test_a_scope_column_keeps_answers_apart_for_a_client_with_its_own_query_and_headers(turnkeep, load, ask):
    table = "question,answer,scope\nMy plan?,Gold,ann\nMy plan?,Basic,bo\n"
    load(table, "--query api-version=1 --header OpenAI-Project=p")
    options = {"default_query": {"api-version": "1"}, "project": "p"}
    replies = [ask("My plan?", client_options=options, user_id=user) for user in ("ann", "bo", "cy")]
    assert [reply.choices[0].message.content for reply in replies] == ["Gold", "Basic", "answer 1"]

    assert "Give one of" in turnkeep("cache invalidate", status=1).stderr
    assert turnkeep("cache invalidate --user ann").stdout == "Deleted 1 entry.\n"


@pytest.mark.parametrize(
    ("table", "words", "complaint"),
    [
        (FAQ, "", "Say who gets it"),
        (FAQ + "Where is the shop?;In Rome.", "--scope a", "line 5: Line 4 has the same question"),
        (FAQ, '--scope a --options {"n":2}', "bypass the cache (multiple choices)"),
    ],
    ids=["no scope", "two answers", "bypass"],
)
def test_a_load_that_could_not_work_stores_nothing_and_says_why(load, cache, table, words, complaint):
    assert complaint in load(table, words, status=1).stderr
    assert cache.get_stats().entries == 0
