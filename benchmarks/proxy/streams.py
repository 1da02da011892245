"""Many slow streams at once, each with a user, a session and a cache lookup of its own."""

import asyncio
import json
import time
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import aiohttp
import psutil

from benchmarks.proxy.processes import KEY, MODEL
from benchmarks.proxy.upstream import ANSWER, SECONDS_BETWEEN_EVENTS


@dataclass(frozen=True)
class Crowd:
    peak_megabytes: float
    seconds_until_all_began: float
    longest_delay: float  # The most seconds by which a word came later than the provider's pace.
    seconds: float
    saved: int
    cache_statuses: Counter[str]


@dataclass(frozen=True)
class _Stream:
    word_times: list[float]
    began: float
    saved: bool
    cache_status: str


async def _read(http: aiohttp.ClientSession, url: str, number: int) -> _Stream:
    body = {"model": MODEL, "stream": True, "messages": [{"role": "user", "content": "How do I sign in?"}]}
    headers = {"Authorization": f"Bearer {KEY}", "Turnkeep-User": f"user-{number}", "Turnkeep-Session": "s"}
    text, times, saved = "", [], False
    async with http.post(f"{url}/chat/completions", json=body, headers=headers) as response:
        if not response.ok:
            raise RuntimeError(f"A stream was refused: {await response.text()}")
        began = time.perf_counter()
        async for line in response.content:
            saved |= line.startswith(b": turnkeep first-sequence=1 last-sequence=2")
            if line.startswith(b"data: {"):
                if "choices" not in (event := json.loads(line[6:])):
                    raise RuntimeError(f"A stream failed: {event}")
                if word := event["choices"][0]["delta"].get("content"):
                    text += word
                    times.append(time.perf_counter())
    if text != ANSWER:
        raise RuntimeError(f"A stream held {text!r}.")
    return _Stream(times, began, saved, response.headers.get("cache-status", ""))


async def hold_streams(url: str, pid: int, count: int) -> Crowd:
    process, peak, started = psutil.Process(pid), 0, time.perf_counter()
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        reading = asyncio.gather(*(_read(http, url, number) for number in range(count)))
        while not reading.done():
            peak = max(peak, process.memory_info().rss)
            await asyncio.wait([reading], timeout=0.05)
        streams = reading.result()
    gaps = [later - earlier for each in streams for earlier, later in pairwise(each.word_times)]
    return Crowd(
        peak_megabytes=peak / 1e6,
        seconds_until_all_began=max(each.began for each in streams) - started,
        longest_delay=max(gaps) - SECONDS_BETWEEN_EVENTS,
        seconds=time.perf_counter() - started,
        saved=sum(each.saved for each in streams),
        cache_statuses=Counter(each.cache_status for each in streams),
    )
