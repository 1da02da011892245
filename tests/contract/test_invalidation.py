import pytest

from tests.support.messages import answer, asking, fails, keep, reused
from turnkeep.v1 import cache_pb2 as pb

PLACES = {
    "robin": {"scope": "robin", "user_id": "robin"},
    "Robin": {"scope": "Robin", "user_id": "Robin"},
    "shared": {"shared_scope": True, "user_id": "robin"},
    "other": {"scope": "robin", "cache_name": "other", "user_id": "robin"},
}
TAGS = {"robin": ["a*", "b"], "Robin": ["a*"], "shared": ["ab"], "other": ["a*"]}
TARGETS = {
    "scope": ({"scope": "robin"}, {"robin"}),
    "shared scope": ({"shared_scope": True}, {"shared"}),
    "tag": ({"tag": "a*"}, {"robin", "Robin"}),
    "whole cache": ({"whole_cache": True}, {"robin", "Robin", "shared"}),
    "another cache": ({"whole_cache": True, "cache_name": "other"}, {"other"}),
    "user": ({"user_id": "robin"}, {"robin", "shared", "other"}),
}


def question(place, prompt="How do I reset my password?"):
    return asking(prompt, **PLACES[place])


@pytest.mark.parametrize(("target", "covered"), TARGETS.values(), ids=TARGETS)
def test_invalidation_deletes_what_it_names_and_drops_answers_in_flight(cache, tenant, target, covered):
    neighbour = cache.with_options(tenant=f"other-{tenant}")
    keep(neighbour, question("robin"))
    neighbours_ticket = neighbour.lookup(request=question("shared")).miss.ticket
    tickets = {place: cache.lookup(request=question(place), claim=True).miss.ticket for place in PLACES}
    for place in PLACES:
        keep(cache, question(place), tags=TAGS[place])

    assert cache.invalidate(**target).deleted_count == len(covered)

    for place in covered:
        late = cache.store(
            request=question(place), response=answer(), tags=TAGS[place], ticket=tickets[place]
        )
        assert late.not_stored_reason == pb.NOT_STORED_REASON_INVALIDATED
    for prompt in ("How do I reset my password?", "How can I reset my password?"):
        assert {place for place in PLACES if not reused(cache, question(place, prompt))} == covered
    assert reused(neighbour, question("robin"))
    keep(neighbour, question("shared"), ticket=neighbours_ticket)
    for place in covered:
        keep(cache, question(place), ticket=cache.lookup(request=question(place)).miss.ticket)


def test_one_entry_can_be_invalidated_but_only_in_its_tenant(cache, tenant):
    entry_id = keep(cache, question("robin"))
    keep(cache, question("robin", "Where is my order?"))
    ticket = cache.lookup(request=question("robin"), refresh=True).miss.ticket
    assert cache.with_options(tenant=f"other-{tenant}").invalidate(entry_id=entry_id).deleted_count == 0
    assert cache.invalidate(entry_id=entry_id).deleted_count == 1
    assert not cache.store(request=question("robin"), response=answer(), ticket=ticket).stored
    assert (reused(cache, question("robin")), cache.get_stats().entries) == (None, 1)


def test_an_empty_target_never_widens_an_invalidation(cache):
    keep(cache, question("shared"))
    empty = [{}, {"scope": ""}, {"tag": ""}, {"user_id": ""}, {"entry_id": ""}, {"cache_name": "default"}]
    for target in [
        *empty,
        {"whole_cache": False},
        {"shared_scope": False},
        {"user_id": "robin", "cache_name": "x"},
    ]:
        with fails("INVALID_FIELD"):
            cache.invalidate(**target)
    assert reused(cache, question("shared"))
