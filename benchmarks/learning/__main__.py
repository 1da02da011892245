"""The figures in docs/learning.md: `python -m benchmarks.learning FILE [SCENARIO ...]`.

FILE is unquoted TSV with the columns text and intent, such as Banking77's questions. Each run starts a cache
service with the default embedder and a judge that knows the labels, and takes a few minutes.
"""

import argparse
import json
import statistics
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.learning import traffic
from benchmarks.learning.cost import time_hits
from benchmarks.learning.in_process import cache_in_process
from benchmarks.learning.replay import Arm, learned, within
from tests.support.judges import JudgeEndpoint, agreeing, flipping, honest
from tests.support.redis_servers import RedisServer
from tests.support.servers import Server
from turnkeep.v1 import cache_pb2 as pb


class Scenario(NamedTuple):
    order: Callable = traffic.shuffled
    budget: float = 0.02
    mind: Callable | None = lambda seed: honest  # None: the judge hangs.


SCENARIOS = {
    "plain": Scenario(),
    "flip-2": Scenario(budget=0.05, mind=lambda seed: flipping(0.02, seed)),
    "flip-10": Scenario(budget=0.05, mind=lambda seed: flipping(0.1, seed)),
    "waves": Scenario(traffic.in_waves),
    "look-alikes": Scenario(traffic.with_look_alikes),
    "agreeable": Scenario(mind=lambda seed: agreeing(0.95, seed)),
    "random": Scenario(mind=lambda seed: agreeing(0.5, seed)),
    "hanging": Scenario(mind=None),
    "no-repeats": Scenario(traffic.never_repeating),
    "ttl": Scenario(),
    "cost": Scenario(budget=0.1),
}
SHARES = ("hits", "last quarter", "wrong", "learned hits", "learned wrong")


def arms_of(name, seed):
    budget = learned(SCENARIOS[name].budget)
    if name == "ttl":
        return [Arm(f"learned, {life}", budget, life) for life in (300, 1000, 3000)]
    fixed = [
        Arm("strict", {"guard": pb.GUARD_MODE_STRICT}),
        *(Arm(f"distance {d}", within(d)) for d in (0.05, 0.1)),
    ]
    return [Arm("learned", budget), *(fixed if (name, seed) == ("plain", 0) else [])]


@contextmanager
def real_cache(mind, options):
    with ExitStack() as running:
        judge = running.enter_context(JudgeEndpoint(mind or honest))
        if not mind:
            judge.awake.clear()
        store = running.enter_context(RedisServer()).url if options.redis else "memory://"
        flags = judge.flags() | dict(each.split("=", 1) for each in options.flag)
        yield running.enter_context(Server("cache", store=store, **flags)).cache(timeout=60)


def run(name, seed, questions, options):
    scenario, arms = SCENARIOS[name], arms_of(name, seed)
    questions = scenario.order(questions, seed)
    asked = questions[: options.requests or (len(questions) // 2 if name == "cost" else None)]
    mind = scenario.mind and scenario.mind(seed)
    with cache_in_process(asked, mind) if options.in_process else real_cache(mind, options) as cache:
        for question in asked:
            for arm in arms:
                arm.ask(cache, question)
        for arm in arms:
            figures = arm.figures(cache, wait_for_judge=bool(scenario.mind))
            if name == "cost":
                figures["hits and ms"] = time_hits(cache, arm, asked, questions[len(asked) :])
            yield {"scenario": name, "seed": seed, **figures}


def print_medians(results):
    print("\n| Scenario | Arm | Seeds |", " | ".join(SHARES), "| judge calls |")
    print("|---" * (len(SHARES) + 4) + "|")
    for (name, arm), runs in results.items():
        *shares, calls = (statistics.median(each[f] for each in runs) for f in (*SHARES, "judge calls"))
        print(
            f"| {name} | {arm} | {len(runs)} |",
            " | ".join(f"{each:.1%}" for each in shares),
            f"| {calls:.2f} |",
        )


def plot(results, file):
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 3.4), layout="constrained")
    for (name, arm), runs in results.items():
        if name == "plain":
            curve = [100 * statistics.median(each) for each in zip(*(r["curve"] for r in runs), strict=True)]
            requests = [(place + 0.5) * runs[0]["requests"] / len(curve) for place in range(len(curve))]
            wrong = statistics.median(each["wrong"] for each in runs)
            axes.plot(requests, curve, label=f"{arm}: {wrong:.1%} of hits wrong")
    axes.set(xlabel="Requests so far", ylabel="Hits among the latest requests (%)", xlim=0, ylim=0)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside upper center", ncols=2, fontsize="small")
    figure.savefig(file, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"Of: {', '.join(SCENARIOS)}.")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--requests", type=int, help="Stop after this many.")
    parser.add_argument("--in-process", action="store_true", help="No sockets, and vectors made only once.")
    parser.add_argument("--redis", action="store_true", help="Use Redis, in place of SQLite in memory.")
    parser.add_argument(
        "--flag", action="append", default=[], help="A server's NAME=VALUE, as judge_url=URL."
    )
    parser.add_argument("--keep", type=Path, help="A file of results, to which only missing runs are added.")
    parser.add_argument("--plot", type=Path, help="Where to draw the plain scenario.")
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"there is no scenario {unknown.pop()}")
    questions = traffic.read_questions(options.file)
    lines = options.keep.read_text().splitlines() if options.keep and options.keep.exists() else []
    done = {(each["scenario"], each["seed"]) for each in map(json.loads, lines)}
    for name in options.scenarios or SCENARIOS:
        for seed in (each for each in options.seeds if (name, each) not in done):
            for figures in run(name, seed, questions, options):
                lines.append(json.dumps(figures))
                print(lines[-1], flush=True)
            if options.keep:
                options.keep.write_text("".join(f"{line}\n" for line in lines))
    results = defaultdict(list)
    for figures in map(json.loads, lines):
        results[figures["scenario"], figures["arm"]].append(figures)
    print_medians(results)
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
