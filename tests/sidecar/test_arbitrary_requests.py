import os
from collections import Counter

import pytest
from grpc import StatusCode

from tests.sidecar.arbitrary import MARK, Requests
from tests.sidecar.parts import ADMIN, REDIS_PASSWORD, metrics_text, whole_log
from tests.support.rpcs import Failure, Rpcs, health_of

STEPS = int(os.environ.get("TURNKEEP_TEST_STEPS", 2000))
CALLERS_FAULT = {
    StatusCode.INVALID_ARGUMENT,
    StatusCode.NOT_FOUND,
    StatusCode.ALREADY_EXISTS,
    StatusCode.ABORTED,
}
# Deletions are rare, so that there is something for the other calls to find.
WEIGHTS = {
    "AppendMessages": 12,
    "Lookup": 12,
    "Store": 10,
    "SaveSummary": 8,
    "GetWindow": 8,
    "ListMessages": 6,
    "DeleteUser": 1,
    "DeleteSession": 2,
    "Invalidate": 2,
}
DEEP_STATES = {
    *("AppendMessages.replayed", "GetWindow.truncated", "GetWindow.summary_through_sequence"),
    *("ListMessages.next_page_token", "ListSessions.next_page_token", "DeleteMessages.deleted_count"),
    *("ForkSession.message_count", "Lookup.hit.exact", "Lookup.hit.distance", "Lookup.miss.refusal_reason"),
    *("Lookup.pending", "Lookup.bypass", "Store.stored", "Release.released", "Invalidate.deleted_count"),
    *(
        "ListEntries.next_page_token",
        "GetEntry.entry",
        "GetStats.learning",
        "GetStats.money",
        "GetStats.shadow",
    ),
    *("SearchMessages.matches", "GetUserState.state", "ListUserStates.user_ids", "DeleteUserState.deleted"),
    *("ETAG_MISMATCH", "REQUEST_ID_REUSED", "SESSION_EXISTS", "SUMMARY_STALE", "LIMIT_EXCEEDED"),
}


def fields_set(path, message):
    yield path
    for field, value in message.ListFields():
        if field.message_type and not field.is_repeated:
            yield from fields_set(f"{path}.{field.name}", value)
        else:
            yield f"{path}.{field.name}"


@pytest.mark.slow
def test_no_request_causes_a_server_fault_or_leaks_its_content(on_each_store, tenant):
    requests, reached, sent = Requests(seed=1), Counter(), []
    with Rpcs(on_each_store, ADMIN) as rpcs:
        wanted = DEEP_STATES | set(rpcs)
        for name in requests.random.choices(list(rpcs), [WEIGHTS.get(name, 4) for name in rpcs], k=8 * STEPS):
            # A new field changes every later draw, so it goes on until the rare states have come up.
            if len(sent) >= STEPS and wanted <= reached.keys():
                break
            pieces = requests.make(rpcs[name])
            earlier = [each for rpc, each in sent[-40:] if rpc == name]
            # A repeat is how a retry, a waiting lookup and a next page come about.
            if earlier and requests.random.random() < 0.2:
                pieces = earlier[-1]
            sent.append((name, pieces))
            outcome = rpcs[name](*pieces, token=ADMIN, tenant=tenant)
            if isinstance(outcome, Failure):
                assert outcome.code in CALLERS_FAULT, (name, pieces, on_each_store.events()[-1])
                assert outcome.reason
                assert MARK not in str(outcome)
                reached[outcome.reason] += 1
                continue
            requests.learn(outcome)
            reached.update(fields_set(name, outcome))
            if token := getattr(outcome, "next_page_token", ""):
                pieces[0].page_token = token
        assert [health_of(channel) for channel in rpcs.channels.values()] == ["SERVING"] * 2
    assert sorted(wanted - reached.keys()) == []
    shown = whole_log(on_each_store) + metrics_text(on_each_store)
    assert [secret for secret in (MARK, ADMIN, REDIS_PASSWORD) if secret in shown] == []
