"""Decides whether two prompts that an embedder puts close together ask the same thing.

Each prompt is read into terms (`tokens`, `courtesies`, `phrases`, `reading`), and the terms are paired up
(`alignment`). `strict` then wants every difference explained; `lenient` looks for a few known ones.
"""

from turnkeep.v1 import cache_pb2

from . import lenient, strict
from .alignment import align
from .reading import plainly_same, read, reword_pair
from .refusal import Difference, Refusal
from .tokens import Token, tokenize
from .wording import in_english, word_for_word

__all__ = ["Refusal", "check", "warm_up"]


def check(prompt: str, cached_prompt: str, mode: cache_pb2.GuardMode) -> Refusal | None:
    """Why the answer to `cached_prompt` must not serve `prompt`, or None if it may."""
    if mode == cache_pb2.GUARD_MODE_OFF or prompt == cached_prompt:
        return None
    # A fixed order makes the verdict the same whichever prompt was cached.
    flipped = prompt > cached_prompt
    first, second = map(tokenize, sorted((prompt, cached_prompt)))
    difference = _difference(first, second, mode)
    return difference.refusal(flipped=flipped) if difference else None


def _difference(first: list[Token], second: list[Token], mode: cache_pb2.GuardMode) -> Difference | None:
    # First, because it also unquotes the tokens that `word_for_word` compares.
    reworded = reword_pair(first, second)
    if not in_english(first, second):
        return word_for_word(first, second)
    if plainly_same(*reworded):
        return None
    readings = [read(prompt) for prompt in reworded]
    if not all(reading.has_subject_matter for reading in readings):
        return word_for_word(first, second)
    judge = lenient.judge if mode == cache_pb2.GUARD_MODE_LENIENT else strict.judge
    return judge(align(*readings))


def warm_up() -> None:
    """Load the lexicon and the phrase table, which the first check would otherwise wait for."""
    check("How do I warm up?", "How to warm up", cache_pb2.GUARD_MODE_STRICT)
