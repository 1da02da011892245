"""Finds the dates, units and amounts among a prompt's terms, and gives each one spelling."""

import re

from . import grammar
from .terms import NO_TERM, Lead, Term
from .tokens import Kind

_YEAR = re.compile(r"1[5-9]\d\d|20\d\d")
_DAY = re.compile(r"(\d\d?)(?:st|nd|rd|th)?")


def read_quantities(terms: list[Term]) -> list[Term]:
    result: list[Term] = []
    for term in terms:
        last = result[-1] if result else NO_TERM
        if term.kind is Kind.WORD:
            _classify(term, last)
        elif (
            term.kind is Kind.NUMBER and _YEAR.fullmatch(term.text) and last.key not in grammar.CURRENCY_SIGNS
        ):
            term.kind = Kind.DATE
        if last.key in grammar.CURRENCY_SIGNS and term.kind is Kind.NUMBER:
            # "$50" is "50 dollars".
            term.lead = last.lead
            result[-1:] = [term, Term(last.text, grammar.CURRENCY_SIGNS[last.key], Kind.UNIT, Lead())]
        elif date := _date(last, term):
            result[-1] = Term(f"{last.text} {term.text}", date, Kind.DATE, last.lead)
        else:
            result.append(term)
    return result


def _classify(term: Term, last: Term) -> None:
    text = term.text.lower()
    counted = last.kind is Kind.NUMBER and term.lead.empty
    measuring = counted or last.key in ("per", "many") or term.lead.preposition in ("in", "to")
    unit = grammar.UNITS.get(text) or grammar.UNITS.get(term.key)
    counted |= last.kind is Kind.DATE and term.lead.empty and (unit is not None or text in grammar.MONTHS)
    measuring |= counted
    if text in grammar.MONTHS and (len(text) > 3 or term.capital or counted or term.lead.preposition):
        term.kind, term.key = Kind.DATE, grammar.MONTHS[text]
    elif text.removesuffix("s") in grammar.DAYS:
        term.kind, term.key = Kind.DATE, text.removesuffix("s")
    elif counted and text in ("am", "pm"):
        term.kind = Kind.DATE
    elif text in grammar.AMOUNTS:
        term.kind, term.key = Kind.NUMBER, text
    elif text in grammar.OPERATIONS and counted:
        term.kind = Kind.SYMBOL
    elif last.key == "°":
        term.kind = Kind.UNIT
    elif unit and measuring:
        term.kind, term.key = Kind.UNIT, unit
    elif measuring and (
        term.key in grammar.PERIODS or "u" in term.word.tags or (counted and _is_symbol(term))
    ):
        term.kind = Kind.UNIT if counted or not term.lead.preposition or "u" in term.word.tags else Kind.WORD


def _is_symbol(term: Term) -> bool:
    return len(term.text) < 3 or (len(term.text) < 5 and not term.word.parts)


def _date(first: Term, second: Term) -> str:
    """The key of the date that two neighbours make: 3 March, March 3rd, March 2024, next week."""
    if second.verbatim or second.lead.conjunction or second.lead.stop:
        return ""
    if first.kind is Kind.WORD:
        period = second.key in grammar.PERIODS or second.key in grammar.DAYS
        which = first.text.lower()
        return (
            f"{which} {second.key}" if period and which in grammar.WHICH_PERIOD and second.lead.empty else ""
        )
    if second.lead.preposition not in ("", "of"):
        return ""
    for month, day in ((first, second), (second, first)):
        dated = month.kind is Kind.DATE and month.key in grammar.MONTHS and day.kind is Kind.NUMBER
        if dated and not second.lead.pause and (number := _DAY.fullmatch(day.key)):
            return f"{month.key} {int(number[1])}"
    name, _, rest = first.key.partition(" ")
    if (
        first.kind is second.kind is Kind.DATE
        and name in grammar.MONTHS
        and len(rest) < 3
        and second.key.isdigit()
    ):
        return f"{first.key} {second.key}"
    return ""
