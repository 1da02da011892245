"""`turnkeep compare`: would one prompt's answer be reused for another, and why."""

from enum import StrEnum
from typing import Annotated

import typer

from turnkeep._cli.common import Connection, JsonFlag, connected, fail, inert, out, print_json, to_json
from turnkeep.v1 import cache_pb2

_EXPLANATIONS = {
    cache_pb2.REFUSAL_REASON_DISTANCE: "they are too far apart",
    cache_pb2.REFUSAL_REASON_NOT_EMBEDDABLE: "the embedder cannot see a prompt whole",
    cache_pb2.REFUSAL_REASON_NEGATION: "they differ in a negation",
    cache_pb2.REFUSAL_REASON_NUMBER: "their numbers differ",
    cache_pb2.REFUSAL_REASON_SYMBOL: "their operators or symbols differ",
    cache_pb2.REFUSAL_REASON_IDENTIFIER: "their identifiers differ",
    cache_pb2.REFUSAL_REASON_DATE: "their dates differ",
    cache_pb2.REFUSAL_REASON_UNIT: "their units differ",
    cache_pb2.REFUSAL_REASON_NAME: "their names differ",
    cache_pb2.REFUSAL_REASON_DIRECTION: "a direction or a role changed",
    cache_pb2.REFUSAL_REASON_OPPOSITE: "a word became its opposite",
    cache_pb2.REFUSAL_REASON_QUESTION: "they are different kinds of question",
    cache_pb2.REFUSAL_REASON_CONSTRAINT: "one adds a constraint",
    cache_pb2.REFUSAL_REASON_WORDING: "the guard cannot tell that their words mean the same",
    cache_pb2.REFUSAL_REASON_UNPROVEN: "strict refuses it, so only what the cache learns can allow it",
}


class Guard(StrEnum):
    STRICT = "strict"
    LENIENT = "lenient"
    OFF = "off"
    LEARNED = "learned"


def reason_name(reason: cache_pb2.RefusalReason) -> str:
    """A newer server may give a reason that this client does not know."""
    known = reason in cache_pb2.RefusalReason.values()
    return cache_pb2.RefusalReason.Name(reason).removeprefix("REFUSAL_REASON_").lower() if known else "other"


def describe(verdict: cache_pb2.GuardVerdict) -> str:
    if verdict.accepted:
        return "accepts"
    detail = f": {inert(verdict.detail)}" if verdict.detail else ""
    return f"refuses ({reason_name(verdict.refusal_reason)}){detail}"


@connected
def compare(
    connection: Connection,
    a: Annotated[str, typer.Argument(metavar="A", help="The prompt whose answer is cached.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The prompt being looked up.")],
    max_distance: Annotated[
        float | None, typer.Option(min=0, max=2, help="The furthest that may hit: 0.1, or 0.5 if learned.")
    ] = None,
    guard: Annotated[Guard, typer.Option(help="The guard's mode.")] = Guard.STRICT,
    as_json: JsonFlag = False,
) -> None:
    """Explain whether the answer to A would be reused for B. Stores nothing."""
    if not (a.strip() and b.strip()):
        fail("Neither prompt may be blank.")
    if max_distance is None:
        max_distance = 0.5 if guard is Guard.LEARNED else 0.1
    with connection.cache() as cache:
        reply = cache.compare(
            pairs=[{"cached_prompt": a, "prompt": b}],
            max_distance=max_distance,
            guard=f"GUARD_MODE_{guard.name}",
        )
    comparison = reply.comparisons[0]
    if as_json:
        print_json(to_json(comparison))
        return
    if comparison.reusable:
        out.print("Reused: the text is the same." if comparison.exact else "Reused.", style="bold green")
    else:
        explanation = _EXPLANATIONS.get(comparison.refusal_reason, "the service refuses it")
        out.print(f"Not reused: {explanation}.", style="bold red", soft_wrap=True)
    if comparison.HasField("distance"):
        out.print(f"distance  {comparison.distance:.4f} (at most {max_distance:g} may hit)")
        out.print(f"strict    {describe(comparison.strict)}", soft_wrap=True)
        out.print(f"lenient   {describe(comparison.lenient)}", soft_wrap=True)
