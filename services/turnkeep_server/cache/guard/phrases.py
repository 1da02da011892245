"""Rewrites the many ways to frame a request as a few, and spelled numbers as digits.

In a pattern, `a|b` is a choice, `a?` is optional, `_` joins the words of one choice, and `^` and `$`
are the edges of a clause. The longest match wins. Words in angle brackets are notes for `reading`.
"""

import itertools
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from text_to_num import alpha2digit

from . import grammar
from .tokens import Kind, Token, word

_I = "i|we"
_DO = "do|does|can|could|should|would|will|shall|might|may"
_WHAT_IS = "what|which is|are|would_be|will_be"
_WAYS = "way|ways|method|methods|steps|procedure|process"
_GOOD = (
    "best|good|right|proper|correct|recommended|effective|possible|different|various"
    "|easy|easiest|simple|simplest|most_effective"
)
_GIVE = "give|give_me|provide|write|i_need|i_want"
_MEASURES = {
    "tall|high": "height",
    "old": "age",
    "deep": "depth",
    "wide": "width",
    "heavy": "weight",
    "big|large": "size",
}
_WANT = "want|need|would_like|would_love"

_RULES = {
    # Politeness.
    "please|pls|plz": "",
    "^ kindly": "",
    "to please": "to satisfy",
    "^ hi|hey": "",
    "^ ok|okay|well|so|good_morning|good_afternoon|good_evening $": "",
    "^ i_have|just? a|one? quick? question $": "",
    "^ so|by_the_way": "",
    "thanks|thank_you|many_thanks so_much|very_much|a_lot? in_advance $": "",
    "for me|us please? $": "",
    "if possible|you_can|you_could $": "",
    "^ in your opinion|view": "",
    "^ can|could|would|will you|u|someone|anyone|somebody|anybody possibly?": "<polite>",
    "^ would you mind": "<polite>",
    "^ would you be so_kind_as|able to": "<polite>",
    "^ i would appreciate it if you could|would": "<polite>",
    "^ i am|was just? wondering if|whether you could|can": "<polite>",
    **{f"{modal} {who} just|simply": f"{modal} {who}" for modal in ("can", "should") for who in ("i", "you")},
    # Asking to be told.
    "^ tell|show me|us about?": "",
    "^ tell|show|give|get|find|send me|us a|an": "<give> a",
    "^ give|provide me|us?": "",
    "^ show my|our": "my",
    "^ give up|in|away|back": "=",
    f"^ i|we just? {_WANT} to know|understand|find_out about?": "",
    "^ just wondering|curious": "",
    "^ i am|was just? wondering|curious about?": "",
    "^ i_wonder|let_me_know|do_you_know|does_anyone_know|any_idea|may_i_ask|can_i_ask|may_i_know": "",
    "^ tell_me|do_you_know|let_me_know|i_wonder|i_was_wondering|i_want_to_know if": "whether",
    f"^ i|we {_WANT} to": "<wish>",
    "^ i|we am|are trying to": "<wish>",
    f"^ i|we {_WANT}|am_looking_for a|an|some": "<give> a",
    "^ help me|us to|with?": "<wish>",
    f"^ i|we {_WANT} help to|with?": "<wish>",
    "^ help me|us understand": "<explain>",
    "^ explain|describe|define to_me|to_us?": "<explain>",
    "^ what is a|an": "<explain> what is a",
    "^ what is a good|great|nice": "what is a good",
    "^ list of?": "<list>",
    "^ give_me|show_me a list of": "<list>",
    "^ briefly explain|describe|define": "<explain> briefly",
    f"^ {_GIVE}? a|an? explanation|description|definition of": "<explain>",
    f"^ {_WHAT_IS} the definition of": "<explain> what is",
    f"^ {_GIVE}? a? summary of": "summarize",
    "explained|explanation $": "<explain>",
    "^ what do|does|would you recommend|suggest": "recommend",
    # Asking for a comparison.
    "^ what_is|what_are|explain|describe? the? main|key|major? difference|differences between": "<compare>",
    "^ compare|comparison_of|comparison_between": "<compare>",
    "difference|differences|comparison|compared|differ $": "<compare>",
    "different|differ|differs from": "versus",
    # Asking how.
    f"how {_DO} {_I} best|just|simply? go_about?": "how <method> i",
    f"how {_DO} you|u|people|one|someone|anyone|a_person best? go_about?": "how <method> <anyone> you",
    f"how {_I} can|could|should": "how <method> i",
    "how do|would you feel|like|know|think|work|look|rate": "=",
    "how best? to": "how <method> oneself",
    f"^ {_WHAT_IS} the|a|some|some_of_the? {_GOOD}? {_WAYS} to|for|of": "how <method> oneself",
    f"^ {_WHAT_IS} the|a|some|some_of_the? {_GOOD}? way|ways that? i|we|one can": "how <method> i",
    f"^ the? {_GOOD}? way|ways|steps to|for": "how <method> oneself",
    f"^ what {_DO} {_I}|one need_to|have_to? do to": "how <method> i",
    f"how {_DO} {_I}|you|one do it|that|this|so $": "how <method>",
    "^ where can|should|could you|one": "where can <anyone> you",
    "happen|happens if|when you|one": "happens if <anyone> you",
    "happen|happens when i|we": "happens if i",
    # Asking whether, why, who, when and how much.
    "^ is it possible|ok|okay for_me? to": "can i",
    "^ is there a|any way to|i_can|that_i_can": "can i",
    "^ am|are i|we able|allowed to": "can i",
    "^ may i|we": "can i",
    "^ is it necessary to": "must i",
    "^ do|does i|we|one have|need to": "must i",
    "am|is|are able to": "can",
    "am|is|are unable|not_able to": "can not",
    "have|has to": "must",
    "not have to": "not need to",
    "ought to": "should",
    "^ how come": "why",
    "^ why is it that": "why",
    f"^ {_WHAT_IS} the reason|reasons for|that|why|behind?": "why",
    "^ who is|was the author|writer of": "who wrote",
    "^ who is|was the founder of": "who founded",
    "^ who is|was the inventor of": "who invented",
    "^ who is|was the creator of": "who created",
    "^ at? what time": "when",
    "^ how much time": "how long",
    "^ how much is|are": "how much <amount> is",
    **{f"^ how {words} is|are": f"what is the {noun} of" for words, noun in _MEASURES.items()},
    "^ what do i|we do": "what should i do",
    "^ what should|can|do i|we do if|when": "<remedy>",
    "^ what should|can|do i|we do now|about_it? $": "<remedy>",
    "^ what to do if|when": "<remedy>",
    "^ what do you think of|about|on": "what is your opinion about",
    "^ why do we|people": "why do people",
    "^ what causes": "why",
    "^ what is|are the main|major? cause|causes of": "why",
    # Set phrases.
    "in_the_world|of_all_time|in_general|out_there|these_days $": "",
    "one 's": "<anyone> your",
    "one should": "i should",
    "one can": "i can",
    "is|are|am going to be": "will be",
    "the following": "=",
    "following the|a|an": "after the",
    **{f"to the {side} of": f"{side} of" for side in ("north", "south", "east", "west")},
    "based|headquartered in": "based in",
    "such as": "like",
    "at present|the_moment": "",
    "some of? the": "the",
    "what|which kind|kinds|sort|sorts|type|types of": "what <kind> type of",
    "a few|couple_of": "several",
    "a little": "slight",
    "a_lot|lots of": "many",
    "in order to": "to",
    "as well as": "and",
    "together|along with": "with",
    "with no": "without",
    "prior to": "before",
    "due|owing to": "because of",
    "close to": "near",
    "compared to|with": "versus",
    "right now": "now",
    **{
        f"{adverb}|each_{period}|every_{period}": f"per {period}"
        for adverb, period in (("daily", "day"), ("weekly", "week"), ("monthly", "month"), ("yearly", "year"))
    },
    "per cent": "percent",
    "the us": "the usa",
    "united states of_america?": "usa",
    "united kingdom": "uk",
    "turn|switch on": "enable",
    "turn|switch off": "disable",
    "log|sign in|on": "login",
    "log|sign into|in_to|on_to|onto": "login to",
    "log|sign out|off": "logout",
    "sign up": "register",
    "set up": "setup",
    "setting up": "setup",
    "get rid of": "remove",
    "find|figure|work out": "determine",
    "get in touch with": "contact",
    "deal|cope with": "handle",
    "make|earn money": "earn money",
    "making|earning money": "earning money",
    "come|comes with": "include",
    "take|takes place": "happen",
}
_COUNTED_BY_ONE = grammar.words("which the this that any no each every some can should does do would")
_LONGEST_NUMBER = 12


class Reworded(NamedTuple):
    tokens: list[Token]
    notes: set[str]


@dataclass(slots=True)
class _Node:
    following: dict[str, "_Node"] = field(default_factory=dict)
    replacement: list[str] | None = None


@cache
def _trie() -> _Node:
    root = _Node()
    for pattern, replacement in _RULES.items():
        slots = [slot.rstrip("?").split("|") + [""] * slot.endswith("?") for slot in pattern.split()]
        for choices in itertools.product(*slots):
            path = " ".join(choices).replace("_", " ").split()
            node = root
            for value in path:
                node = node.following.setdefault(value, _Node())
            node.replacement = path if replacement == "=" else replacement.split()
    return root


def rewrite(tokens: list[Token]) -> Reworded:
    notes: set[str] = set()
    anywhere = _trie()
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
    return Reworded(result, notes)


def _longest(node: _Node, tokens: list[Token], at: int) -> tuple[int, list[str] | None]:
    best: tuple[int, list[str] | None] = (at, None)
    while True:
        at_edge = at == len(tokens) or tokens[at].kind in (Kind.PAUSE, Kind.STOP)
        if at_edge:
            return (at, node.following["$"].replacement) if "$" in node.following else best
        token = tokens[at]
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
        result += [tokens[start]] if unit else []
        return start + 1
    for value in alpha2digit(" ".join(values[:count]), "en", 0).split():
        result.append(Token(value, Kind.NUMBER, value) if value[0].isdigit() else word(value))
    return start + count
