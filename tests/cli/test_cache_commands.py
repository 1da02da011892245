import pytest

from tests.support.messages import asking, keep, reused, say, texts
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


def test_a_table_in_another_encoding_is_loaded_for_learning(turnkeep, tmp_path, cache):
    (tmp_path / "faq.csv").write_bytes("question,answer\nOù?,Ici – 5 €".encode("cp1252"))
    words = "cache load faq.csv --provider p --model m --shared-scope --learn"
    assert "--encoding" in turnkeep(words, status=1).stderr
    turnkeep(f"{words} --encoding windows-1252")
    (entry,) = cache.list_entries().entries
    assert (texts(entry.response.messages), entry.learning) == (["Ici – 5 €"], True)


def test_the_statistics_give_the_hit_rate_of_all_lookups_the_causes_and_the_money(turnkeep, cache):
    keep(cache, asking("Hi"), "x" * 4000)
    for request in (
        asking("Hi"),
        asking("Hi", model="a"),
        asking("Hi", model="b"),
        *[asking("Hi", scope="")] * 7,
    ):
        cache.lookup(request=request)
    words = "cache stats --since 7d --by model --price m=0/2000"
    shown = " ".join(turnkeep(words).stdout.split())
    for part in (
        "Hit rate 10.0%",
        "no entries 2",
        "no scope 7",
        "estimated 1,000",
        "Net saving 2.00",
        "model (1)",
    ):
        assert part in shown
    assert shown.endswith("m 8 1 12.5% about 1,001 2.00")
    figures = turnkeep(f"{words} --json")
    assert (figures["hit_rate"], figures["money"]["net"], len(figures["groups"])) == (0.1, 2, 3)
    assert "90 days" not in shown
    assert "only the last 90 days" in turnkeep("cache stats --price m=0/2000").stdout


def test_entries_are_listed_searched_and_shown_with_their_text_inert(turnkeep, cache):
    entry_id = keep(cache, asking("How do I reset my password?"), "Use\x1b[2J the\nlink.", tags=["faq"])
    keep(cache, asking("Where is the shop?", scope="sam"))
    assert "scope sam, model m" in turnkeep("cache list").stdout
    listed = turnkeep("cache list --tag faq").stdout
    assert listed.startswith(entry_id)
    assert listed.endswith("A: Use\\x1b[2J the\\nlink.\n")
    found = turnkeep("cache search --max-distance 2 --limit 1 --json", "I forgot my password")["entries"]
    assert [each["entry_id"] for each in found] == [entry_id]
    assert turnkeep("cache show", entry_id).stdout.endswith("Answer\n  Use\\x1b[2J the\n  link.\n")


def test_a_bad_answer_is_reported_from_its_place_in_a_session(turnkeep, cache, history):
    entry_id = keep(cache, asking("How do I reset my password?"), "Wrong.")
    hit = say("Wrong.", "assistant", generation={"entry_id": entry_id, "source": "GENERATION_SOURCE_CACHE"})
    later = [say("Hm."), say("Sorry.", "assistant")] * 150
    history.append_messages(
        user_id="ann", session_id="s", messages=[say("How can I reset my password?"), hit]
    )
    history.append_messages(user_id="ann", session_id="s", messages=later)
    words = "cache report --user ann --session s --sequence"
    assert "not an answer" in turnkeep(words, 1, status=1).stderr
    assert "no longer answers" in turnkeep(words, 2).stdout
    assert reused(cache, asking("How can I reset my password?")) is None
    keep(cache, asking("How do I reset my password?"), "Right.")
    assert "replaced" in turnkeep(words, 2, status=1).stderr
