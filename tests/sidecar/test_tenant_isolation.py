"""One tenant tries every RPC with another tenant's names, ids, tickets and page tokens."""

import re
import uuid
from dataclasses import replace

from tests.sidecar import cache_data, history_data
from tests.sidecar.parts import ADMIN
from tests.support.rpcs import Failure, Rpcs

WIPE = {"DeleteUser": {"user_id": "robin"}, "Invalidate": {"user_id": "robin"}}


class Tenant:
    def __init__(self, rpcs):
        self._rpcs = rpcs
        self._name = uuid.uuid4().hex

    def call(self, rpc, request):
        return self._rpcs[rpc](request, token=ADMIN, tenant=self._name)

    def fill(self):
        """Stores a little of everything, and returns requests that reach it, by RPC."""
        return history_data.fill(self.call) | cache_data.fill(self.call)

    def outcomes(self, rpc, requests):
        """Without what is random, or derives from the caller's own tenant."""
        outcomes = [self.call(rpc, request) for request in requests]
        texts = [
            str(replace(each, request_id="") if isinstance(each, Failure) else each) for each in outcomes
        ]
        return [re.sub(r'(etag|ticket|entry_id): ".+"', r"\1", text) for text in texts]

    def everything(self):
        return history_data.everything(self.call) + cache_data.everything(self.call)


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
