"""`turnkeep cache stats`: what the cache did, and what that saved."""

import re
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Annotated, Any

import typer
from google.protobuf.message import Message as Proto
from rich.table import Column, Table

from turnkeep._cli.cache_options import CacheName, in_words
from turnkeep._cli.common import Connection, JsonFlag, connected, fail, out, print_json
from turnkeep._cli.display import counted, one_line
from turnkeep.v1 import cache_pb2 as pb

_PRICE = re.compile(r"([0-9]*\.?[0-9]+)/([0-9]*\.?[0-9]+)")


class Grouping(StrEnum):
    DAY = "day"
    MODEL = "model"


@connected
def stats(
    connection: Connection,
    cache_name: CacheName = None,
    all_caches: Annotated[bool, typer.Option("--all-caches", help="Every cache in the tenant.")] = False,
    since: Annotated[str | None, typer.Option(help="Whole days in UTC, today included: 1d to 90d.")] = None,
    by: Annotated[
        list[Grouping] | None, typer.Option(help="Add a table by day or model. Repeatable.")
    ] = None,
    price: Annotated[
        list[str] | None, typer.Option(help="MODEL=INPUT/OUTPUT, for a million tokens. Repeatable.")
    ] = None,
    judge_price: Annotated[str | None, typer.Option(help="INPUT/OUTPUT, for a million tokens.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Print entries, hits, why requests missed, how learning stands, and what was saved."""
    if since is not None and not re.fullmatch("[1-9][0-9]?d", since):
        fail("--since is a number of whole days, from 1d to 90d.")
    with connection.cache() as cache:
        reply = cache.get_stats(
            cache_name=cache_name,
            all_caches=all_caches,
            days=int(since[:-1]) if since else None,
            by_day=Grouping.DAY in (by or ()),
            by_model=Grouping.MODEL in (by or ()),
            prices=dict(map(_model_price, price or ())),
            judge_price=None if judge_price is None else _price("--judge-price is INPUT/OUTPUT", judge_price),
        )
    if as_json:
        print_json(_plain(reply))
        return
    for label, figure in _figures(reply):
        out.print(f"{label:<30}{figure:>12}", soft_wrap=True)
    if since is None and (by or price or judge_price):
        out.print("With --by or a price, the figures cover only the last 90 days.", soft_wrap=True)
    for note in _notes(reply):
        out.print(one_line(note), soft_wrap=True)
    if reply.groups:
        out.print("", _table(reply, by or []))


def _model_price(text: str) -> tuple[str, pb.Price]:
    model, _, price = text.rpartition("=")
    return model, _price("--price is MODEL=INPUT/OUTPUT", price if model else "")


def _price(form: str, text: str) -> pb.Price:
    if not (match := _PRICE.fullmatch(text)):
        fail(f"{form}, with prices such as 2.5/10 for a million tokens.")
    return pb.Price(input=float(match[1]), output=float(match[2]))


def _hits(counts: pb.GetStatsResponse) -> int:
    return counts.exact_hits + counts.semantic_hits


def _lookups(counts: pb.GetStatsResponse) -> int:
    return _hits(counts) + counts.misses + sum(counts.bypasses.values())


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def _plain(message: Proto) -> dict[str, Any]:
    """Not protobuf's JSON, in which a count is a string."""
    found: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if isinstance(value, Proto):
            value = _plain(value) if message.HasField(field.name) else None
        elif isinstance(value, Mapping):
            value = dict(value)
        elif field.enum_type and value in field.enum_type.values_by_number:
            value = field.enum_type.values_by_number[value].name
        elif not isinstance(value, int | float | str):
            value = [_plain(each) if isinstance(each, Proto) else each for each in value]
        found[field.name] = value
    if isinstance(message, pb.GetStatsResponse):
        lookups = _lookups(message)
        found |= {"lookups": lookups, "hit_rate": _hits(message) / lookups if lookups else None}
    return found


def _figures(reply: pb.GetStatsResponse) -> Iterator[tuple[str, str]]:
    def rows(counts: Mapping[str, int], *, always: bool = True) -> Iterator[tuple[str, str]]:
        return ((label, f"{count:,}") for label, count in counts.items() if count or always)

    def reasons(counts: Mapping[str, int]) -> Iterator[tuple[str, str]]:
        return rows({f"  {in_words(name)}": counts[name] for name in sorted(counts)})

    yield from rows({"Entries": reply.entries, "Lookups": _lookups(reply)})
    yield from rows({"Exact hits": reply.exact_hits, "Semantic hits": reply.semantic_hits})
    yield from rows({"  learned": reply.learned_hits}, always=False)
    yield from rows({"Misses": reply.misses})
    yield from reasons(reply.other_misses)
    yield from rows({"Refusals": sum(reply.refusals.values())})
    yield from reasons(reply.refusals)
    yield from rows({"Bypasses": sum(reply.bypasses.values())})
    yield from reasons(reply.bypasses)
    yield "Hit rate", _share(_hits(reply), _lookups(reply))
    yield from rows({"Input tokens saved": reply.input_tokens_saved})
    yield from rows({"  and an estimated": reply.estimated_input_tokens_saved}, always=False)
    yield from rows({"Output tokens saved": reply.output_tokens_saved})
    yield from rows({"  and an estimated": reply.estimated_output_tokens_saved}, always=False)
    yield from rows({"Wrong hits": reply.wrong_hits})
    if reply.HasField("judge"):
        judge = reply.judge
        yield from rows({"Judge calls": judge.calls, "  failed": judge.failures})
        yield from rows({"  input tokens": judge.input_tokens, "  output tokens": judge.output_tokens})
        yield from rows({"  comparisons dropped": judge.dropped}, always=False)
    if reply.HasField("shadow"):
        yield from rows({"Shadow lookups": reply.shadow.lookups, "  would have hit": reply.shadow.hits})
        yield "  hit rate", _share(reply.shadow.hits, reply.shadow.lookups)
    if reply.HasField("money"):
        yield "Money saved", _money(reply.money.saved)
        if reply.money.estimated:
            yield "  of which estimated", _money(reply.money.estimated)
        yield "Judge's cost", _money(reply.money.judge_cost)
        yield "Net saving", _money(reply.money.net)


def _money(amount: float) -> str:
    return f"{amount:,.2f}" if abs(amount) >= 1 or not amount else f"{amount:.4f}"


def _notes(reply: pb.GetStatsResponse) -> Iterator[str]:
    if reply.changed_parts:
        parts = sorted(reply.changed_parts.items(), key=lambda part: (-part[1], part[0]))
        named = ", ".join(f"{name} ({count:,})" for name, count in parts)
        yield f"Requests that found no entries differed from recent ones in: {named}."
    for what, rate in (("Learned hits", reply.audits), ("Shadow hits", reply.shadow.wrong)):
        if rate.judged:
            interval = f"95% interval {rate.low:.1%} to {rate.high:.1%}"
            yield f"{what} that are wrong: {rate.rate:.1%} ({interval}), of {rate.judged:,} judged."
    for status in reply.learning:
        known = status.state in pb.LearningState.values()
        state = pb.LearningState.Name(status.state).rpartition("_")[2].lower() if known else "unknown"
        basis = f"{counted(status.verdicts, 'verdict')}, budget {status.max_wrong_rate:g}"
        yield f"Cache {status.cache_name}, model {status.model}: {state} ({basis}): {status.detail}."
    if reply.money.unpriced_models:
        yield f"The saving leaves out models with no --price: {', '.join(reply.money.unpriced_models)}."
    if reply.money.judge_unpriced:
        yield "The judge's cost is left out: give --judge-price."


def _table(reply: pb.GetStatsResponse, by: list[Grouping]) -> Table:
    names = [each.value for each in Grouping if each in by]
    priced = reply.HasField("money")
    figures = ["Lookups", "Hits", "Hit rate", "Tokens saved", *(["Net saving"] if priced else [])]
    table = Table(
        *(Column(name.capitalize(), overflow="fold") for name in names),
        *(Column(name, justify="right", no_wrap=True) for name in figures),
        box=None,
        pad_edge=False,
    )
    for group in reply.groups:
        counts = group.stats
        estimated = counts.estimated_input_tokens_saved + counts.estimated_output_tokens_saved
        tokens = counts.input_tokens_saved + counts.output_tokens_saved + estimated
        cells = [one_line(getattr(group, name)) for name in names]
        cells += [f"{_lookups(counts):,}", f"{_hits(counts):,}", _share(_hits(counts), _lookups(counts))]
        cells.append(f"about {tokens:,}" if estimated else f"{tokens:,}")
        if priced:
            cells.append("no price" if counts.money.unpriced_models else _money(counts.money.net))
        table.add_row(*cells)
    return table
