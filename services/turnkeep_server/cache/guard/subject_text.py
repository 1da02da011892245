"""Text that a prompt asks about, quoted or not. It is compared as written, since any letter may matter."""

import re

from turnkeep.v1 import cache_pb2

from .courtesies import split_courtesies
from .refusal import Difference
from .tokens import tokenize

# These make a prompt a question about its own words.
_TEXT_WORDS = """
    translat\\w* spel[lt]\\w* pronoun\\w* pronunciation rhymes? synonyms? antonyms? opposite plural singular
    tense conjugat\\w* gramma\\w* proofread typos? mistakes? (?<!the\\s)(?:in)?correct rephrase reword
    rewrite paraphrase anagrams? palindrome syllables? letters characters vowels words? sentences? phrases?
    etymology say means? meaning punctuat\\w* capitali[sz]\\w* uppercase lowercase backwards rude polite
    offensive formal informal tone sentiment sounds? language errors wrong\\swith
    (?:right|wrong|ok|okay|better)(?=[,?]|$)
"""
# So do these, as commands.
_TEXT_COMMANDS = """
    fix edit check improve shorten grade rate review classify repeat echo print type count reverse encode hash
    reply search
"""
_TEXT_WORD = re.compile(rf"(?i)\b(?:{'|'.join(_TEXT_WORDS.split())}|^{'|^'.join(_TEXT_COMMANDS.split())})\b")
_POINTER = re.compile(
    r"(?i):(?!\d|//)|\n|\b(?:these|following|below|above|is that|this(?! (?:morning|week|month|year)))\b"
)
_MENTION = re.compile(r"(?i)\b(?:does|say|spell) (\w+) (?:mean|in)\b")
_PRONOUN = re.compile(r"(?i)\b(?:it|that)\b")
_POLITE = re.compile(r"(?i)(?:please )?(?:(?:can|could) you (?:please )?)?")
_ASKING = re.compile(r"(?i)(?:how (?:do i|can i|to) |what(?:'s| is) )?")
_BREAK = re.compile(r"[,.?!:;]\s|\n")
_SENTENCE_END = re.compile(r"(?<=[.?!;])(?<!\b\w\.)\s")
_OPEN_QUESTION = re.compile(r"(?:what|which|who|when|where|why|how)\b")


def changed_introduced_text(first: str, second: str) -> Difference | None:
    """What follows "Correct this:" or "Is this rude?", which is surely such text."""
    ours, theirs = _MENTION.search(first), _MENTION.search(second)
    if ours and theirs and ours[1].lower() != theirs[1].lower():
        return _difference(ours[1], theirs[1])
    return _difference(_introduced(first), _introduced(second))


def changed_subject_text(first: str, second: str) -> Difference | None:
    """Whatever may be such text."""
    return _difference(subject_text(first), subject_text(second)) or _difference(
        _unmatched_sentence(first, second), _unmatched_sentence(second, first)
    )


def _difference(first: str, second: str) -> Difference | None:
    return None if first == second else Difference(cache_pb2.REFUSAL_REASON_WORDING, first, second)


def _request(prompt: str) -> tuple[str, str, str]:
    opening, request, closing = split_courtesies(prompt)
    return opening, _POLITE.sub("", request, count=1), closing


def _introduced(prompt: str) -> str:
    _, request, closing = _request(prompt)
    end = _BREAK.search(request)
    if end and _TEXT_WORD.search(request, 0, end.end()) and _POINTER.search(request, 0, end.end()):
        return request[end.end() :].strip() + closing
    return ""


def subject_text(prompt: str) -> str:
    """With no marks around the text, this is all that could belong to it."""
    opening, request, closing = _request(prompt)
    text_words = list(_TEXT_WORD.finditer(request))
    pointers = list(_POINTER.finditer(request)) or (list(_PRONOUN.finditer(request)) if text_words else [])
    if not text_words and not pointers:
        return ""
    # The text may come first, and may itself be a greeting.
    last_cue = max(cue.end() for cue in text_words + pointers)
    if _BREAK.search(request, 0, last_cue) or (pointers and opening.rstrip().endswith((".", "!"))):
        return prompt
    text = _ASKING.sub("", request, count=1) if text_words else request[pointers[0].start() :]
    text = text[:1].lower() + text[1:] + (closing if pointers or not text.endswith("?") else "")
    return text if _BREAK.search(text) else text.replace('"', "").rstrip(" .?!")


def _unmatched_sentence(prompt: str, other: str) -> str:
    """Of several sentences, any but an open question may be text that the others are about."""
    sentences = _SENTENCE_END.split(split_courtesies(prompt)[1].lower())
    if len(sentences) == 1:
        return ""
    others = _spelled_out(other)
    stated = (each.strip(" .?!;") for each in sentences if not _OPEN_QUESTION.match(each.lstrip()))
    return next((sentence for sentence in stated if _spelled_out(sentence) not in others), "")


def _spelled_out(text: str) -> str:
    return " ".join(["", *(token.value for token in tokenize(text.lower())), ""])
