"""Decides whether two prompts that an embedder puts close together ask the same thing.

Each prompt is read into terms (`tokens`, `courtesies`, `phrases`, `reading`), and the terms are paired up
(`alignment`). `strict` then wants every difference explained; `lenient` looks for a few known ones.
"""

from functools import cached_property

from turnkeep.v1 import cache_pb2

from . import any_language, lenient, strict
from .alignment import Alignment, align
from .opposites import opposed, opposed_particles
from .reading import plainly_same, read, reword_pair
from .refusal import Difference, Refusal
from .tokens import tokenize
from .wording import in_english, word_for_word

__all__ = ["Pair", "Refusal", "check", "check_learnable", "warm_up"]


def check(prompt: str, cached_prompt: str, mode: cache_pb2.GuardMode) -> Refusal | None:
    """Why the answer to `cached_prompt` must not serve `prompt`, or None if it may."""
    if mode == cache_pb2.GUARD_MODE_OFF or prompt == cached_prompt:
        return None
    return Pair(prompt, cached_prompt).check(mode)


def check_learnable(prompt: str, cached_prompt: str) -> Refusal | None:
    """Why no evidence may let the answer to `cached_prompt` serve `prompt`, or None if some may."""
    return Pair(prompt, cached_prompt).check_learnable()


class Pair:
    """Two prompts, read once for any number of checks."""

    def __init__(self, prompt: str, cached_prompt: str) -> None:
        # A fixed order makes the verdict the same whichever prompt was cached.
        self._flipped = prompt > cached_prompt
        self._tokens = [tokenize(text) for text in sorted((prompt, cached_prompt))]
        # First, because it also unquotes the tokens that `word_for_word` compares.
        self._reworded = reword_pair(*self._tokens)
        self._english = in_english(*self._tokens)
        self._plainly_same = self._english and plainly_same(*self._reworded)

    def check(self, mode: cache_pb2.GuardMode) -> Refusal | None:
        if mode == cache_pb2.GUARD_MODE_OFF or self._plainly_same:
            return None
        if not self._english or not self._alignment:
            return self._refusal(word_for_word(*self._tokens))
        if mode == cache_pb2.GUARD_MODE_LENIENT:
            return self._refusal(lenient.judge(self._alignment))
        # Strict leaves terms out, so a later check aligns them again.
        return self._refusal(strict.judge(self.__dict__.pop("_alignment")))

    def check_learnable(self) -> Refusal | None:
        if self._plainly_same:
            return None
        if not self._alignment:
            return self._refusal(word_for_word(*self._tokens))
        # Opposites are sought in any text, since a few English words among jargon pass for another language.
        return self._refusal(
            (lenient.judge(self._alignment) if self._english else any_language.judge(*self._tokens))
            or opposed(*self._alignment.leftovers())
            or opposed_particles(*([token.value for token in tokens] for tokens in self._tokens))
        )

    @cached_property
    def _alignment(self) -> Alignment | None:
        readings = [read(prompt) for prompt in self._reworded]
        return align(*readings) if all(reading.has_subject_matter for reading in readings) else None

    def _refusal(self, difference: Difference | None) -> Refusal | None:
        return difference.refusal(flipped=self._flipped) if difference else None


def warm_up() -> None:
    """Load the lexicon and the tables, which the first check would otherwise wait for."""
    check_learnable("How do I warm up?", "How to cool down")
