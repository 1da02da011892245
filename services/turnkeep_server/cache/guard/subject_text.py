"""Text that a prompt asks about, quoted or not. It is compared as written, since any letter may matter."""

import re

from turnkeep.v1 import cache_pb2

from .courtesies import split_courtesies
from .grammar import words
from .lexicon import look_up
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
_LANGUAGES = "english|french|spanish|german|italian|portuguese|dutch|russian|arabic|hindi|chinese|japanese"
_IN_LANGUAGE = re.compile(
    rf"(?i)\b(?:(?:in|good|proper) (?:{_LANGUAGES})(?=[.?]|$)|the (?:{_LANGUAGES}) for)"
)
# These cues have an everyday sense too, which they keep in a plain request about the asker's own affairs.
_EVERYDAY = words("language sound sounds")
_HOW_TO = re.compile(r"(?i)(?:how to|(?:how|where|(?:what|which)(?: \w+){1,2}) (?:do|can|should) i) ")
_VERDICTS = words("correct wrong right check")
_OWN_THING = re.compile(
    r"(?i)(?:(?:is|check|what(?:'s| is) wrong with) my|why(?:'s| is| was) (?:my|the))"
    r"(?: \w+(?<!s)){1,2}(?: correct| wrong| right)?[.?!]?$"
)
# "This order" is a thing, but "this reply" may be the words that come next.
_THING = re.compile(
    r"(?i)(?:this|these) (\w+)(?:(?: get)?(?: \w+ed)?\?$| (?:in|at|on|for|with|from) )|(?:above|below) \d"
)
_TEXTS = words("text message email reply response answer line note comment review post greeting ending")
_PLAIN_THANKS = re.compile(r"(?i)\s*(?:(?:thanks|thank you)[.!]?)?")
# Sentences that ask about what happened, or only for help, and never about how something was put.
_ASIDE = re.compile(r"(?:why|what (?:should|can|do) i do(?: now)?|please(?: help(?: me)?)?|cheers)[.?!]?")
_ASKER = re.compile(r"\b(?:i|me|my|we|our)\b")
_MENTION = re.compile(r"(?i)\b(?:does|say|spell) (\w+) (?:mean|in)\b")
_PRONOUN = re.compile(r"(?i)\b(?:it|that)\b")
_POLITE = re.compile(r"(?i)(?:please )?(?:(?:can|could) you (?:please )?)?")
_ASKING = re.compile(r"(?i)(?:how (?:do i|can i|to) |what(?:'s| is) )?")
_BREAK = re.compile(r"[,.?!:;]\s|\n")
_SENTENCE_END = re.compile(r"(?<=[.?!;])(?<!\b\w\.)\s|,\s(?=(?:is|was|does) (?:it|that)\b)")
_OPEN_QUESTION = re.compile(r"(?:what|which|who|when|where|why|how)\b")
_CAN_I = re.compile(r"(?:can i|could i|is it possible)\b")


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
    if not _BREAK.search(prompt):
        return ""
    _, request, closing = _request(prompt)
    end = _BREAK.search(request)
    if end and _TEXT_WORD.search(request, 0, end.end()) and _POINTER.search(request, 0, end.end()):
        return request[end.end() :].strip() + closing
    return ""


def subject_text(prompt: str) -> str:
    """With no marks around the text, this is all that could belong to it."""
    opening, request, closing = _request(prompt)
    text_words, pointers = _cues(request, closing)
    if not text_words and not pointers:
        return ""
    # The text may come first, and may itself be a greeting.
    last_cue = max(cue.end() for cue in text_words + pointers)
    if _BREAK.search(request, 0, last_cue) or (pointers and opening.rstrip().endswith((".", "!"))):
        return prompt
    text = _ASKING.sub("", request, count=1) if text_words else request[pointers[0].start() :]
    text = text[:1].lower() + text[1:] + (closing if pointers or not text.endswith("?") else "")
    return text if _BREAK.search(text) else text.replace('"', "").rstrip(" .?!")


def _cues(request: str, closing: str) -> tuple[list[re.Match[str]], list[re.Match[str]]]:
    """The words about language, and the pointers to a text. One plain clause has little room for a text."""
    text_words = [*_TEXT_WORD.finditer(request), *_IN_LANGUAGE.finditer(request)]
    pointers = list(_POINTER.finditer(request))
    if (text_words or pointers) and not _BREAK.search(clause := request.replace(", please", "")):
        everyday = _VERDICTS if _OWN_THING.match(clause) else _EVERYDAY if _HOW_TO.match(clause) else ()
        text_words = [cue for cue in text_words if cue[0].split()[0].lower() not in everyday]
        if not text_words and clause.endswith("?") and _PLAIN_THANKS.fullmatch(closing):
            pointers = [cue for cue in pointers if not _points_at_thing(cue)]
    return text_words, pointers or (list(_PRONOUN.finditer(request)) if text_words else [])


def _points_at_thing(cue: re.Match[str]) -> bool:
    """Why was this payment declined; is a pulse above 100 bad."""
    thing = _THING.match(cue.string, cue.start())
    if not thing or not thing[1]:
        return bool(thing)
    noun = look_up(thing[1].lower())
    # In "is this cat on the mat fine", the text may start at "cat".
    judged = cue.string[: cue.start()].lower() in ("is ", "are ", "does ")
    return "N" in noun.parts and noun.root not in _TEXTS and not judged


def _unmatched_sentence(prompt: str, other: str) -> str:
    """Of several sentences, any but the question may be text that the others are about."""
    if not _SENTENCE_END.search(prompt):
        return ""
    opening, request, _ = split_courtesies(prompt.lower())
    sentences = [each.strip() for each in _SENTENCE_END.split(request)]
    main = [each for each in sentences if not _ASIDE.fullmatch(each)]
    stated = [
        each for each in main if not (_OPEN_QUESTION.match(each) or (each is main[-1] and _CAN_I.match(each)))
    ]
    if len(sentences) > 1 and any(map(_is_remark, stated)):
        stated = [opening + sentences[0], *sentences[1:]]
    elif len(main) <= 1:
        return ""
    others = _spelled_out(other)
    return next((each for each in stated if _spelled_out(each.strip(" .?!;")) not in others), "")


def _is_remark(sentence: str) -> bool:
    """Too blunt? Should I soften it? Make it friendlier. Beside one of these, a question is such text too."""
    # As the first word, "it" only tells what happened: it crashes.
    asks, points = sentence.endswith("?"), bool(_PRONOUN.search(sentence, 1))
    return (asks and points) if _ASKER.search(sentence) else (asks or points)


def _spelled_out(text: str) -> str:
    return " ".join(["", *(token.value for token in tokenize(text.lower())), ""])
