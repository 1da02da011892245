"""One caller's time through each proxy, by turns with the provider alone."""

import asyncio
import json
import random
import statistics
import time
from collections.abc import Mapping

import aiohttp

from benchmarks.proxy.processes import KEY, MODEL
from benchmarks.proxy.upstream import ANSWER

_WARM_UP = 20
_A_ROUND = 10
# LiteLLM logs a call after answering it, and that work must not fall on the next contender.
_SETTLE_SECONDS = 0.05


def _body(contender: str, length: int, hit: bool) -> bytes:
    messages = [
        {"role": "assistant", "content": ANSWER}
        if number % 2
        else {"role": "user", "content": f"How do I reset the password of account {number}?"}
        for number in range(length)
    ]
    skip = {"cache": {"no-cache": True, "no-store": True}} if contender == "LiteLLM" and not hit else {}
    return json.dumps({"model": MODEL, "messages": messages} | skip).encode()


async def _time_calls(
    http: aiohttp.ClientSession, url: str, body: bytes, hit: bool, count: int
) -> list[float]:
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json", "Turnkeep-User": "robin"}
    headers |= {} if hit else {"Cache-Control": "no-store"}
    samples = []
    for _ in range(count):
        started = time.perf_counter()
        async with http.post(f"{url}/chat/completions", data=body, headers=headers) as response:
            answer = await response.text()
        samples.append((time.perf_counter() - started) * 1000)
        if ANSWER not in answer:
            raise RuntimeError(f"{url} answered: {answer}")
    await asyncio.sleep(_SETTLE_SECONDS)
    return samples


async def median_times(urls: Mapping[str, str], length: int, hit: bool, calls: int) -> dict[str, float]:
    """In milliseconds, by contender. The provider's count of calls shows that each was a hit, or a miss."""
    samples: dict[str, list[float]] = {name: [] for name in urls}
    bodies = {name: _body(name, length, hit) for name in urls}
    order = random.Random(0)
    async with aiohttp.ClientSession() as http:

        async def provider_calls() -> int:
            async with http.get(f"{urls['provider']}/calls") as response:
                return int(await response.text())

        for name, url in urls.items():
            await _time_calls(http, url, bodies[name], hit, _WARM_UP)
        while len(samples["provider"]) < calls:
            for name in order.sample(list(urls), len(urls)):
                before = await provider_calls()
                # The first call wakes the processes.
                samples[name] += (await _time_calls(http, urls[name], bodies[name], hit, _A_ROUND + 1))[1:]
                expected = 0 if hit and name != "provider" else _A_ROUND + 1
                if (asked := await provider_calls() - before) != expected:
                    raise RuntimeError(f"{name} asked the provider {asked} times, and not {expected}.")
    return {name: statistics.median(each) for name, each in samples.items()}
