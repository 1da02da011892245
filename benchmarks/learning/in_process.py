"""The cache service's own handlers without sockets, on kept vectors. It takes a third of the time.

The judge's work is done after each Store, where a real server does it a moment later.
"""

import math
from contextlib import closing, contextmanager
from unittest.mock import patch

from benchmarks.vectors import Vectors
from tests.support.judges import topic_of
from turnkeep.v1 import cache_pb2 as pb
from turnkeep_server.cache.embedding import Embedder
from turnkeep_server.cache.learning.judge import Judge, Reply
from turnkeep_server.cache.learning.learner import Learner
from turnkeep_server.cache.service import CacheService
from turnkeep_server.runtime.call import Call
from turnkeep_server.runtime.settings import Settings

_CALL = Call("default", False, math.inf, lambda: True)


class _Client:
    def __init__(self, service):
        self._service = service

    def lookup(self, **fields):
        return self._service.Lookup(_CALL, pb.LookupRequest(**fields))

    def store(self, **fields):
        self._service.Store(_CALL, pb.StoreRequest(**fields))
        while self._service._learner.work(0):
            pass

    def invalidate(self, **fields):
        self._service.Invalidate(_CALL, pb.InvalidateRequest(**fields))

    def get_stats(self, **fields):
        return self._service.GetStats(_CALL, pb.GetStatsRequest(**fields))


@contextmanager
def cache_in_process(questions, mind):
    vectors = Vectors().of([each.text for each in questions])

    def ask(_, prompt, fresh, cached):
        return (
            Reply(mind(topic_of(fresh) == topic_of(cached)))
            if mind
            else Reply(None, "did not answer in time")
        )

    settings = Settings(
        service="cache", store="memory://", judge_url="http://127.0.0.1/unused", judge_model="m"
    )
    with (
        patch.object(Embedder, "embed", lambda _, prompt, digest: vectors.get(prompt)),
        patch.object(Learner, "start", lambda _: None),
        patch.multiple(Judge, ask=ask, wait_for_turn=lambda _: None),
        closing(CacheService(settings)) as service,
    ):
        yield _Client(service)
