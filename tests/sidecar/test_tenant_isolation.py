"""One tenant tries every RPC with another tenant's names, ids, tickets and page tokens."""

import re
import uuid
from dataclasses import replace

from tests.sidecar.parts import ADMIN, answer, question, said
from tests.support.rpcs import Failure, Rpcs

SESSION = {"user_id": "robin", "session_id": "s1"}
STORED, CLAIMED = question("What is the door code?"), question("Where is the spare key?")
WIPE = {"DeleteUser": {"user_id": "robin"}, "Invalidate": {"user_id": "robin"}}


class Tenant:
    def __init__(self, rpcs):
        self._rpcs = rpcs
        self._name = uuid.uuid4().hex

    def call(self, rpc, request):
        return self._rpcs[rpc](request, token=ADMIN, tenant=self._name)

    def fill(self):
        """Stores a little of everything, and returns requests that reach it, by RPC."""
        turn = SESSION | {"messages": [said("private one"), said("private two")], "set_state": {"k": "1"}}
        self.call("AppendMessages", turn | {"session_id": "s0"})
        etag = self.call("AppendMessages", turn | {"request_id": "r1"}).etag
        entry = self.call("Store", {"request": STORED, "response": answer("4711"), "tags": ["t"]}).entry_id
        ticket = self.call("Lookup", {"request": CLAIMED, "claim": True}).miss.ticket
        sessions = {"user_id": "robin", "page_size": 1}
        sessions["page_token"] = self.call("ListSessions", sessions).next_page_token
        messages = SESSION | {"page_size": 1}
        messages["page_token"] = self.call("ListMessages", messages).next_page_token
        assert all([entry, ticket, sessions["page_token"], messages["page_token"]])
        summary = {"message": said("in short"), "through_sequence": 1}
        targets = {"entry_id": entry, "scope": "robin", "tag": "t", "whole_cache": True, "user_id": "robin"}
        return {
            "AppendMessages": [
                turn | {"request_id": "r1"},
                turn | {"etag": etag, "replace_from_sequence": 1},
            ],
            "GetWindow": [SESSION],
            "ListMessages": [SESSION, messages],
            "GetSession": [SESSION],
            "UpdateSession": [SESSION | {"title": "mine", "etag": etag}],
            "ListSessions": [{"all_users": True}, sessions],
            "DeleteMessages": [SESSION | {"sequences": [1]}],
            "ForkSession": [SESSION | {"new_session_id": "copy"}],
            "SaveSummary": [SESSION | {"summary": summary, "source_etag": etag}],
            "ImportSession": [{"session": SESSION, "messages": [said("mine")], "last": True}],
            "DeleteSession": [SESSION],
            "DeleteUser": [{"user_id": "robin"}],
            "Lookup": [
                {"request": STORED},
                {"request": question("What's the door code?"), "max_distance": 2, "guard": "GUARD_MODE_OFF"},
                {"request": CLAIMED, "claim": True},
            ],
            "Store": [
                {"request": CLAIMED, "response": answer("planted"), "ticket": ticket},
                {"request": STORED, "response": answer("planted")},
            ],
            "Release": [{"ticket": ticket}],
            "Invalidate": [{name: value} for name, value in targets.items()],
            "ReportWrongHit": [{"request": STORED, "entry_id": entry}],
            "Compare": [{"pairs": [{"cached_prompt": "What is the door code?", "prompt": "Which code?"}]}],
            "GetStats": [{"all_caches": True}],
        }

    def outcomes(self, rpc, requests):
        """Without what is random, or derives from the caller's own tenant."""
        outcomes = [self.call(rpc, request) for request in requests]
        texts = [
            str(replace(each, request_id="") if isinstance(each, Failure) else each) for each in outcomes
        ]
        return [re.sub(r'(etag|ticket|entry_id): ".+"', r"\1", text) for text in texts]

    def everything(self):
        return [
            self.call("ListSessions", {"all_users": True}),
            self.call("GetSession", SESSION),
            self.call("ListMessages", SESSION),
            self.call("Lookup", {"request": STORED}).hit.response,
            self.call("Lookup", {"request": CLAIMED, "claim": True}).WhichOneof("result"),
        ]


def test_no_rpc_reveals_or_changes_another_tenants_data(on_each_store):
    with Rpcs(on_each_store, ADMIN) as rpcs:
        for name in rpcs:
            owner = Tenant(rpcs)
            requests = owner.fill()[name]
            before = owner.everything()
            statistics = owner.call("GetStats", {})

            seen = Tenant(rpcs).outcomes(name, requests)
            assert owner.call("GetStats", {}) == statistics, name
            assert owner.everything() == before, name

            # The requests do reach the data when its owner sends them.
            reached = owner.outcomes(name, requests) != seen or owner.everything() != before
            assert reached or name == "Compare", name

            # What the other tenant saw is what anyone sees once the data is gone.
            for rpc, request in WIPE.items():
                owner.call(rpc, request)
            assert Tenant(rpcs).outcomes(name, requests) == seen, name
