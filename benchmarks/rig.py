"""All that the sections share. A server starts when it is first needed, and lasts as long as `running`."""

from contextlib import ExitStack
from functools import cache

from benchmarks import services
from benchmarks.calls import ADDED_TAG
from benchmarks.corpus import Corpus
from benchmarks.floor import empty_rpc
from benchmarks.peers.lineup import Lineup
from benchmarks.plan import Plan
from benchmarks.services import Service, Store
from benchmarks.vectors import Vectors
from turnkeep import CacheClient, HistoryClient


class Rig:
    def __init__(self, plan: Plan, running: ExitStack) -> None:
        self.plan = plan
        self.vectors = Vectors()
        self.corpus = Corpus(plan, self.vectors)
        self.peers = Lineup(plan, self.corpus, running)
        self.empty_rpc = running.enter_context(empty_rpc())
        # One supply of each for the whole run, so that no section repeats another's prompts.
        self.new_prompts = self.corpus.endless_new_prompts()
        self.rewordings = self.corpus.endless_rewordings()
        self._running = running
        self.cache = cache(self._start_cache)
        self.history = cache(self._start_history)

    def _start_cache(self, store: Store, size: int) -> Service[CacheClient]:
        return self._running.enter_context(services.full_cache(store, self.corpus, size))

    def _start_history(self, store: Store) -> Service[HistoryClient]:
        return self._running.enter_context(services.empty_history(store, self.plan.appendfsync))


def remove_added(service: Service[CacheClient]) -> None:
    service.client.invalidate(tag=ADDED_TAG)
