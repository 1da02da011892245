"""`turnkeep calibrate`: choose a distance and a guard mode from labelled pairs."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.table import Table

from turnkeep._calibration.pairs import read_pairs
from turnkeep._calibration.scoring import CONFIDENCE, MODES, Calibration, Compared, compare_pairs, score
from turnkeep._cli.common import (
    Connection,
    EncodingOption,
    JsonFlag,
    connected,
    fail,
    inert,
    out,
    print_json,
    progress,
)
from turnkeep._cli.compare import describe, reason_name
from turnkeep._text_files import DEFAULT_ENCODING

_SHOWN_DISTANCES = {0.02, 0.05, 0.1, 0.15, 0.2, 0.3}
_SHOWN_MISTAKES = 5
_SHOWN_CHARACTERS = 200
_PLOT_FORMATS = (".png", ".svg", ".pdf")


@connected
def calibrate(
    connection: Connection,
    pairs: Annotated[
        Path,
        typer.Argument(
            metavar="PAIRS",
            dir_okay=False,
            help="CSV, TSV or JSON Lines with a, b and label: 1 if one answer serves both prompts, else 0.",
        ),
    ],
    max_wrong_rate: Annotated[
        float, typer.Option(help="The share of different pairs that may be wrongly answered: 0.02 is 2%.")
    ] = 0.02,
    plot: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also draw the curves, to a .png, .svg or .pdf file.")
    ] = None,
    encoding: EncodingOption = DEFAULT_ENCODING,
    as_json: JsonFlag = False,
) -> None:
    """Find the cache setting with the most reuse under an error rate, from your own pairs. Stores nothing."""
    if not 1e-9 <= max_wrong_rate < 1:
        fail("--max-wrong-rate is a share above 0 and below 1. For 2%, write 0.02.")
    draw = _plotter(plot) if plot else None
    labelled = read_pairs(pairs, encoding)
    with connection.cache() as cache, progress() as bar:
        compared = list(bar.track(compare_pairs(cache, labelled), len(labelled), description="Comparing"))
    calibration = score(compared, max_wrong_rate)
    if as_json:
        print_json(_as_json(calibration))
    else:
        _print_rates(calibration)
        _print_mistakes(calibration)
        out.print(_advice(calibration), style="bold")
    if plot and draw:
        draw(calibration, plot)


def _plotter(path: Path) -> Callable[[Calibration, Path], None]:
    """Fails before the slow part if the plot could not be saved."""
    if path.suffix.lower() not in _PLOT_FORMATS:
        fail("--plot must name a .png, .svg or .pdf file.")
    if not path.parent.is_dir():
        fail(f"--plot names a file in {path.parent}, which is not a folder.")
    try:
        from turnkeep._calibration.plot import save_plot
    except ImportError:
        fail("--plot needs matplotlib. Install Turnkeep with the extra `plot`: pip install '.[plot]'")
    return save_plot


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.1%}"


def _print_rates(calibration: Calibration) -> None:
    out.print(f"Pairs: {calibration.same_pairs:,} same, {calibration.different_pairs:,} different.")
    if unseen := sum(each.distance is None for each in calibration.compared):
        out.print(f"The embedder cannot see {unseen:,} of them whole. Those never match by meaning.")
    table = Table(box=box.SIMPLE_HEAD)
    table.add_column("max\ndistance", justify="right")
    for guard in MODES:
        table.add_column(f"{guard}\nreused", justify="right")
        table.add_column("\nwrong", justify="right")
    for distance in sorted(_SHOWN_DISTANCES | {calibration.examined.max_distance}):
        settings = [calibration.setting(guard, distance) for guard in MODES]
        rates = (rate for setting in settings for rate in (setting.reuse_rate, setting.wrong_rate))
        table.add_row(f"{distance:g}", *map(_percent, rates))
    out.print(table)


def _print_mistakes(calibration: Calibration) -> None:
    setting = calibration.examined
    for same, title in ((False, "Wrongly answered"), (True, "Not reused")):
        mistakes = calibration.mistakes(same=same)
        closest = f", of which the closest {_SHOWN_MISTAKES}" if len(mistakes) > _SHOWN_MISTAKES else ""
        out.print(f"{title} by {setting.guard} at {setting.max_distance:g}: {len(mistakes):,}{closest}")
        for each in mistakes[:_SHOWN_MISTAKES]:
            distance = "no distance" if each.distance is None else f"distance {each.distance:.3f}"
            verdict = each.verdict(setting.guard)
            why = "" if verdict.accepted else f", {setting.guard} {describe(verdict)}"
            out.print(f"  line {each.pair.line}, {distance}{why}", soft_wrap=True)
            for prompt in (each.pair.a, each.pair.b):
                out.print(f"    {_shortened(prompt)}", soft_wrap=True)
        out.print()


def _shortened(prompt: str) -> str:
    text = " ".join(prompt.split())
    return inert(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "...")


def _advice(calibration: Calibration) -> str:
    limit = f"{100 * calibration.max_wrong_rate:g}%"
    if best := calibration.recommended:
        return (
            f"Most reuse within {limit} wrong: guard {best.guard}, max_distance {best.max_distance:g}.\n"
            f"It reuses {_percent(best.reuse_rate)} and wrongly answers {_percent(best.wrong_rate)} "
            f"(at most {_percent(best.wrong_rate_bound)}, with {CONFIDENCE:.0%} confidence)."
        )
    if calibration.outcome == "no_safe_setting":
        return f"No setting reuses a reworded prompt while wrongly answering at most {limit}."
    if not calibration.same_pairs:
        return "Too few pairs: none is labelled same, so reuse cannot be measured."
    if all(each.is_repeat for each in calibration.compared if each.pair.same):
        return "Too few pairs: those labelled same only repeat a prompt, so reuse cannot be measured."
    return (
        f"Too few pairs to show that any setting wrongly answers at most {limit}. That takes "
        f"{calibration.different_pairs_needed:,} different pairs if none of them is answered, and more if "
        f"some are. This file has {calibration.different_pairs:,}."
    )


def _as_json(calibration: Calibration) -> dict[str, Any]:
    examined = calibration.examined

    def mistake(each: Compared) -> dict[str, Any]:
        return {"line": each.pair.line, "a": each.pair.a, "b": each.pair.b, "distance": each.distance}

    def why_missed(each: Compared) -> str:
        if each.distance is None:
            return "not_embeddable"
        too_far = each.distance > examined.max_distance
        return "distance" if too_far else reason_name(each.verdict(examined.guard).refusal_reason)

    return {
        "outcome": calibration.outcome,
        "recommended": asdict(calibration.recommended) if calibration.recommended else None,
        "max_wrong_rate": calibration.max_wrong_rate,
        "confidence": CONFIDENCE,
        "same_pairs": calibration.same_pairs,
        "different_pairs": calibration.different_pairs,
        "different_pairs_needed": calibration.different_pairs_needed,
        "settings": [asdict(setting) for setting in calibration.settings],
        "wrongly_answered": [mistake(each) for each in calibration.mistakes(same=False)],
        "not_reused": [
            mistake(each) | {"reason": why_missed(each)} for each in calibration.mistakes(same=True)
        ],
    }
