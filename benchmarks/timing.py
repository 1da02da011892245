"""Runs contenders by turns, so that whatever else the machine does falls on all alike."""

import random
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.work import Contender, Sample
from turnkeep import ServiceError

Job = Callable[[int], object]  # Takes its caller's number.


@dataclass(frozen=True)
class Timing:
    p50_ms: float
    p99_ms: float
    counted: int
    attempted: int


def summarize(name: str, samples: Sequence[Sample]) -> Timing:
    counted = [sample for sample in samples if sample is not None]
    if not counted:
        raise RuntimeError(f"{name}: none of {len(samples)} calls gave the expected result.")
    p50, p99 = np.percentile(counted, (50, 99)) * 1000
    return Timing(float(p50), float(p99), len(counted), len(samples))


def interleave(contenders: Mapping[str, Contender], items: Sequence[Any], a_round: int) -> dict[str, Timing]:
    """Gives each the same items, `a_round` at a time and one more to warm up, in a new order each round."""
    samples: dict[str, list[Sample]] = {name: [] for name in contenders}
    order = random.Random(0)
    for start in range(0, len(items), a_round + 1):
        for name in order.sample(list(contenders), len(contenders)):
            samples[name] += contenders[name].run(items[start : start + a_round + 1])
    return {name: summarize(name, each) for name, each in samples.items()}


@dataclass
class Load:
    """What callers got done, over one or more spells."""

    samples: list[Sample] = field(default_factory=list)  # None for a call that the service refused.
    seconds: float = 0

    @property
    def failures(self) -> int:
        return self.samples.count(None)

    @property
    def done(self) -> int:
        return len(self.samples) - self.failures

    @property
    def rate(self) -> float:
        return self.done / self.seconds


def apply_load(seconds: float, *groups: tuple[Load, Job, int]) -> None:
    """Runs each group's job back to back on that many threads, all at once, and adds to the group's load."""
    callers = [(load, job, number) for load, job, count in groups for number in range(count)]
    began: list[float] = []
    ready = threading.Barrier(len(callers), lambda: began.append(time.perf_counter()))
    abandoned = threading.Event()

    def call_repeatedly(load: Load, job: Job, number: int) -> None:
        ready.wait()
        while not abandoned.is_set():
            started = time.perf_counter()
            try:
                job(number)
                load.samples.append(time.perf_counter() - started)
            except ServiceError:
                load.samples.append(None)
            if time.perf_counter() > began[0] + seconds:
                return

    with ThreadPoolExecutor(len(callers)) as threads:
        try:
            for running in [threads.submit(call_repeatedly, *caller) for caller in callers]:
                running.result()
        finally:
            abandoned.set()
            ready.abort()
    elapsed = time.perf_counter() - began[0]
    for load, _, _ in groups:
        load.seconds += elapsed
