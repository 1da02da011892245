"""Measures Turnkeep beside an empty RPC and its peers, and prints a report in Markdown.

What is slow to prepare is kept under .tools, so only the first run waits for it.
"""

import argparse
import json
import math
import signal
import sys
import time
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

from benchmarks import machine, report
from benchmarks.plan import TINY, Plan
from benchmarks.progress import say
from benchmarks.rig import Rig
from benchmarks.sections import SECTIONS
from turnkeep import InvalidInputError


def main() -> None:
    parser = _parser()
    arguments = parser.parse_args()
    plan = _plan(arguments)
    names = [name for name in SECTIONS if name in arguments.only and (name != "soak" or plan.soak_seconds)]
    if not names:
        parser.error("--only soak with --soak 0 leaves nothing to measure")
    if arguments.json and (arguments.json.is_dir() or not arguments.json.parent.is_dir()):
        parser.error(f"--json: {arguments.json} is not a file in a folder that exists")
    # An exit, unlike the signal's default, stops the servers.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))
    try:
        results = _run(plan, names)
    except InvalidInputError as error:
        parser.error(str(error))
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _run(plan: Plan, names: list[str]) -> dict[str, object]:
    hardware, sections = machine.describe(), {}
    with ExitStack() as running:
        say("Preparing the texts")
        rig = Rig(plan, running)
        print(report.facts("# Benchmarks", hardware), flush=True)
        for name in names:
            say(f"Measuring: {name}")
            started = time.monotonic()
            found = SECTIONS[name](rig)
            found.seconds = time.monotonic() - started
            say(f"  {name} took {found.seconds:.0f} s")
            print(report.section(found), flush=True)
            sections[name] = asdict(found)
    inputs = {f"Stored prompts from {source}": f"{count:,}" for source, count in rig.corpus.makeup().items()}
    inputs["Peers"] = ", ".join(map(" ".join, rig.peers.versions.items())) or "none ran"
    inputs |= {f"{peer} could not run": reason for peer, reason in rig.peers.absent.items()}
    print(report.facts("## Texts and peers", inputs), end="")
    return {"machine": hardware, "sections": sections, "inputs": inputs}


def _plan(arguments: argparse.Namespace) -> Plan:
    plan = TINY if arguments.tiny else Plan()
    return replace(
        plan,
        peers=plan.peers if arguments.peers is None else arguments.peers,
        soak_seconds=plan.soak_seconds if arguments.soak is None else arguments.soak,
        appendfsync=arguments.appendfsync,
        data=arguments.data,
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=SECTIONS, default=SECTIONS, metavar="SECTION", help=", ".join(SECTIONS))
    add("--peers", action=argparse.BooleanOptionalAction, help="measure the peers (default: unless --tiny)")
    add("--tiny", action="store_true", help="a short run that shows the harness works; the figures are void")
    add("--soak", type=_seconds, metavar="SECONDS", help=f"0 skips it (default: {Plan.soak_seconds})")
    add(
        "--data",
        type=Path,
        metavar="FOLDER",
        help="TSV files of prompts, with a column `a` or `text`, and for pairs `b` and `label`. They come "
        "before the default texts: WordNet's, if it is installed, and Python's docstrings",
    )
    add(
        "--appendfsync",
        choices=("always", "everysec", "no"),
        default=Plan.appendfsync,
        help="for history's Redis, which the peers share (default: %(default)s)",
    )
    add("--json", type=Path, metavar="FILE", help="also write the results there")
    return parser


def _seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be a number of seconds, 0 or more")
    return float(text)


if __name__ == "__main__":
    main()
