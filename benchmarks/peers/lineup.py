"""Starts the peers that a section asks for, and remembers why any could not run."""

import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache

from benchmarks.corpus import Corpus
from benchmarks.folders import ROOT
from benchmarks.peers.process import Peer, PeerError, install, output_of
from benchmarks.plan import Plan
from benchmarks.progress import say
from benchmarks.rows import cache_row, history_row
from benchmarks.vectors import default_settings
from benchmarks.work import WINDOW, Contender, Probe
from tests.support.redis_servers import RedisServer

REDISVL_SHIPPED = "RedisVL as shipped"
REDISVL_SAME = "RedisVL with Turnkeep's embedder"
GPTCACHE_SHIPPED = "GPTCache as shipped"
GPTCACHE_SAME = "GPTCache with Turnkeep's embedder and no hit log"
AGENT_FRAMEWORK = "Agent Framework"
AGENT_FRAMEWORK_TRIMMED = f"Agent Framework deleting all but the last {WINDOW}"
AGENTS_SDK = "OpenAI Agents SDK"

CACHES = REDISVL_SHIPPED, REDISVL_SAME, GPTCACHE_SHIPPED, GPTCACHE_SAME
PACKAGES = (
    *("redisvl", "gptcache", "faiss-cpu", "sentence-transformers", "torch", "onnxruntime"),
    *("agent-framework-redis", "openai-agents", "redis", "hiredis"),
)


class Lineup:
    """Each method returns the peer under its row's name, or nothing. A peer lasts as long as `running`."""

    def __init__(self, plan: Plan, corpus: Corpus, running: ExitStack) -> None:
        self.versions: dict[str, str] = {}
        self.absent: dict[str, str] = {}
        self._plan = plan
        self._corpus = corpus
        self._running = running
        self._started: dict[str, Peer] = {}

    def cache(self, peer: str, size: int) -> dict[str, Contender]:
        def start() -> Peer:
            prompts = self._corpus.stored(size)
            files = _embedder_files() if peer in (REDISVL_SAME, GPTCACHE_SAME) else None
            entries = {"prompts": prompts, "vectors": self._corpus.matrix(prompts), "embedder_files": files}
            if peer in (REDISVL_SHIPPED, REDISVL_SAME):
                return Peer("with_redisvl", url=self._query_engine().url, **entries)
            folder = self._running.enter_context(tempfile.TemporaryDirectory())
            return Peer("with_gptcache", folder=folder, **entries)

        first = self._corpus.stored(1)[0]
        return self._entered(cache_row(peer, size), start, [Probe(first, first)])

    def history(self, peer: str, length: int, redis_url: str) -> dict[str, Contender]:
        start = partial(Peer, url=redis_url, length=length, sentences=self._corpus.unseen)
        if peer == AGENTS_SDK:
            start = partial(start, "with_agents_sdk")
        else:
            start = partial(start, "with_agent_framework", trimmed=peer == AGENT_FRAMEWORK_TRIMMED)
        return self._entered(history_row(peer, length), start, [None])

    def _entered(self, row: str, start: Callable[[], Peer], trial: Sequence[Any]) -> dict[str, Contender]:
        if self._plan.peers and self._installed and row not in self._started | self.absent:
            say(f"  starting {row}")
            try:
                peer = self._running.enter_context(closing(start()))
                if None in peer.run(trial):
                    raise PeerError("it did not return the answer that it had stored")
                self._started[row] = peer
            except PeerError as error:
                self._leave_out(row, error)
        return {row: self._started[row]} if row in self._started else {}

    @cached_property
    def _installed(self) -> bool:
        try:
            versions = install()
        except PeerError as error:
            self._leave_out("All peers", error)
            return False
        self.versions |= {name: versions[name] for name in PACKAGES}
        return True

    def _leave_out(self, row: str, error: PeerError) -> None:
        say(f"  {row} could not run: {error}")
        self.absent[row] = str(error)

    def _query_engine(self) -> RedisServer:
        fetch = sys.executable, ROOT / "scripts/fetch_query_engine.py"
        module = os.environ.get("TURNKEEP_TEST_REDIS_MODULE") or output_of(*fetch)
        redis: RedisServer = self._running.enter_context(RedisServer(loadmodule=Path(module).resolve()))
        number = next(each[b"ver"] for each in redis.client.module_list() if each[b"name"] == b"search")
        self.versions["Query Engine"] = f"{number // 10_000}.{number // 100 % 100}.{number % 100}"
        return redis


def _embedder_files() -> list[object]:
    settings = default_settings()
    names = "tokenizer.json", settings.embedding_file
    return [try_to_load_from_cache(settings.embedding_model, name) for name in names]
