"""The work that every contender does, and the check of its result.

The peers' processes import this too, so it needs only the standard library.
"""

import hashlib
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

WINDOW = 20
ANSWER_CHARACTERS = 500
ROUND_SECONDS = 0.3  # A slow contender's round ends early, so that the rounds stay close in time.

Item = TypeVar("Item")
Sample = float | None  # Seconds, or None for a lookup that did not give the right answer.
Line = tuple[str, str]  # A message's role and text.


class Probe(NamedTuple):
    prompt: str
    stored: str  # The prompt whose answer must come back.


class Contender(Protocol):
    def run(self, items: Sequence[Any], /) -> list[Sample]:
        """Times one call an item."""


def answer_to(prompt: str) -> str:
    mark = hashlib.sha256(prompt.encode()).hexdigest()[:12]
    return (mark + f" {prompt}" * (ANSWER_CHARACTERS // len(prompt) + 1))[:ANSWER_CHARACTERS]


def one_round(items: Iterable[Item], measure: Callable[[Item], Sample]) -> list[Sample]:
    stop = time.monotonic() + ROUND_SECONDS
    samples = []
    for item in items:
        samples.append(measure(item))
        if time.monotonic() > stop:
            break
    # The first call finds the processor's caches filled by the contender before.
    return samples[1:] or samples


class Calls:
    """Times a call on each item. One that returns False does not count."""

    def __init__(self, call: Callable[[Any], object]) -> None:
        self._call = call

    def run(self, items: Sequence[Any]) -> list[Sample]:
        return one_round(items, self._measure)

    def _measure(self, item: Any) -> Sample:
        started = time.perf_counter()
        outcome = self._call(item)
        seconds = time.perf_counter() - started
        return None if outcome is False else seconds


class Hits:
    """Times lookups. Only one that returns the stored prompt's own answer counts."""

    def __init__(self, look_up: Callable[[str], str | None]) -> None:
        self._look_up = look_up

    def run(self, probes: Sequence[Probe]) -> list[Sample]:
        return one_round(probes, self._measure)

    def _measure(self, probe: Probe) -> Sample:
        prompt, stored = probe
        started = time.perf_counter()
        answer = self._look_up(prompt)
        seconds = time.perf_counter() - started
        return seconds if answer == answer_to(stored) else None


class History(Protocol):
    def fill(self, session: str, lines: list[Line]) -> None: ...

    def turn(self, session: str, lines: list[Line]) -> tuple[float, list[str]]:
        """Reads the window, then appends. Returns the seconds for both, and the window's texts."""


def conversation(sentences: Sequence[str], start: int, stop: int) -> list[Line]:
    """Numbered, since Agent Framework drops a message that equals an earlier one."""
    lines = []
    for number in range(start, stop):
        prompt = f"{number // 2}. {sentences[number // 2 % len(sentences)]}"
        lines.append(("assistant", answer_to(prompt)) if number % 2 else ("user", prompt))
    return lines


class Turns:
    """Times turns. A session that has grown by a tenth gives way to a new one before the next round."""

    def __init__(self, history: History, length: int, sentences: Sequence[str]) -> None:
        self._history = history
        self._length = length
        self._sentences = sentences
        self._session = ""
        self._size = 0

    def run(self, items: Sequence[object]) -> list[Sample]:
        if not self._session or self._size > 1.1 * self._length:
            self._session, self._size = uuid.uuid4().hex, self._length
            self._history.fill(self._session, conversation(self._sentences, 0, self._size))
        return one_round(items, self._measure)

    def _measure(self, _: object) -> Sample:
        *earlier, prompt, answer = conversation(self._sentences, self._size - WINDOW, self._size + 2)
        seconds, window = self._history.turn(self._session, [prompt, answer])
        if window != [text for _, text in earlier]:
            raise RuntimeError(f"{type(self._history).__name__} did not return the last {WINDOW} messages.")
        self._size += 2
        return seconds
