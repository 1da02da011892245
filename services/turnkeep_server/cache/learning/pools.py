"""Evidence is pooled by tenant, cache name, provider, model, embedder and judge, and across scopes."""

from __future__ import annotations

import json
import random
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from turnkeep.v1 import cache_pb2 as pb
from turnkeep_server.cache.learning import evidence
from turnkeep_server.cache.learning.evidence import AUDIT_RATE, Kind
from turnkeep_server.cache.learning.groups import Features
from turnkeep_server.cache.learning.standing import Standing
from turnkeep_server.cache.stores.interface import EVIDENCE_KEPT, EVIDENCE_LIFE_MS, CacheStore
from turnkeep_server.runtime.call import now_us
from turnkeep_server.runtime.errors import store_unavailable
from turnkeep_server.runtime.locks import holding
from turnkeep_server.runtime.logs import log

DEFAULT_MAX_WRONG_RATE = 0.02

_POOLS_IN_MEMORY = 256
_STALE_SECONDS = 5  # The sweep refreshes a pool in use every second, so only a pool that was idle gets here.
_REFIT_EVERY = 10  # Records from this replica. The sweep takes in the rest.
_FAILURES_UNTIL_DOWN = 3
_UNCHECKED_HITS = 200  # Twenty times the usual gap between audits.
_BUSY = store_unavailable("it is not returning evidence")


class PoolName(NamedTuple):
    tenant: str
    cache_name: str
    provider: str
    model: str


class Pool:
    """One replica's view of a pool. Lookups read it without a lock."""

    def __init__(
        self, store: CacheStore, name: PoolName, embedder: str, judge: str, *, controlled: bool
    ) -> None:
        self.name = name
        self.judge = judge
        self.budget = DEFAULT_MAX_WRONG_RATE
        self._judge_failures = 0
        self._judge_problem = ""
        self.next_probe = 0.0  # When a judge that is down may be asked again.
        self.used = False
        self.refreshed = -float("inf")
        self._store = store
        self._stored_name = json.dumps([embedder, judge, *name[1:]])
        self._controlled = controlled
        self._lock = threading.Lock()
        self._records = evidence.decode([])
        self._last_number = self._unread = self._unchecked_hits = 0
        self.standing = Standing(self._records, controlled=controlled)

    @property
    def judge_is_down(self) -> bool:
        return self._judge_failures >= _FAILURES_UNTIL_DOWN

    def allows(self, features: Features, budget: float) -> bool:
        standing = self.standing
        if not standing.believed or self.judge_is_down:
            return False
        return standing.model.risk(features) <= standing.model.highest_risk(budget)

    def draw_audit(self, *, can_audit: bool) -> float | None:
        """None to serve a learned hit. Otherwise, how many lookups this one stands for."""
        # Callers who never store their audits, and a judge that hangs, must not go unnoticed.
        if self._unchecked_hits >= _UNCHECKED_HITS:
            return 1
        if can_audit and random.random() < AUDIT_RATE:
            return 1 / AUDIT_RATE
        self._unchecked_hits += 1
        return None

    def note_reply(self, problem: str) -> None:
        """`problem` is empty if the judge gave a verdict."""
        self._judge_failures = self._judge_failures + 1 if problem else 0
        self._judge_problem = problem
        if self._judge_failures == _FAILURES_UNTIL_DOWN:
            log.warning("judge.down", tenant=self.name.tenant, problem=f"Its endpoint {problem}.")

    def add(self, kind: Kind, wrong: bool, budget: float, lookups: float = 1, *features: Features) -> None:
        record = evidence.encode(kind, wrong, budget, lookups, *features)
        self._store.add_evidence(self.name.tenant, self._stored_name, record)
        self._unread += 1
        if kind is Kind.AUDIT:
            self._unchecked_hits = 0
        urgent = not self.standing.believed or self.standing.in_doubt or (wrong and kind is not Kind.MISS)
        if urgent or self._unread >= _REFIT_EVERY:
            self.refresh()

    def refresh(self) -> None:
        with holding(self._lock, 10, _BUSY):
            self._unread = 0
            rows = self._store.evidence(self.name.tenant, self._stored_name, self._last_number)
            added = evidence.decode(record for _, record in rows)
            records = np.concatenate([self._records, added])[-EVIDENCE_KEPT:]
            records = records[records["seconds"] > now_us() // 10**6 - EVIDENCE_LIFE_MS // 1000]
            if len(added) or len(records) != len(self._records):
                self._records, self.standing = records, Standing(records, controlled=self._controlled)
            if len(added):
                self.budget = float(added["budget"][-1])
            if (added["kind"] == Kind.AUDIT).any():
                self._unchecked_hits = 0
            self._last_number = rows[-1][0] if rows else self._last_number
            self.refreshed = time.monotonic()

    def state(self, budget: float) -> tuple[pb.LearningState, str]:
        standing = self.standing
        if self.judge_is_down:
            return pb.LEARNING_STATE_STOPPED, f"the judge is down: its endpoint {self._judge_problem}"
        if standing.disbelieved:
            return (
                pb.LEARNING_STATE_STOPPED,
                "the judge fails control questions: it accepts unrelated answers",
            )
        if standing.untested:
            return pb.LEARNING_STATE_LEARNING, "the judge has not yet answered enough control questions"
        if standing.model.highest_risk(budget) <= 0:
            if standing.overspent:
                return pb.LEARNING_STATE_STOPPED, "audits went over budget, so it is learning anew"
            without = "" if self._controlled else " (without --judge-url, only equal answers are alike)"
            return pb.LEARNING_STATE_LEARNING, f"the verdicts do not yet keep any hit within budget{without}"
        if self._unchecked_hits >= _UNCHECKED_HITS:
            return pb.LEARNING_STATE_STOPPED, f"no audit was stored and judged in {_UNCHECKED_HITS} hits"
        return pb.LEARNING_STATE_SERVING, "the verdicts keep the safest hits within budget"


class Pools:
    def __init__(self, store: CacheStore, embedder: str, judge: str, *, controlled: bool) -> None:
        self._store = store
        self._identity = embedder, judge
        self._controlled = controlled
        self._lock = threading.Lock()
        self._pools: LRUCache[PoolName, Pool] = LRUCache(_POOLS_IN_MEMORY)

    def get(self, name: PoolName) -> Pool:
        with self._lock:
            if (pool := self._pools.get(name)) is None:
                pool = Pool(self._store, name, *self._identity, controlled=self._controlled)
                self._pools[name] = pool
        pool.used = True
        if time.monotonic() - pool.refreshed > _STALE_SECONDS:
            pool.refresh()
        return pool

    def refresh_used(self) -> None:
        with self._lock:
            used = [pool for pool in self._pools.values() if pool.used]
        for pool in used:
            pool.used = False
            pool.refresh()

    def states(self) -> list[pb.LearningState]:
        with self._lock:
            return [pool.state(pool.budget)[0] for pool in self._pools.values()]

    def names(self, tenant: str) -> list[PoolName]:
        """Those with evidence from this embedder and judge, and those in use on this replica."""
        with self._lock:
            names = {name for name in self._pools if name.tenant == tenant}
        for stored in self._store.pools(tenant):
            with suppress(ValueError, TypeError):
                embedder, judge, *rest = map(str, json.loads(stored))
                if (embedder, judge) == self._identity:
                    names.add(PoolName(tenant, *rest))
        return sorted(names)
