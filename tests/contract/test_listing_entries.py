from datetime import UTC, datetime, timedelta

from tests.support.messages import answer, asking, fails, keep, pages, reused
from turnkeep.v1 import cache_pb2 as pb

QUESTION, PARAPHRASE = "How do I reset my password?", "How can I reset my password?"


def prompts(cache, **fields):
    return [entry.prompt for page in pages(cache.list_entries, **fields) for entry in page.entries]


def test_an_entry_shows_what_it_was_stored_for_and_its_hits(cache):
    request = asking(QUESTION, cache_name="faq", user_id="Zoë")
    entry_id = keep(cache, request, tags=["a b", "ü"], ttl=timedelta(hours=2))
    hit = cache.lookup(request=asking(PARAPHRASE, cache_name="faq"), include_matched_prompt=True).hit
    assert hit.matched_prompt == QUESTION
    assert reused(cache, request)
    entry = cache.get_entry(entry_id=entry_id).entry
    assert timedelta(0) < entry.age.ToTimedelta() < timedelta(minutes=5)
    left = entry.expire_time.ToDatetime(UTC) - datetime.now(UTC)
    assert timedelta(minutes=115) < left <= timedelta(hours=2, seconds=1)
    for found in (entry, cache.list_entries(cache_name="faq").entries[0]):
        found.ClearField("age")
        found.ClearField("expire_time")
        assert found == pb.CacheEntry(
            entry_id=entry_id,
            prompt=QUESTION,
            response=answer(),
            cache_name="faq",
            scope="robin",
            user_id="Zoë",
            provider=request.provider,
            model="m",
            tags=["a b", "ü"],
            hits=2,
        )
    assert reused(cache, request)
    keep(cache, request, "replaced")
    assert cache.get_entry(entry_id=entry_id).entry.hits == 0
    cache.invalidate(user_id="Zoë")
    assert not cache.get_entry(entry_id=entry_id).HasField("entry")
    assert prompts(cache, cache_name="faq") == []


def test_pages_give_each_entry_of_a_filter_once(cache):
    texts = [f"😀 {number}" for number in range(24)]
    for number, text in enumerate(texts):
        audience = {"scope": str(number % 3)} if number % 3 else {"shared_scope": True}
        keep(
            cache,
            asking(text, user_id=f"u{number % 2}", model=str(number), **audience),
            tags=[f"t{number % 4}"],
        )
    keep(cache, asking("😀 elsewhere", cache_name="other", user_id="u1"))
    keep(cache, asking("😀 expired", scope="1"), ttl=timedelta(milliseconds=1))
    for chosen, expected in [
        ({"shared_scope": True}, texts[::3]),
        ({"tag": "t2"}, texts[2::4]),
        ({"scope": "1"}, texts[1::3]),
        ({"user_id": "u1"}, [*texts[1::2], "😀 elsewhere"]),
        ({}, texts),
    ]:
        assert sorted(prompts(cache, page_size=5, **chosen)) == sorted(expected)
    assert [len(page.entries) for page in pages(cache.list_entries, page_size=8)] == [8, 8, 8]


def test_a_search_gives_the_closest_prompts_of_every_scope_first(cache):
    ranked = [QUESTION, "I forgot my password", "Where is my parcel?"]
    for scope, text in enumerate(reversed(ranked)):
        keep(cache, asking(text, scope=str(scope)))
    keep(cache, asking("I feel 😀"))
    assert prompts(cache, like=PARAPHRASE, page_size=1, max_distance=2) == ranked
    assert prompts(cache, like=PARAPHRASE) == ranked[:2]
    assert prompts(cache, like=PARAPHRASE, scope="1") == ranked[1:2]
    assert prompts(cache, like="I feel 😀") == ["I feel 😀"]
    assert 0 < cache.list_entries(like=PARAPHRASE).entries[0].distance < 0.1


def test_a_page_stops_before_a_default_stub_would_refuse_it(cache):
    for number in range(3):
        keep(cache, asking(f"😀 {number}"), "x" * 1_200_000)
    assert [len(page.entries) for page in pages(cache.list_entries)] == [2, 1]


def test_an_empty_filter_or_a_foreign_token_never_widens_a_listing(cache):
    for number in range(2):
        keep(cache, asking(f"😀 {number}"), tags=["t"])
    token = cache.list_entries(page_size=1).next_page_token
    for fields in [
        *({name: ""} for name in ("scope", "tag", "user_id", "like")),
        {"shared_scope": False},
        {"user_id": "robin", "cache_name": "x"},
        {"page_size": -1},
        {"tag": "t", "page_token": token},
        {"page_token": token.replace("/", "/x", 1)},
    ]:
        with fails("INVALID_FIELD"):
            cache.list_entries(**fields)
