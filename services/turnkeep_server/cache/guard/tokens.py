"""Splits a prompt into words, literals and punctuation. Every pattern here runs in linear time."""

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum, auto

from . import grammar


class Kind(Enum):
    WORD = auto()
    NUMBER = auto()
    SYMBOL = auto()
    IDENTIFIER = auto()
    # A comma or the like, and the end of a sentence.
    PAUSE = auto()
    STOP = auto()
    # Only terms have these.
    DATE = auto()
    UNIT = auto()
    NEGATION = auto()
    QUESTION = auto()
    PERSON = auto()
    OWNER = auto()


@dataclass(slots=True)
class Token:
    text: str
    kind: Kind
    # What is compared: a word in lower case, a number without its separators.
    value: str
    # Quoted text or code, in which nothing is filler and nothing has a synonym.
    verbatim: bool = False
    quoted: bool = False
    # Capitalised where the start of a sentence or the writer's habit does not explain it.
    capital: bool = False


def word(value: str) -> Token:
    return Token(value, Kind.WORD, value)


_TYPOGRAPHY = str.maketrans("‘’ʼ“”„«»−–‐‑？！，。：", '\'\'\'"""""----?!,.:')
_TEX_QUOTES = re.compile(r"(?<![`'])(?:``|'')(?![`'])")
_DETACHED_ENDING = re.compile(r" (?=(?:' ?s|n't)(?: |$))|(?<= ') (?=s )")
_QUOTED = re.compile(
    r"""```((?:[^`]|`(?!``))++)```|`([^`]++)`|(?<!\d)"([^"]++)"|(?<!\w)'((?:[^']|(?<=\w)'(?=\w))++)'(?!\w)"""
)
_PIECE = re.compile(
    r"""
      (?P<word> [^\W\d_]++ (?![\w#]|[-'./@:\\]\S|\+\+) )
    | (?P<url> (?:https?|ftp)://\S++ )
    | (?P<run>
        (?: (?<![\w).]) (?:--?|[./~\\]{1,4}|[#@]|\$(?!\d)) )?
        \w++ (?: (?:[-'./@:\\]{1,3}|(?<=\d),(?=\d)) \w++ )*+ (?:\+\+|\#(?!\w))?
      )
    | (?P<line> \n[ \t]*+ )
    | (?P<gap> [ ]{2,}+ )
    | (?P<mark> [:;]-?[()](?!\w) | \.{2,}+ | -{2,}+ | \S )
    """,
    re.VERBOSE,
)
_AMOUNT = re.compile(r"(-?(?:\d{1,3}(?:,\d{3})++|\d*+)(?:\.\d++)?)(?:-?([^\W\d_]{1,12}))?")
_ARITHMETIC = re.compile(r"[-\d.,/]++")
_ARITHMETIC_PIECE = re.compile(r"^-?[\d.,]++|[\d.,]++|.")
_INITIALS = re.compile(r"(?:[^\W\d_]\.)++[^\W\d_]")
_CAMEL_CASE = re.compile(r"[a-z]{2,}+[A-Z][a-z]")
_OPERATORS = frozenset("=<>{}[]|^*+/\\-×÷≤≥≠(")
_DASHES = ("-", "--", "---", "—")
_PUNCTUATION = {
    **dict.fromkeys(",:()'\"", Kind.PAUSE),
    **dict.fromkeys(("?", "!", ".", "...", ";", "¿", "¡"), Kind.STOP),
}
_LONGEST_OPERAND = 10
_ENDINGS = {"re": "are", "m": "am", "ve": "have", "ll": "will", "d": "would"}
_NEGATED = {"ca": "can", "wo": "will", "sha": "shall", "ai": "is"}
_SHORTHAND = {
    **{f"{verb}nt": f"{verb} not" for verb in grammar.DO | grammar.HAVE | {"is", "are", "was", "should"}},
    **{"cannot": "can not", "cant": "can not", "wont": "will not", "couldnt": "could not"},
    **{"whats": "what is", "im": "i am", "ive": "i have", "wanna": "want to"},
}
_TAKES_FOLDER = grammar.words("add build install checkout restore cd ls find code open init run")
_TAKES_IS = grammar.words("what who where when why how it that there here he she")


def normalise(prompt: str) -> str:
    """With one form of each accent, quotation mark and dash."""
    # In slices, because sorting a long run of combining marks takes quadratic time.
    slices = (unicodedata.normalize("NFC", prompt[at : at + 512]) for at in range(0, len(prompt), 512))
    return "".join(slices).translate(_TYPOGRAPHY).strip()


def tokenize(text: str) -> list[Token]:
    text = _DETACHED_ENDING.sub("", _TEX_QUOTES.sub('"', text))
    tokens: list[Token] = []
    end = 0
    for quote in _QUOTED.finditer(text):
        _scan(text[end : quote.start()], tokens, quoted=False)
        inside = quote[quote.lastindex or 0]
        _scan(inside.strip() or inside, tokens, quoted=True)
        end = quote.end()
    _scan(text[end:], tokens, quoted=False)
    _mark_code(tokens)
    _mark_capitals(tokens)
    return tokens


def _scan(text: str, tokens: list[Token], *, quoted: bool) -> None:
    start = len(tokens)
    for match in _PIECE.finditer(text):
        piece, group = match[0], match.lastgroup
        if group == "word":
            tokens += [Token(piece, Kind.WORD, piece.lower())] if quoted else _word(piece)
        elif group == "run":
            tokens += [_identifier(piece)] if quoted and not piece.isdigit() else _run(piece)
        elif group == "url":
            tokens.append(_identifier(piece.rstrip(".,;:?!)")))
        elif group == "mark":
            before, after = (
                text[max(match.start() - 1, 0) : match.start()],
                text[match.end() : match.end() + 3],
            )
            tokens.append(
                _symbol(piece) if quoted else _mark(piece, before, after, tokens[-1] if tokens else word(""))
            )
        elif quoted or (group == "line" and len(piece) > 1):
            tokens.append(_symbol(repr(piece)))
        elif group == "line":
            tokens.append(Token(piece, Kind.STOP, piece))
    if quoted:
        for token in tokens[start:]:
            token.verbatim = token.quoted = True


def _symbol(text: str) -> Token:
    return Token(text, Kind.SYMBOL, text)


def _identifier(text: str) -> Token:
    return Token(text, Kind.IDENTIFIER, text)


def _word(text: str) -> list[Token]:
    value = text.lower()
    if value in _SHORTHAND and not text.isupper():
        return [word(part) for part in _SHORTHAND[value].split()]
    if text != value and _CAMEL_CASE.match(text):
        return [_identifier(text)]
    # Superscripts and fractions pass for letters in a regular expression.
    return [Token(text, Kind.WORD, value) if text.isalpha() else _identifier(text)]


def _run(text: str) -> list[Token]:
    """Letters and digits with marks among them: a contraction, an amount, a compound or an identifier."""
    if text.isalpha():
        return _word(text)
    head, _, ending = text.rpartition("'")
    if head and "'" not in head and (contraction := _contraction(head, ending.lower())):
        return contraction
    if (amount := _AMOUNT.fullmatch(text)) and amount[1].strip("-"):
        return _amount(text, amount[1], amount[2])
    if _ARITHMETIC.fullmatch(text) and text.count(".") < 3:
        pieces = _ARITHMETIC_PIECE.findall(text)
        return [Token(p, Kind.NUMBER if p[-1].isdigit() else Kind.SYMBOL, p) for p in pieces]
    if _INITIALS.fullmatch(text) and (text.isupper() or text in ("a.m", "p.m", "e.g", "i.e")):
        return _word(text.replace(".", ""))
    parts = text.split("-")
    if all(part.isalpha() for part in parts) and len(text) > 3:
        return [token for part in parts for token in _word(part)]
    return [_identifier(text)]


def _contraction(head: str, ending: str) -> list[Token]:
    lower = head.lower()
    if ending == "t" and lower.endswith("n"):
        return [word(_NEGATED.get(lower[:-1], lower[:-1])), word("not")]
    if ending == "s":
        return [*_run(head), word("is" if lower in _TAKES_IS else "'s")]
    if ending in _ENDINGS:
        return [*_run(head), word(_ENDINGS[ending])]
    return []


def _amount(text: str, digits: str, suffix: str | None) -> list[Token]:
    value = "0" + digits if digits[0] == "." else digits.replace(",", "")
    if suffix and suffix.lower() in ("st", "nd", "rd", "th"):
        return [Token(text, Kind.NUMBER, value + suffix.lower())]
    return [Token(digits, Kind.NUMBER, value), *(_word(suffix) if suffix else ())]


def _mark(mark: str, before: str, after: str, previous: Token) -> Token:
    """Punctuation where it only shapes a sentence, and a symbol anywhere else."""
    if mark == "&" and before == after[:1] == " " and len(previous.text) > 1:
        return word("and")
    if mark == "%" and previous.kind is Kind.NUMBER and not after.strip()[:1].isdigit():
        return word("percent")
    if mark == "'" and previous.kind is Kind.WORD and previous.value.endswith("s") and after[:1] == " ":
        return word("'s")
    if mark in _DASHES:
        return _symbol("-") if _is_minus(mark, after, previous) else Token(mark, Kind.PAUSE, mark)
    if mark in _PUNCTUATION and not _is_operator(mark, before, after, previous):
        return Token(mark, _PUNCTUATION[mark], mark)
    return _symbol(mark)


def _is_minus(dash: str, after: str, previous: Token) -> bool:
    following = after.strip()[:2]
    if dash != "-":
        # A range, or the end of a command's options.
        return (previous.kind is Kind.NUMBER and following[:1].isdigit()) or (
            dash == "--" and following.islower()
        )
    operand = not following.isalpha() or len(following) == 1
    return (
        operand
        or previous.kind in (Kind.SYMBOL, Kind.IDENTIFIER)
        or (len(previous.text) == 1 and previous.text != "A")
    )


def _is_operator(mark: str, before: str, after: str, previous: Token) -> bool:
    if mark in "()":
        return mark == "(" and before.isalnum() and after[:2] != "s)"
    if mark in ("'", '"'):
        return previous.kind is Kind.NUMBER or after[:1] in ("'", '"') or previous.text in ("=", "(")
    if before == " " and after[:1] in ("", " "):
        # What does ; mean, and git add .
        named = previous.value in grammar.ARTICLES or previous.value in grammar.DO
        folder = (
            mark == "."
            and not after
            and (previous.kind is Kind.IDENTIFIER or previous.value in _TAKES_FOLDER)
        )
        return named or folder or (mark in "?!." and after[1:2].islower())
    prefix = mark in "!?:" and after[:1].isascii() and after[:1].isalnum() and not before.isalpha()
    factorial = mark == "!" and (
        before.isdigit() or (len(previous.text) == 1 and before.isalpha() and before.isascii())
    )
    return prefix or factorial or after[:1] == "="


def _mark_code(tokens: list[Token]) -> None:
    """Operands, and whatever lies between two operators of one expression, are code or a formula."""
    last = -_LONGEST_OPERAND - 1
    found = [at for at, token in enumerate(tokens) if token.kind is Kind.SYMBOL and token.text in _OPERATORS]
    for at in found:
        start = last if at - last <= _LONGEST_OPERAND else max(at - 1, 0)
        for place, token in enumerate(tokens[start : at + 2], start):
            token.verbatim = token.kind is not Kind.NUMBER
            if token.kind in (Kind.PAUSE, Kind.STOP) and (place < at or token.text == "("):
                token.kind = Kind.SYMBOL
        last = at


def _mark_capitals(tokens: list[Token]) -> None:
    found = [token for token in tokens if token.kind is Kind.WORD]
    if len(found) > 2 and all(token.text.isupper() for token in found):
        return
    title_case = len(found) > 3 and not any(token.text.islower() for token in found)
    opening = True
    for token in tokens:
        if token.kind is Kind.WORD and token.text != token.value and token.text != "I":
            acronym = len(token.text) > 1 and token.text.isupper()
            token.capital = acronym or not (opening or (title_case and token.value in grammar.FUNCTION_WORDS))
        opening = token.kind is Kind.STOP or token.text == ":"
