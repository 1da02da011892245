from tests.support.messages import answer, asking, keep, reused, say
from turnkeep.v1 import cache_pb2 as pb

QUESTION = asking("How do I reset my password?")
PARAPHRASE = asking("How can I reset my password?")
FARTHER = asking("Could you please tell me how I can reset my password?")
ANYTHING = {"guard": pb.GUARD_MODE_OFF, "max_distance": 2}


def test_a_refresh_bars_the_entry_that_answered_from_that_prompt_alone(cache):
    keep(cache, QUESTION, "old")
    assert reused(cache, PARAPHRASE) == "old"
    cache.release(ticket=cache.lookup(request=PARAPHRASE, refresh=True).miss.ticket)
    assert cache.lookup(request=PARAPHRASE).miss.refusal_reason == pb.REFUSAL_REASON_REPORTED
    assert reused(cache, QUESTION) == reused(cache, FARTHER, **ANYTHING) == "old"
    assert cache.get_stats().wrong_hits == 0


def test_a_refresh_bars_only_what_its_own_guard_and_distance_would_have_served(cache):
    keep(cache, QUESTION, "old")
    cache.lookup(request=PARAPHRASE, refresh=True, max_distance=0)
    assert reused(cache, PARAPHRASE) == "old"


def test_where_an_answer_came_from_is_neither_keyed_on_nor_cached(cache):
    earlier = [say("Hi"), say("Hello", "assistant", generation={"id": "first"})]
    stored = answer(messages=[say("Fine", "assistant", generation={"id": "second", "entry_id": "e"})])
    cache.store(request=asking("How are you?", earlier), response=stored)
    hit = cache.lookup(request=asking("How are you?", [say("Hi"), say("Hello", "assistant")])).hit
    assert hit.response == answer("Fine")
