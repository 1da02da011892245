"""Gives a reason for the terms that only one prompt has."""

from turnkeep.v1 import cache_pb2

from .opposites import opposed
from .refusal import Difference
from .terms import Term
from .tokens import Kind

LITERALS = {
    Kind.NUMBER: cache_pb2.REFUSAL_REASON_NUMBER,
    Kind.SYMBOL: cache_pb2.REFUSAL_REASON_SYMBOL,
    Kind.IDENTIFIER: cache_pb2.REFUSAL_REASON_IDENTIFIER,
    Kind.DATE: cache_pb2.REFUSAL_REASON_DATE,
    Kind.UNIT: cache_pb2.REFUSAL_REASON_UNIT,
}
_REASONS = {
    Kind.NEGATION: cache_pb2.REFUSAL_REASON_NEGATION,
    **LITERALS,
    Kind.QUESTION: cache_pb2.REFUSAL_REASON_QUESTION,
}


def name_difference(ours: list[Term], theirs: list[Term]) -> Difference:
    """The most telling way in which the leftovers differ."""
    kinds = [term.kind for term in ours + theirs]
    for kind, reason in _REASONS.items():
        if kind in kinds:
            first, second = ([term for term in terms if term.kind is kind] for terms in (ours, theirs))
            if kind is Kind.NUMBER and all(_is_serial(term) for term in first + second):
                reason = cache_pb2.REFUSAL_REASON_IDENTIFIER
            return Difference.of(reason, first, second)
    if difference := opposed(ours, theirs):
        return difference
    if not ours or not theirs:
        return Difference.of(cache_pb2.REFUSAL_REASON_CONSTRAINT, ours, theirs)
    first, second = ([term for term in terms if term.is_name] for terms in (ours, theirs))
    if first and second:
        return Difference.of(cache_pb2.REFUSAL_REASON_NAME, first, second)
    return Difference.of(cache_pb2.REFUSAL_REASON_WORDING, ours, theirs)


def _is_serial(number: Term) -> bool:
    return len(number.text) > 4 and number.text.isdigit() and not number.text.endswith("00")
