"""Draws a calibration. Importing this needs the extra `plot`."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from turnkeep._calibration.scoring import MODES, Calibration

_STYLES = {"strict": ("#0072b2", "-"), "lenient": ("#e69f00", "--"), "off": ("#777777", ":")}


def save_plot(calibration: Calibration, path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    reuse, wrong = figure.subplots(1, 2)
    reuse.set_title(f"Reused, of {calibration.same_pairs:,} same pairs")
    wrong.set_title(f"Wrongly answered, of {calibration.different_pairs:,} different pairs")
    for guard in MODES:
        settings = [setting for setting in calibration.settings if setting.guard == guard]
        distances = [setting.max_distance for setting in settings]
        color, line = _STYLES[guard]
        rates = [setting.wrong_rate or 0 for setting in settings]
        bounds = [setting.wrong_rate_bound for setting in settings]
        reuse.plot(
            distances, [setting.reuse_rate or 0 for setting in settings], line, color=color, label=guard
        )
        wrong.plot(distances, rates, line, color=color)
        wrong.fill_between(distances, rates, bounds, color=color, alpha=0.15, linewidth=0)
    wrong.axhline(calibration.max_wrong_rate, color="#d55e00", linewidth=1, label="your limit")
    if best := calibration.recommended:
        reuse.plot(best.max_distance, best.reuse_rate or 0, "ko", label="recommended")
        wrong.plot(best.max_distance, best.wrong_rate or 0, "ko")
    for axes in (reuse, wrong):
        axes.set_xlabel("max_distance")
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path)
