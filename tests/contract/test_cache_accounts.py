"""Statistics by day and model, reports from history, and which answers in flight an invalidation drops."""

from datetime import UTC, datetime

import pytest

from tests.support.messages import answer, asking, fails, keep, reused, say
from turnkeep.v1 import cache_pb2 as pb

QUESTION, PARAPHRASE = "How do I reset my password?", "How can I reset my password?"


def test_statistics_are_grouped_and_priced_by_model_and_estimated_without_usage(cache):
    days = {str(datetime.now(UTC).date())}
    usages = {
        "big:1": {"input_tokens": 1000, "output_tokens": 200},
        "streamed": None,
        "free": {"input_tokens": 5},
    }
    for model, usage in usages.items():
        cache.lookup(request=asking("😀" * 4, model=model))
        cache.store(request=asking("😀" * 4, model=model), response=answer("a" * 40, usage=usage))
        for _ in range(2):
            assert reused(cache, asking("😀" * 4, model=model))
    prices = {"big:1": {"input": 2, "output": 10}, "streamed": {"input": 1000, "output": 1000}}
    stats = cache.get_stats(days=7, by_model=True, prices=prices)
    assert (stats.exact_hits, stats.misses, stats.input_tokens_saved) == (6, 3, 2010)
    assert (stats.estimated_input_tokens_saved, stats.estimated_output_tokens_saved) == (8, 20)
    assert (stats.money.net, stats.money.estimated) == pytest.approx((0.036, 0.028))
    assert stats.money.unpriced_models == ["free"]
    assert [
        (each.day, each.model, each.stats.exact_hits, each.stats.money.saved) for each in stats.groups
    ] == [
        ("", "big:1", 2, pytest.approx(0.008)),
        ("", "free", 2, 0),
        ("", "streamed", 2, pytest.approx(0.028)),
    ]
    by_day = cache.get_stats(by_day=True).groups
    assert {each.day for each in by_day} <= days | {str(datetime.now(UTC).date())}
    assert sum(each.stats.exact_hits for each in by_day) == 6
    assert not cache.get_stats(cache_name="other", by_day=True).groups
    with fails("LIMIT_EXCEEDED", "days"):
        cache.get_stats(days=91)


@pytest.mark.parametrize("provider_id", ["chatcmpl-1", ""])
def test_a_report_from_history_reaches_only_the_answer_that_was_served(cache, provider_id):
    def report(prompt, served):
        return cache.report_wrong_hit(entry_id=entry_id, prompt=say(prompt), answer=served).outcome

    def store(own_id):
        request = asking(QUESTION, [say("Be brief.", "system")], cache_name="faq")
        return cache.store(request=request, response=answer("Call us.", id=own_id)).entry_id

    def served(text="Call us."):
        return say(text, "assistant", generation={"id": provider_id}, append_time=datetime.now(UTC))

    entry_id = store(provider_id)
    yesterday = served()
    assert report(PARAPHRASE, served("Another answer.")) == pb.REPORT_OUTCOME_NOT_FOUND
    assert report(PARAPHRASE, yesterday) == pb.REPORT_OUTCOME_NARROWED
    store(provider_id and "chatcmpl-2")
    assert report(QUESTION, yesterday) == pb.REPORT_OUTCOME_NOT_FOUND
    store(provider_id)
    assert report(QUESTION, served()) == pb.REPORT_OUTCOME_DELETED
    assert report(QUESTION, served()) == pb.REPORT_OUTCOME_NOT_FOUND
    assert cache.get_stats(cache_name="faq").wrong_hits == 2
    with fails("INVALID_FIELD", "answer"):
        cache.report_wrong_hit(entry_id=entry_id, prompt=say(QUESTION))


def test_an_invalidation_spares_the_answers_in_flight_that_it_does_not_cover(cache):
    other_entry = keep(cache, asking("😀 other"))
    request = asking("😀", user_id="robin")
    ticket = cache.lookup(request=request).miss.ticket
    for target in [
        {"tag": "unused"},
        {"tag": "own", "cache_name": "other"},
        {"scope": "sam"},
        {"shared_scope": True},
        {"user_id": "sam"},
        {"entry_id": other_entry},
        {"whole_cache": True, "cache_name": "other"},
    ]:
        cache.invalidate(**target)
    keep(cache, request, tags=["own"], ticket=ticket)
    assert not cache.store(request=request, response=answer(), tags=["unused"], ticket=ticket).stored
