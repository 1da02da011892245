from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.support.messages import answer, asking, fails, keep, reused
from tests.support.servers import wait_until

QUESTION = asking("How do I reset my password?")


def claim(cache, **fields):
    return cache.lookup(request=QUESTION, claim=True, **fields)


def test_one_of_a_crowd_gets_the_claim_and_the_rest_get_its_answer(cache):
    with ThreadPoolExecutor(16) as pool:
        outcomes = list(pool.map(lambda _: claim(cache), range(16)))
    (holder,) = [each.miss for each in outcomes if not each.HasField("pending")]
    assert holder.claimed
    pending = claim(cache).pending
    assert timedelta(0) < pending.retry_after.ToTimedelta() <= pending.lease_remaining.ToTimedelta()
    assert cache.lookup(request=QUESTION).HasField("miss")
    keep(cache, QUESTION, "shared", ticket=holder.ticket)
    assert reused(cache, QUESTION, claim=True) == "shared"
    assert cache.get_stats().misses == 2


@pytest.mark.parametrize("ending", ["release", "nothing stored", "lease over"])
def test_when_a_claim_ends_without_an_answer_everyone_goes_at_once(cache, ending):
    ticket = claim(cache, lease=timedelta(milliseconds=50 if ending == "lease over" else 60_000)).miss.ticket
    if ending == "release":
        assert cache.release(ticket=ticket).released
    elif ending == "nothing stored":
        assert not cache.store(
            request=QUESTION, response=answer(finish_reason="length"), ticket=ticket
        ).stored
    else:
        wait_until(lambda: claim(cache).HasField("miss"))
    assert [(each.HasField("miss"), each.miss.claimed) for each in (claim(cache), claim(cache))] == [
        (True, False)
    ] * 2
    assert not cache.release(ticket=ticket).released
    keep(cache, QUESTION, ticket=ticket)


def test_only_the_holder_can_end_a_claim(cache, tenant):
    ticket = claim(cache).miss.ticket
    stranger = cache.with_options(tenant=f"other-{tenant}")
    assert not cache.release(ticket=cache.lookup(request=QUESTION).miss.ticket).released
    assert not stranger.release(ticket=ticket).released
    with fails("INVALID_FIELD", "different request"):
        stranger.store(request=QUESTION, response=answer(), ticket=ticket)
    with fails("INVALID_FIELD", "different request"):
        cache.store(request=asking("Something else"), response=answer(), ticket=ticket)
    assert claim(cache).HasField("pending")


def test_a_refresh_misses_and_its_store_replaces_the_entry(cache):
    keep(cache, QUESTION, "old")
    ticket = cache.lookup(request=QUESTION, refresh=True).miss.ticket
    assert reused(cache, QUESTION) == "old"
    keep(cache, QUESTION, "new", ticket=ticket)
    assert reused(cache, asking("How can I reset my password?")) == "new"
