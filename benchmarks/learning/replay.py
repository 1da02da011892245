"""Sends questions through a real cache service, as a gateway would, and scores each hit by its label."""

from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np

from tests.support.judges import topic_of, worded
from tests.support.messages import answer, asking
from tests.support.servers import wait_until
from turnkeep.v1 import cache_pb2 as pb

_STEPS_A_TTL = 10


def learned(budget):
    return {"guard": pb.GUARD_MODE_LEARNED, "max_wrong_rate": budget}


def within(distance):
    return {"guard": pb.GUARD_MODE_OFF, "max_distance": distance}


def store_answer(cache, request, ticket, question, **fields):
    response = answer(worded(question.topic))
    cache.store(request=request, response=response, ticket=ticket, ttl=timedelta(days=1), **fields)


@dataclass
class Arm:
    """One way to use the cache. Each has a cache name of its own, and so starts cold."""

    name: str
    lookup: dict
    # How many requests an entry lasts. It is invalidated by a tag, so that the machine's speed has no part.
    life: int = 0
    outcomes: list = field(default_factory=list)

    def ask(self, cache, question):
        request = asking(question.text, shared_scope=True, cache_name=self.name)
        step, rest = divmod(len(self.outcomes) * _STEPS_A_TTL, self.life) if self.life else (0, 1)
        if not rest:
            cache.invalidate(cache_name=self.name, tag=str(step - _STEPS_A_TTL))
        found = cache.lookup(request=request, **self.lookup)
        hit = found.HasField("hit")
        if not hit:
            store_answer(cache, request, found.miss.ticket, question, tags=[str(step)])
        wrong = hit and topic_of(found.hit.response.messages[0].parts[0].text) != question.topic
        self.outcomes.append((hit, found.hit.learned, wrong, question.look_alike))

    def figures(self, cache, *, wait_for_judge):
        def stats():
            found = cache.get_stats(cache_name=self.name)
            return not (wait_for_judge and any(each.queued for each in found.learning)) and found

        counts = wait_until(stats, timeout=600, pause=0.5)
        hit, was_learned, wrong, alike = np.array(self.outcomes).T
        return {
            "arm": self.name,
            "requests": len(hit),
            "hits": hit.mean(),
            "last quarter": hit[-len(hit) // 4 :].mean(),
            "wrong": _share(wrong, hit),
            "learned hits": was_learned.mean(),
            "learned wrong": _share(wrong, was_learned),
            "wrong learned hits": int((wrong & was_learned).sum()),
            "interval": [counts.audits.low, counts.audits.high],
            "look-alike hits": int((hit & alike).sum()),
            "look-alike wrong": int((wrong & alike).sum()),
            "judge calls": counts.judge.calls / len(hit),
            "dropped": counts.judge.dropped,
            "state": [f"{pb.LearningState.Name(each.state)}: {each.detail}" for each in counts.learning],
            "curve": [each.mean() for each in np.array_split(hit, 20)],
        }


def _share(wrong, among):
    return (wrong & among).sum() / max(among.sum(), 1)
