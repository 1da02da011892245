"""`turnkeep cache`: count, delete and pre-load answers."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from turnkeep._cli.common import Connection, JsonFlag, connected, err, fail, out, print_json, progress
from turnkeep._cli.display import counted, one_line
from turnkeep._errors import InvalidInputError, ServiceError
from turnkeep._tables import read_table
from turnkeep._text_files import located, parse_json
from turnkeep._transport import build
from turnkeep.formats import openai
from turnkeep.formats._shared import dump_json
from turnkeep.v1.cache_pb2 import BypassReason, CachedResponse, CacheRequest, NotStoredReason
from turnkeep.v1.message_pb2 import Message, Part

app = typer.Typer(no_args_is_help=True, help="Count, delete and pre-load cached answers.")

CacheName = Annotated[str | None, typer.Option(help="The cache. Left out: default.")]

_COLUMNS = {"question": ["prompt", "questions"], "answer": ["response", "answers"], "scope": []}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


@app.command()
@connected
def stats(
    connection: Connection,
    cache_name: CacheName = None,
    all_caches: Annotated[bool, typer.Option("--all-caches", help="Every cache in the tenant.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Print entries, hits, misses and tokens saved."""
    with connection.cache() as cache:
        reply = cache.get_stats(cache_name=cache_name, all_caches=all_caches)
    # Not protobuf's JSON, in which a count is a string.
    values = {field.name: getattr(reply, field.name) for field in reply.DESCRIPTOR.fields[:9]}
    figures = {name: dict(each) if isinstance(each, Mapping) else each for name, each in values.items()}
    if as_json:
        print_json(figures)
        return
    for name, figure in figures.items():
        reasons = figure if isinstance(figure, dict) else {}
        total = sum(figure.values()) if isinstance(figure, dict) else figure
        out.print(f"{name.replace('_', ' ').capitalize():<22}{total:>12,}")
        for reason in sorted(reasons):
            out.print(f"  {_in_words(reason):<20}{reasons[reason]:>12,}")
    hits = reply.exact_hits + reply.semantic_hits
    if lookups := hits + reply.misses:
        out.print(f"{'Hit rate':<22}{hits / lookups:>12.1%}")


def _in_words(reason: str) -> str:
    return one_line(reason.rpartition("_REASON_")[2].replace("_", " ").lower())


@app.command()
@connected
def invalidate(
    connection: Connection,
    entry: Annotated[list[str] | None, typer.Option(help="One entry, by its id.")] = None,
    scope: Annotated[list[str] | None, typer.Option(help="Every entry of this scope.")] = None,
    shared_scope: Annotated[bool, typer.Option("--shared-scope", help="Every shared entry.")] = False,
    tag: Annotated[list[str] | None, typer.Option(help="Every entry with this tag.")] = None,
    user: Annotated[list[str] | None, typer.Option(help="Every entry made from this user's prompts.")] = None,
    whole_cache: Annotated[bool, typer.Option("--whole-cache", help="Every entry of the cache.")] = False,
    cache_name: CacheName = None,
    as_json: JsonFlag = False,
) -> None:
    """Delete cached answers. Give exactly one target."""
    # Lists, so that a repeated option is refused instead of quietly replacing the first.
    texts = {"entry_id": entry, "scope": scope, "tag": tag, "user_id": user}
    flags = {"shared_scope": shared_scope, "whole_cache": whole_cache}
    targets: list[dict[str, Any]] = [{name: text} for name, given in texts.items() for text in given or ()]
    targets += [{name: True} for name, given in flags.items() if given]
    if len(targets) != 1:
        fail("Give one of --entry, --scope, --shared-scope, --tag, --user and --whole-cache.")
    if cache_name == "":
        fail("--cache-name is empty. Nothing was deleted.")
    with connection.cache() as cache:
        deleted = cache.invalidate(cache_name=cache_name, **targets[0]).deleted_count
    if as_json:
        print_json({"deleted": deleted})
    else:
        out.print(f"Deleted {counted(deleted, 'entry', 'entries')}.")


class _Pair(NamedTuple):
    line: int
    scope: str
    question: Message
    answer: Message


@app.command()
@connected
def load(
    connection: Connection,
    file: Annotated[Path, typer.Argument(help="CSV, TSV or JSON Lines.", exists=True, dir_okay=False)],
    provider: Annotated[str, typer.Option(help="The base URL of the gateway's client.")],
    model: Annotated[str, typer.Option(help="The model that calls will name.")],
    options: Annotated[str, typer.Option(help="The calls' other arguments, as a JSON object.")] = "{}",
    system: Annotated[str | None, typer.Option(help="The calls' system prompt.")] = None,
    query: Annotated[
        list[str] | None, typer.Option(help="NAME=VALUE in the client's query. Repeatable.")
    ] = None,
    header: Annotated[
        list[str] | None, typer.Option(help="NAME=VALUE in its own headers. Repeatable.")
    ] = None,
    scope: Annotated[str, typer.Option(help="Who gets the answers.", show_default=False)] = "",
    shared_scope: Annotated[bool, typer.Option("--shared-scope", help="Use the shared scope.")] = False,
    ttl: Annotated[str, typer.Option(help="How long they last: 90s, 30m, 12h, 7d.")] = "1h",
    tag: Annotated[list[str] | None, typer.Option(help="A tag to invalidate them by. Repeatable.")] = None,
    cache_name: CacheName = None,
    as_json: JsonFlag = False,
) -> None:
    """Pre-load the pairs in a table's `question` and `answer` columns."""
    if scope and shared_scope:
        fail("Give --scope or --shared-scope, not both.")
    with located("--options"):
        if not isinstance(parse_json(options), dict):
            raise InvalidInputError('Give a JSON object, such as {"temperature": 0}.')
    if query or header:
        options = dump_json(parse_json(options) | _routing(query or [], header or []))
    life = _duration(ttl)
    instructions = [] if system is None else openai.to_turnkeep([{"role": "system", "content": system}])
    pairs = _read_pairs(file, scope, shared_scope)

    stored, not_stored = 0, []
    with connection.cache() as cache, progress() as bar:
        for pair in bar.track(pairs, description="Loading"):
            audience: dict[str, Any] = {"scope": pair.scope, "user_id": pair.scope} if pair.scope else {}
            request = build(
                CacheRequest,
                cache_name=cache_name,
                provider=provider.rstrip("/"),
                model=model,
                options_json=options,
                messages=[*instructions, pair.question],
                **audience or {"shared_scope": True},
            )
            response = CachedResponse(messages=[pair.answer], model=model, finish_reason="stop")
            response.create_time.FromDatetime(datetime.now(UTC))
            try:
                reply = cache.store(request=request, response=response, ttl=life, tags=tag)
            except ServiceError as error:
                fail(
                    f"{file}: line {pair.line}: {error} Stored before it: {stored:,}. Loading again is safe."
                )
            if reply.bypass_reason:
                reason = _in_words(BypassReason.Name(reply.bypass_reason))
                fail(f"Calls with these options bypass the cache ({reason}), so nothing was stored.")
            stored += reply.stored
            if not reply.stored:
                not_stored.append(
                    {"line": pair.line, "reason": NotStoredReason.Name(reply.not_stored_reason)}
                )
    for each in not_stored:
        err.print(
            one_line(f"turnkeep: {file}: line {each['line']}: Not stored: {_in_words(str(each['reason']))}.")
        )
    if as_json:
        print_json({"stored": stored, "not_stored": not_stored})
    else:
        out.print(f"Stored {counted(stored, 'answer')}, for {ttl}.")
    raise typer.Exit(1 if not_stored else 0)


def _routing(query: list[str], headers: list[str]) -> dict[str, str]:
    """The options under which the gateway counts what a request has outside its body."""
    from turnkeep._gateway.keys import _digest  # Loads `openai`, which is slow.

    if not all("=" in each for each in (*query, *headers)):
        fail("--query and --header take NAME=VALUE.")
    found = {
        "turnkeep.query": dict(each.split("=", 1) for each in query),
        "turnkeep.headers": {name.lower(): value for name, value in (each.split("=", 1) for each in headers)},
    }
    return {name: _digest(values) for name, values in found.items() if values}


def _duration(text: str) -> timedelta:
    match = re.fullmatch(r"([0-9]{1,8}(?:\.[0-9]{1,3})?)([smhd])", text)
    if not match or not float(match[1]):
        fail("--ttl is a number above zero and a unit: 90s, 30m, 12h or 7d.")
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])


def _read_pairs(file: Path, default_scope: str, shared_scope: bool) -> list[_Pair]:
    """Checks the whole table, so that a fault in it stores nothing."""
    pairs: dict[tuple[str, str], _Pair] = {}
    for line, cells in read_table(file, _COLUMNS, optional=["scope"]):
        with located(f"{file}: line {line}"):
            question, answer = cells["question"].strip(), cells["answer"].strip()
            if not (question and answer):
                raise InvalidInputError(f"The {'answer' if question else 'question'} is empty.")
            scope = cells["scope"].strip() or default_scope
            if not (scope or shared_scope):
                raise InvalidInputError("Say who gets it: --scope, --shared-scope or a `scope` column.")
            pair = _Pair(line, scope, _said("user", question), _said("assistant", answer))
            if (earlier := pairs.setdefault((scope, question), pair)).answer != pair.answer:
                raise InvalidInputError(f"Line {earlier.line} has the same question with another answer.")
    if not pairs:
        fail(f"{file}: The table has no rows.")
    return list(pairs.values())


def _said(role: str, text: str) -> Message:
    return Message(role=role, parts=[build(Part, text=text)])
