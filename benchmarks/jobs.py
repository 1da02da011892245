"""Each kind of call as a job that many callers can repeat at once."""

import itertools
import uuid
from datetime import timedelta

from benchmarks import calls
from benchmarks.rig import Rig
from benchmarks.timing import Job
from benchmarks.work import WINDOW, answer_to, conversation
from turnkeep import CacheClient, HistoryClient


class CacheJobs:
    def __init__(self, rig: Rig, client: CacheClient, ttl: timedelta | None = None) -> None:
        self._rig = rig
        self._client = client
        self._ttl = ttl
        stored = rig.corpus.stored(rig.plan.small)
        self._repeats = itertools.cycle([(prompt, answer_to(prompt)) for prompt in stored])

    def exact_hit(self, _: int) -> None:
        prompt, answer = next(self._repeats)
        if calls.answer(self._client, prompt, exact=True) != answer:
            raise RuntimeError("A stored prompt was no exact hit.")

    def semantic_lookup(self, _: int) -> None:
        calls.answer(self._client, next(self._rig.rewordings), exact=False)

    def miss_and_store(self, _: int) -> None:
        calls.miss_and_store(self._client, next(self._rig.new_prompts), ttl=self._ttl)


class HistoryJobs:
    """Each caller has a session of its own, which starts with a full window."""

    def __init__(self, rig: Rig, client: HistoryClient, callers: int, ttl: timedelta | None = None) -> None:
        self._history = calls.TurnkeepHistory(client, ttl)
        self._sessions = [uuid.uuid4().hex for _ in range(callers)]
        lines = conversation(rig.corpus.unseen, 0, WINDOW + 2)
        self._turn = lines[WINDOW:]
        for session in self._sessions:
            self._history.append(session, lines[:WINDOW])

    def window(self, caller: int) -> None:
        if len(self._history.window(self._sessions[caller])) != WINDOW:
            raise RuntimeError(f"A window did not hold {WINDOW} messages.")

    def append(self, caller: int) -> None:
        self._history.append(self._sessions[caller], self._turn)


def in_turn(*jobs: Job) -> Job:
    """One job that is each of these by turns."""
    turns = itertools.cycle(jobs)
    return lambda caller: next(turns)(caller)
