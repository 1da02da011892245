"""Finds a query's words in a message, whatever their case and accents, and cuts a snippet around one."""

import json
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from turnkeep.v1.message_pb2 import Message, Part
from turnkeep_server.runtime.checks import check_identifier
from turnkeep_server.runtime.errors import invalid, over_limit

_MAX_WORDS = 32
_BEFORE, _LENGTH = 50, 160  # A snippet's characters: before the word, and in all.
_STRIDE = 4096

# Accents, the optional vowel points of Hebrew and Arabic, and invisible marks. The combining marks of other
# scripts, such as Japanese voicing and Indic vowels, make a different word, so they stay.
_IGNORED = re.compile(
    "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"
    "\u0640\u064b-\u065f\u0670\u00ad\u200b-\u200f\ufe00-\ufe0f]"
)
# What Unicode does not take apart into a letter and an accent, and the apostrophe that phones type.
_PLAIN = {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "’": "'"}
_JSON_START = re.compile(r'\s*[{\["]')
# An escaped backslash is matched too, so that the `u` after it starts no escape.
_JSON_ESCAPES = re.compile(r"\\\\|((?:\\u[0-9a-fA-F]{4})++)")


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    text = _IGNORED.sub("", unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold()))
    for letter, plain in _PLAIN.items():
        text = text.replace(letter, plain)
    return unicodedata.normalize("NFC", text)


class Words:
    def __init__(self, query: str) -> None:
        check_identifier("query", query)
        self._words = list(dict.fromkeys(_fold(query).split()))
        if not self._words:
            raise invalid("query", "is required: give a word to look for")
        if len(self._words) > _MAX_WORDS:
            raise over_limit("query", f"{_MAX_WORDS} words")

    def snippet(self, message: Message) -> str | None:
        """None unless the message holds every word."""
        text = "\n".join(_texts(message.parts))
        folded = _fold(text)
        if not all(word in folded for word in self._words):
            return None
        start = max(_original_offset(text, folded.index(self._words[0])) - _BEFORE, 0)
        end = start + max(_LENGTH, _BEFORE + len(self._words[0]))
        return "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))


def _texts(parts: Sequence[Part]) -> Iterator[str]:
    for part in parts:
        if text := part.text or part.refusal:
            yield text
        elif part.HasField("tool_result"):
            yield from map(_unescaped, _texts(part.tool_result.parts))


def _unescaped(result: str) -> str:
    """Tools often return JSON, whose writers escape every accent and Chinese character by default."""
    if "\\u" not in result or not _JSON_START.match(result):
        return result
    text = _JSON_ESCAPES.sub(lambda match: json.loads(f'"{match[1]}"') if match[1] else match[0], result)
    return text.encode(errors="replace").decode()  # A snippet cannot hold half of a surrogate pair.


def _original_offset(text: str, folded_offset: int) -> int:
    """Folding changes lengths, so this folds stretch after stretch until it has passed the offset."""
    if text.isascii():
        return folded_offset
    start = 0
    while (
        start + _STRIDE < len(text) and (size := len(_fold(text[start : start + _STRIDE]))) <= folded_offset
    ):
        start, folded_offset = start + _STRIDE, folded_offset - size
    lengths = range(1, _STRIDE + 1)
    return start + bisect_right(lengths, folded_offset, key=lambda n: len(_fold(text[start : start + n])))
