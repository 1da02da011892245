"""The checks that need no English: changed literals, and the same words in each other's places."""

import re
import unicodedata
from collections import Counter

from turnkeep.v1 import cache_pb2

from .refusal import Difference
from .tokens import Kind, Token

# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no space between words, so each sign counts as one.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_SIGN_OR_REST = re.compile(f"\\d++|[{_UNSPACED}]|[^{_UNSPACED}]++")
_HAS_UNSPACED = re.compile(f"[{_UNSPACED}]")
# L'ordre, a-t-il.
_JOINED_WORDS = re.compile(r"[^\W\d_]++(?:['-][^\W\d_]++)++")
_NUMERALS = frozenset("〇零二三四五六七八九十百千万萬億亿两")
_REASONS = {
    Kind.NUMBER: cache_pb2.REFUSAL_REASON_NUMBER,
    Kind.SYMBOL: cache_pb2.REFUSAL_REASON_SYMBOL,
    Kind.IDENTIFIER: cache_pb2.REFUSAL_REASON_IDENTIFIER,
}
# The most words or signs that a swapped phrase may have.
_LONGEST_ROLE = 8


def judge(first: list[Token], second: list[Token]) -> Difference | None:
    first, second = _pieces(first), _pieces(second)
    return _changed_literals(first, second) or _swapped(first, second) or _changed_name(first, second)


def _pieces(tokens: list[Token]) -> list[Token]:
    """Without punctuation, and without what only English would take for an identifier or a symbol."""
    pieces = []
    for token in tokens:
        if token.quoted:
            pieces.append(Token(token.text, Kind.IDENTIFIER, token.text))
        elif _HAS_UNSPACED.search(token.text):
            pieces += map(_piece, _SIGN_OR_REST.findall(token.text))
        elif token.kind is Kind.IDENTIFIER and _JOINED_WORDS.fullmatch(token.text):
            pieces += (Token(part, Kind.WORD, part.lower()) for part in re.split("['-]", token.text))
        elif token.kind is Kind.SYMBOL and not token.text.isascii():
            # A vowel sign is part of a word, and a script has its own commas and stops.
            if (category := unicodedata.category(token.text[0])[0]) in "MS":
                pieces.append(Token(token.text, Kind.WORD if category == "M" else Kind.SYMBOL, token.text))
        elif token.kind not in (Kind.PAUSE, Kind.STOP):
            pieces.append(token)
    return pieces


def _piece(text: str) -> Token:
    if text.isdigit() or text in _NUMERALS:
        return Token(text, Kind.NUMBER, text)
    return Token(text, Kind.WORD if _HAS_UNSPACED.match(text) else Kind.IDENTIFIER, text)


def _changed_literals(first: list[Token], second: list[Token]) -> Difference | None:
    for kind, reason in _REASONS.items():
        ours, theirs = (
            [token for token in tokens if (Kind.IDENTIFIER if _is_operand(token) else token.kind) is kind]
            for tokens in (first, second)
        )
        if [token.text for token in ours] != [token.text for token in theirs]:
            return Difference.of(reason, ours, theirs)
    return None


def _is_operand(token: Token) -> bool:
    return token.verbatim and token.kind is Kind.WORD


def _swapped(first: list[Token], second: list[Token]) -> Difference | None:
    """De Madrid a Lima, and de Lima a Madrid."""
    ours, theirs = ([token.value for token in tokens] for tokens in (first, second))
    if ours != theirs and Counter(ours) == Counter(theirs):
        return Difference.of(cache_pb2.REFUSAL_REASON_DIRECTION, first, second)
    counts = Counter(ours + theirs)
    places = {value: at for at, value in enumerate(theirs) if counts[value] == 2}
    shared = [(at, places[value]) for at, value in enumerate(ours) if value in places]
    # Two words that change sides around a third, which a phrase that only moves never does.
    for middle, (_, pivot) in enumerate(shared):
        early = [at for at, there in shared[max(middle - _LONGEST_ROLE, 0) : middle] if there > pivot]
        late = [at for at, there in shared[middle + 1 : middle + 1 + _LONGEST_ROLE] if there < pivot]
        if early and late:
            one, other = first[early[0]].text, first[late[0]].text
            return Difference(cache_pb2.REFUSAL_REASON_DIRECTION, f"{one} … {other}", f"{other} … {one}")
    return None


def _changed_name(first: list[Token], second: list[Token]) -> Difference | None:
    """Only if nothing else changed, since German gives every noun a capital."""
    ours, theirs = _only_in(first, second), _only_in(second, first)
    if ours and theirs and all(token.capital for token in ours + theirs):
        return Difference.of(cache_pb2.REFUSAL_REASON_NAME, ours, theirs)
    return None


def _only_in(tokens: list[Token], others: list[Token]) -> list[Token]:
    values = {token.value for token in others}
    return [token for token in tokens if token.value not in values]
