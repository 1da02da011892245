"""Findings as Markdown."""

from collections.abc import Mapping, Sequence

from benchmarks.findings import Findings, Target

_VERDICTS = {True: "met", False: "**missed**", None: "not measured"}


def facts(heading: str, entries: Mapping[str, str]) -> str:
    return f"{heading}\n\n" + "".join(f"- {name}: {value}\n" for name, value in entries.items())


def section(found: Findings) -> str:
    timings = [
        (row, _amount(each.p50_ms), _amount(each.p99_ms), f"{each.counted:,} of {each.attempted:,}")
        for row, each in found.timings.items()
    ]
    figures = [(name, _amount(each.value, each.unit)) for name, each in found.figures.items()]
    blocks = (
        f"## {found.title}",
        found.method,
        _table(("Work", "p50, ms", "p99, ms", "Calls counted"), timings),
        _table(("Figure", "Measured"), figures),
        _table(("Target", "Limit", "Measured", "Verdict"), list(map(_target, found.targets))),
        "\n".join(f"- A peer wins. {win}." for win in found.peer_wins),
    )
    return "\n\n".join(filter(None, blocks)) + "\n"


def _target(target: Target) -> tuple[str, ...]:
    limit = f"{target.relation} {_with_unit(f'{target.limit:g}', target.unit)}"
    measured = "" if target.value is None else _amount(target.value, target.unit)
    return target.name, limit, measured, _VERDICTS[target.met]


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines) if rows else ""


def _amount(value: float, unit: str = "") -> str:
    decimals = 0 if isinstance(value, int) or value >= 100 else 2
    return _with_unit(f"{value:,.{decimals}f}", unit)


def _with_unit(number: str, unit: str) -> str:
    return number + unit if unit in ("", "×", "%") else f"{number} {unit}"
