"""Run it with `make bench-proxy`."""

import argparse
import asyncio
import resource
from contextlib import ExitStack

from benchmarks.machine import describe
from benchmarks.proxy import processes
from benchmarks.proxy.added_time import median_times
from benchmarks.proxy.streams import hold_streams
from tests.support.redis_servers import RedisServer
from tests.support.servers import Proxy, Server


def print_added_times(urls: dict[str, str], calls: int) -> None:
    proxies = [name for name in urls if name != "provider"]
    columns = ["Request", "Messages", "Provider alone", *proxies]
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for hit in (False, True):
        for length in (1, 41):
            times = asyncio.run(median_times(urls, length, hit, calls))
            # A hit never reaches the provider, so all of its time is the proxy's.
            added = {name: times[name] - (0 if hit else times["provider"]) for name in proxies}
            cells = ["Exact hit" if hit else "Miss that skips the cache", str(length)]
            cells.append(f"{times['provider']:.1f} ms")
            for name, time in added.items():
                compared = "LiteLLM" in added and name != "LiteLLM"
                cells.append(f"{time:.1f} ms" + (f" ({time / added['LiteLLM']:.2f})" if compared else ""))
            print(f"| {' | '.join(cells)} |", flush=True)


def print_streams(proxy: Proxy, count: int) -> None:
    crowd = asyncio.run(hold_streams(proxy.base_url, proxy.process.pid, count))
    print(
        f"\n{count} streams were open at once, and {crowd.saved} turns were saved, in {crowd.seconds:.1f} s."
    )
    print(f"The proxy's resident memory peaked at {crowd.peak_megabytes:.0f} MB.")
    print(f"All had begun after {crowd.seconds_until_all_began:.1f} s.")
    print(f"The longest delay of a word was {crowd.longest_delay * 1000:.0f} ms.")
    for status, times in crowd.cache_statuses.most_common():
        print(f"{times} had Cache-Status: {status}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.proxy")
    parser.add_argument("--calls", type=int, default=300, help="timed calls for each figure")
    parser.add_argument("--streams", type=int, default=500)
    parser.add_argument("--no-peers", action="store_true", help="leave LiteLLM out")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    for name, value in describe().items():
        print(f"{name}: {value}")
    with ExitStack() as stack:
        start = stack.enter_context
        provider = start(processes.upstream(options.streams))
        server = start(Server("all", cache_store=start(RedisServer()).url))
        proxy = start(Proxy(upstream=provider, cache_timeout=1, **server.addresses))
        urls = {"provider": provider, "Turnkeep on Redis": proxy.base_url}
        with ExitStack() as others:
            start = others.enter_context
            second = start(Proxy(upstream=provider, history="off", **start(Server("cache")).addresses))
            urls["Turnkeep on SQLite"] = second.base_url
            if not options.no_peers:
                urls["LiteLLM"] = start(processes.litellm(provider))
            print_added_times(urls, options.calls)
        print_streams(proxy, options.streams)


if __name__ == "__main__":
    main()
