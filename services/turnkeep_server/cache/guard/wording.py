"""The rule for text that the guard cannot read: the same words in the same order."""

from turnkeep.v1 import cache_pb2

from . import grammar
from .lexicon import look_up
from .refusal import Difference
from .tokens import Kind, Token

# Function words that no other common language uses much.
_ONLY_ENGLISH = grammar.words(
    "the what how why which where when who with and you your does should would could that this from "
    "are were have please about between without"
)
_REASONS = {
    Kind.NUMBER: cache_pb2.REFUSAL_REASON_NUMBER,
    Kind.SYMBOL: cache_pb2.REFUSAL_REASON_SYMBOL,
    Kind.IDENTIFIER: cache_pb2.REFUSAL_REASON_IDENTIFIER,
}


def in_english(*prompts: list[Token]) -> bool:
    """Whether English rules apply: elsewhere "a" or "do" is no filler, and a negation would go unseen."""
    values = [
        t.value for tokens in prompts for t in tokens if t.kind is Kind.WORD and not (t.capital or t.quoted)
    ]
    if not _ONLY_ENGLISH.isdisjoint(values):
        return 2 * sum(map(str.isascii, values)) > len(values)
    return 2 * sum(map(_looks_english, values)) >= len(values) > 0


def _looks_english(word: str) -> bool:
    entry = look_up(word)
    # Nearly any short string is some rare English word.
    return word in grammar.FUNCTION_WORDS or "c" in entry.tags or (len(word) > 4 and bool(entry.parts))


def word_for_word(first: list[Token], second: list[Token]) -> Difference | None:
    """Only the capital at the start of a sentence, and the marks around the whole text, may differ."""
    first, second = _trimmed(first), _trimmed(second)
    shared = min(len(first), len(second))
    start = next((at for at in range(shared) if not _same(first[at], second[at])), shared)
    if start == len(first) == len(second):
        return None
    end = next((at for at in range(shared - start) if not _same(first[~at], second[~at])), shared - start)
    first, second = first[start : len(first) - end], second[start : len(second) - end]
    kinds = {token.kind for token in first + second}
    reason = next((_REASONS[kind] for kind in _REASONS if kind in kinds), cache_pb2.REFUSAL_REASON_WORDING)
    return Difference.of(reason, first, second)


def _trimmed(tokens: list[Token]) -> list[Token]:
    inner = [at for at, token in enumerate(tokens) if token.kind is not Kind.STOP]
    return tokens[inner[0] : inner[-1] + 1] if inner else tokens


def _same(first: Token, second: Token) -> bool:
    if first.text == second.text:
        return True
    # "1,000" is not 1000 in every language.
    if first.kind is not Kind.WORD or first.verbatim or second.verbatim:
        return False
    return first.value == second.value and first.text[1:] == second.text[1:]
