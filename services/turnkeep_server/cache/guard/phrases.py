"""Rewrites the many ways to frame a request as a few, and spelled numbers as digits.

In a pattern, `a|b` is a choice, `a?` is optional, `_` joins the words of one choice, and `^` and `$`
are the edges of a clause. `@` stands before a question word or a determiner. The longest match wins.
Words in angle brackets are notes for the checks. A rule belongs here only if no prompt loses meaning by it.
"""

import itertools
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from text_to_num import alpha2digit

from . import grammar
from .tokens import Kind, Token, word

_TELL_ME = (
    "tell_me|would_you_tell_me|let_me_know|do_you_know|does_anyone_know|may_i_ask|can_i_ask|i_wonder"
    "|i_was_wondering|i_want_to_know|i_need_to_know|i_would_like_to_know|can_someone_tell_me"
)
_MEASURES = {"tall": "height", "old": "age", "deep": "depth", "wide": "width"}
_MAKERS = {"author": "wrote", "founder": "founded", "inventor": "invented"}

_RULES = {
    # Politeness.
    "^ please|pls|plz|kindly|hi|hey": "",
    "please|pls|plz $": "",
    "thanks|thank_you in_advance $": "",
    "^ can|could you please|kindly?": "",
    "^ would|will you please|kindly": "",
    "^ would you be so kind as to": "",
    "^ i would like": "i want",
    # Asking to be told.
    f"^ {_TELL_ME} @": "",
    "^ tell me $": "",
    f"^ {_TELL_ME} if": "whether",
    **{f"^ {verb} me": verb for verb in ("show", "give")},
    "^ what are some of? the? best": "what are the best",
    "^ explain to_me?": "<explain>",
    "^ tell me about": "<explain>",
    "^ define": "<define>",
    "^ what is the definition of": "<define>",
    "^ list": "<list>",
    "^ give me a list of": "<list>",
    "^ give me a summary of": "summarize",
    "^ what_is|what_are|explain? the? difference|differences between": "<compare>",
    "^ compare": "<compare>",
    "^ what exactly": "what",
    # Asking how and where. "How do you" is not among these: it may ask about whoever answers.
    **{f"how do|can|could {who} go_about?": f"how <method> {who}" for who in ("i", "we")},
    "how i can|could": "how <method> i",
    "how does|can|could one": "how <method> i",
    "^ show me how to": "how <method> i",
    "how to": "how <method> i",
    "^ what_is|what_are? the|a? way|steps|process|procedure to|for|of": "how <method> i",
    "^ what_are? the|some? ways to|for": "how <method> <list> i",
    "^ what_is|what_are|which_is? the? best way|ways to|for": "how <method> <best> i",
    "^ what can|could i do to": "how <method> i",
    "^ what do i need_to|have_to? do to": "how <method> i",
    "how can|could you": "how do you",
    "^ where can_i|i_can": "where do i",
    # Asking whether, and what to do.
    "^ is it possible for_me? to": "<possible> can i",
    "^ is there a|any way to|i_can": "<possible> can i",
    "^ is there any": "is there a",
    "^ are there any": "are there",
    "^ am i able to": "<possible> can i",
    "^ may i": "<allowed> can i",
    "^ do i have to": "do i need to",
    "am|is|are unable|not_able to": "can not",
    "^ what should|can|do i do if": "<remedy>",
    "^ what should|can|do i do $": "<remedy>",
    "^ what to do if": "<remedy>",
    "^ how long will": "how long does",
    "^ how come": "why",
    **{f"^ how {word} is": f"what is the {noun} of" for word, noun in _MEASURES.items()},
    # Other spellings of one thing.
    "in order to": "to",
    "all of": "all",
    "prior to": "before",
    "per cent": "percent",
    "the us|united_states": "the usa",
    "united kingdom": "uk",
    "e mail": "email",
    "turn|switch on": "enable",
    "turn|switch off": "disable",
    "log|sign in": "login",
    "log|sign into": "login to",
    "log|sign out": "logout",
    **{f"{verb} up": f"{verb}up" for verb in ("back", "set", "sign")},
}
# Lenient lets wording change anyway, so these are for strict alone. They win over the rules above.
_STRICT_RULES = {
    # Politeness.
    "^ hello|so|i_am_wondering|just_wondering @": "",
    "^ so|basically|cheers|hi_guys|just_wondering $": "",
    "^ please_help|help_me|please_help_me|i_need_help please? $": "",
    "^ can|could i please": "can i",
    # Other frames for one question.
    "^ can_someone|can_anyone? help me to?": "<method> help me",
    "^ i need help to?": "<method> help me",
    "^ show me how i can": "how <method> i",
    "^ what should|can|do i do now $": "<remedy>",
    "^ where can i go to": "where do i",
    "^ how long does|will it take for": "how long for",
    "^ what is the reason why|that|@": "why",
    "^ why is it that": "why",
    "why has|have": "why did",
    "^ what is|are the cause|causes of": "what causes",
    "^ what will|would happen if": "what happens if",
    "^ what should i do to": "how should i",
    "^ what are some good": "what are good",
    **{f"^ who is|was the {noun} of": f"who {verb}" for noun, verb in _MAKERS.items()},
    # Other grammar for one thing.
    "shall i": "should i",
    "how should one": "how should i",
    "there are any": "there are",
    "by using": "using",
    **{f"is located|situated {place}": f"is {place}" for place in ("in", "at", "on", "near")},
    **{f"is to the {side} of": f"is {side} of" for side in ("north", "south", "east", "west")},
    # These look like a frame or a filler, and carry meaning.
    **{f"^ {words}": words for words in ("does anyone know my", "let me know when", "let me know if")},
    "^ what is the process of": "what is the process of",
    "how long have|has": "<ongoing> how long have",
    "how can|could you": "how can you",
    "basically": "essentially",
}
_ASKED = grammar.QUESTIONS.keys() | {"the", "my", "your"}
_COUNTED_BY_ONE = grammar.words("which the this that any no each every another new can should does do would")
_LONGEST_NUMBER = 12
_LONGEST_FRAME = 12


class Reworded(NamedTuple):
    tokens: list[Token]
    notes: set[str]


@dataclass(slots=True)
class _Node:
    following: dict[str, "_Node"] = field(default_factory=dict)
    replacement: list[str] | None = None


@cache
def _trie(strict: bool) -> _Node:
    root = _Node()
    for pattern, replacement in (_RULES | _STRICT_RULES if strict else _RULES).items():
        slots = [slot.rstrip("?").split("|") + [""] * slot.endswith("?") for slot in pattern.split()]
        for choices in itertools.product(*slots):
            path = " ".join(choices).replace("_", " ").split()
            node = root
            for value in path:
                node = node.following.setdefault(value, _Node())
            node.replacement = replacement.split()
    return root


def rewrite(tokens: list[Token], *, strict: bool) -> Reworded:
    notes: set[str] = set()
    anywhere = _trie(strict)
    result: list[Token] = []
    at, opening = 0, True
    while at < len(tokens):
        token = tokens[at]
        end, replacement = at, None
        if token.value in anywhere.following:
            end, replacement = _longest(anywhere, tokens, at)
        if opening:
            opener = _longest(anywhere.following["^"], tokens, at)
            end, replacement = opener if opener[0] > end else (end, replacement)
        if replacement is not None:
            said = [word(value) for value in replacement if value[0] != "<"]
            notes.update(value for value in replacement if value[0] == "<")
            result += said
            opening = opening and not said
            at = end
        elif token.value in grammar.NUMBER_WORDS and not token.verbatim:
            at, opening = _spelled_number(tokens, at, result), False
        else:
            result.append(token)
            at, opening = at + 1, token.kind in (Kind.PAUSE, Kind.STOP)
    if strict and _asks_what_it_costs(result):
        result[:1] = word("how"), word("much")
    return Reworded(result, notes)


def _asks_what_it_costs(tokens: list[Token]) -> bool:
    """This frame stands on both sides of its topic, so the table cannot hold it."""
    values = [token.value for token in tokens[:_LONGEST_FRAME]]
    if values[:2] not in (["what", "does"], ["what", "do"]) or "cost" not in values:
        return False
    return "".join(values[values.index("cost") + 1 :][:1]) in grammar.PREPOSITIONS | {"", "?", ","}


def _longest(node: _Node, tokens: list[Token], at: int) -> tuple[int, list[str] | None]:
    best: tuple[int, list[str] | None] = (at, None)
    while True:
        at_edge = at == len(tokens) or tokens[at].kind in (Kind.PAUSE, Kind.STOP)
        if at_edge:
            return (at, node.following["$"].replacement) if "$" in node.following else best
        token = tokens[at]
        if "@" in node.following and token.value in _ASKED and token.value not in node.following:
            return at, node.following["@"].replacement
        if token.value not in node.following or token.kind is not Kind.WORD or token.verbatim:
            return best
        node, at = node.following[token.value], at + 1
        if node.replacement is not None:
            best = (at, node.replacement)


def _spelled_number(tokens: list[Token], start: int, result: list[Token]) -> int:
    """Appends the number that starts here, and returns where it ends."""
    values = [token.value for token in tokens[start : start + _LONGEST_NUMBER]]
    previous = result[-1] if result else word("")
    count = 1
    while count < len(values):
        joined = values[count] == "point" or (values[count] == "and" and values[count - 1] == "hundred")
        if "".join(values[count + joined : count + joined + 1]) not in grammar.NUMBER_WORDS:
            break
        count += 1 + joined
    pronoun = values[0] == "one" and previous.value in _COUNTED_BY_ONE
    unit = values[0] == "second" and (previous.kind is Kind.NUMBER or previous.value == "per")
    if count == 1 and (pronoun or unit):
        result.append(tokens[start])
        return start + 1
    for value in alpha2digit(" ".join(values[:count]), "en", 0).split():
        result.append(Token(value, Kind.NUMBER, value) if value[0].isdigit() else word(value))
    return start + count
