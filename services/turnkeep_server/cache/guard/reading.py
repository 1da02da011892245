"""Reads tokens into terms. A word is left out only if it is known to be grammar."""

from . import grammar, phrases
from .lexicon import Form, look_up
from .quantities import read_quantities
from .terms import Lead, Reading, Term
from .tokens import Kind, Token, word
from .wording import word_for_word

_EDGE = Token("", Kind.STOP, "")
_BREAKS = (Kind.PAUSE, Kind.STOP)
_GET = grammar.words("get gets got getting")
_GRAMMAR = grammar.FUNCTION_WORDS | grammar.FILLERS | _GET | {"'s", "located"}
_NO_NOUN = grammar.FUNCTION_WORDS - grammar.ARTICLES - grammar.MODALS.keys() - grammar.LINKS - {"non", "no"}
_DETERMINERS = grammar.ARTICLES | grammar.OWNERS.keys()
_SUBJECTS = grammar.words("i we you they he she it u")


def plainly_same(first: phrases.Reworded, second: phrases.Reworded) -> bool:
    """Whether no difference is left to read. This is the commonest hit, and it spares most of the work."""
    return (
        first.notes == second.notes
        and not word_for_word(first.tokens, second.tokens)
        and [t.value for t in first.tokens if t.capital] == [t.value for t in second.tokens if t.capital]
        and any(token.kind is Kind.WORD and token.value not in _GRAMMAR for token in first.tokens)
    )


def read(prompt: phrases.Reworded) -> Reading:
    return _Reader(*prompt).read()


class _Reader:
    def __init__(self, tokens: list[Token], notes: set[str]) -> None:
        self.reading = Reading(notes=notes)
        self.tokens = [_EDGE, *tokens, _EDGE, _EDGE]
        self.at = 0
        self.lead = Lead()
        # No term has been read in this clause yet.
        self.opening = True
        # The question and the last auxiliary of this sentence, and whether that still awaits its verb.
        self.question = ""
        self.auxiliary = ""
        self.awaits_verb = False

    def read(self) -> Reading:
        for at, token in enumerate(self.tokens[1:-2], 1):
            self.at = at
            if token.kind in _BREAKS:
                self._break(token)
            elif token.kind is not Kind.WORD:
                self._add(token, token.value, token.kind)
            elif token.value not in _GRAMMAR or self._is_plain_word(token) or not self._grammar(token):
                self._word(token)
        self._strand_preposition()
        self.reading.terms = read_quantities(self.reading.terms)
        return self.reading

    @property
    def previous(self) -> Token:
        return self.tokens[self.at - 1]

    @property
    def next(self) -> Token:
        return self.tokens[self.at + 1]

    def _is_plain_word(self, token: Token) -> bool:
        """Whether it cannot be grammar here, whatever it looks like: plan A, 7 am, in May, a will."""
        value = token.value
        if token.verbatim or (token.capital and token.text in grammar.ACRONYMS):
            return True
        if value in grammar.MODALS:
            named = token.capital or (value == "may" and self.previous.value in grammar.PREPOSITIONS)
            return (
                named
                or self.previous.value in _DETERMINERS
                or (value == "may" and self.next.kind is Kind.NUMBER)
            )
        if value == "i":
            return self.previous.capital and self.next.value not in grammar.AUXILIARIES
        if value in grammar.ARTICLES:
            return self.next.kind in _BREAKS or (self.next.value in _NO_NOUN and not self.next.capital)
        return value == "am" and self.previous.kind is Kind.NUMBER

    def _break(self, token: Token) -> None:
        self._strand_preposition()
        self.lead.pause, self.lead.empty, self.opening = True, False, True
        if token.kind is Kind.STOP:
            self.lead.stop = True
            self.question, self.auxiliary, self.awaits_verb = "", "", False

    def _grammar(self, token: Token) -> bool:
        value, lead = token.value, self.lead
        # The steps to reset my password are the steps to reset the password.
        if value in grammar.ARTICLES or (value == "my" and "<method>" in self.reading.notes):
            lead.article = value
        elif value in grammar.PREPOSITIONS:
            self._strand_preposition()
            self.lead.preposition = value
        elif value in grammar.AUXILIARIES:
            return self._auxiliary(value)
        elif value in grammar.CONJUNCTIONS:
            self._strand_preposition()
            self.lead.conjunction = grammar.CONJUNCTIONS[value]
            if value in ("vs", "versus"):
                self.reading.notes.add("<compare>")
            self.opening = self.opening or self.next.value in grammar.QUESTIONS
        elif value in grammar.RELATIVES and self._opens_relative_clause(value):
            lead.relative, self.auxiliary = True, ""
        elif value in grammar.QUESTIONS:
            self._question(token)
            return True
        elif value == "'s":
            lead.possessive = True
        elif value in _GET and look_up(self.next.value).form is Form.PAST:
            self.auxiliary = lead.auxiliary = "be"
            self.reading.past |= value == "got"
        elif value == "located":
            return self.question == "where" and self.next.kind in _BREAKS
        else:
            return self._pronoun_or_negation(token)
        self.lead.empty = False
        return True

    def _pronoun_or_negation(self, token: Token) -> bool:
        # "Is it included or not" asks no more than "is it included".
        tag = (self.previous.value, token.value) == ("or", "not") and self.next.kind is Kind.STOP
        if tag and self.question == "whether":
            self.lead.conjunction = ""
            return True
        if token.value == "her" and (self.next.kind in _BREAKS or self.next.value in grammar.FUNCTION_WORDS):
            token = Token(token.text, token.kind, "she")
        for table, kind in (
            (grammar.PERSONS, Kind.PERSON),
            (grammar.OWNERS, Kind.OWNER),
            (grammar.NEGATIONS, Kind.NEGATION),
        ):
            if token.value in table:
                self._add(token, table[token.value], kind)
                return True
        # Is there a fee, but not how do I get there.
        existential = token.value == "there" and not grammar.BE.isdisjoint(
            (self.previous.value, self.next.value)
        )
        return existential or (token.value in grammar.FILLERS and not token.capital)

    def _opens_relative_clause(self, value: str) -> bool:
        terms = self.reading.terms
        if not terms or self.lead.stop or self.lead.conjunction or self.next.kind in _BREAKS:
            return False
        if value == "that":
            return not self.lead.preposition and not self.lead.auxiliary
        return not terms[-1].verb and not (self.lead.pause and self.next.value in grammar.DO)

    def _question(self, token: Token) -> None:
        key = grammar.QUESTIONS[token.value]
        clause = key == "when" and self.next.value not in grammar.AUXILIARIES and self.next.value != "to"
        late = not self.question and self.next.value in grammar.AUXILIARIES
        if clause or not (self.opening or late):
            self._add(token, key, Kind.WORD)
            return
        self._ask(key)
        # "What" asks no more than a bare topic does.
        if key != "what":
            self._add(token, key, Kind.QUESTION)
        self.opening = False

    def _ask(self, question: str) -> None:
        self.question = question
        self.reading.question = self.reading.question or question

    def _auxiliary(self, value: str) -> bool:
        following = self.next.value
        inverted = self.opening and not self.question and (self.lead.stop or not self.lead.conjunction)
        if value in grammar.DO and not inverted and following != "not" and not self._follows_question():
            return False
        if value in grammar.HAVE and not inverted and not self._is_perfect():
            self.reading.past |= value == "had"
            return False
        if inverted and (not self.reading.terms or self.lead.stop or self.tokens[-3].value == "?"):
            self._ask("whether")
            self._add(word("whether"), "whether", Kind.QUESTION)
        self._strand_preposition()
        self.reading.past |= value in grammar.PAST or value in grammar.HAVE
        if value in grammar.MODALS:
            self.reading.modals.append(grammar.MODALS[value])
        self.auxiliary = self.lead.auxiliary = value
        self.awaits_verb = value in grammar.DO or value in grammar.MODALS
        self.lead.empty = self.opening = False
        return True

    def _follows_question(self) -> bool:
        return bool(self.question) and not self.auxiliary and self.previous.value not in (*_SUBJECTS, "to")

    def _is_perfect(self) -> bool:
        soon = [token.value for token in self.tokens[self.at + 1 : self.at + 6]]
        if self._follows_question() and (self.next.value in _SUBJECTS or "been" in soon):
            return True
        after = self.next
        if (
            after.value in ("not", "never", "ever", "just")
            or after.capital
            or look_up(after.value).part == "r"
        ):
            after = self.tokens[self.at + 2]
        return after.value in ("been", "had", "done") or look_up(after.value).form is Form.PAST

    def _word(self, token: Token) -> None:
        value = token.value
        entry = look_up("do" if value in grammar.DO else "have" if value in grammar.HAVE else value)
        lead, previous = self.lead, self.previous.value
        term = self._add(token, entry.root or value, Kind.WORD)
        term.word = entry
        if token.text in ("US", "USA"):
            term.key, term.text = "usa", "usa"
        if (
            not entry.can_be_verb
            or token.capital
            or lead.article
            or lead.possessive
            or previous in grammar.OWNERS
            or (lead.empty and self._ends_noun_phrase())
        ):
            return
        expected = previous in _SUBJECTS or previous in grammar.MODALS or previous in ("not", "who")
        first = len(self.reading.terms) == 1 or lead.stop
        term.verb = (
            entry.part == "v"
            or expected
            or ("V" in entry.parts and (self.awaits_verb or previous == "to"))
            or ((first or previous == "to") and self.next.value in _DETERMINERS)
        )
        self.awaits_verb &= not term.verb or ("N" in entry.parts and not expected)
        if entry.form is Form.PAST:
            term.passive = self.auxiliary in grammar.BE or self.next.value == "by"
            finite = not (self.auxiliary or first or lead.preposition or self.question == "how")
            attribute = self.next.kind is Kind.WORD and self.next.value not in grammar.FUNCTION_WORDS
            self.reading.past |= (
                finite and not term.passive and (expected or not attribute or self.next.capital)
            )

    def _ends_noun_phrase(self) -> bool:
        """The nearest park; a drug test."""
        terms = self.reading.terms
        if len(terms) < 2 or not terms[-2].lead.article or terms[-1].is_inflected_verb:
            return False
        return terms[-2].word.part == "a" or (self.auxiliary in grammar.BE and "N" in terms[-1].word.parts)

    def _add(self, token: Token, key: str, kind: Kind) -> Term:
        term = Term(token.text, key, kind, self.lead, verbatim=token.verbatim, capital=token.capital)
        self.reading.terms.append(term)
        self.lead = Lead()
        self.opening = False
        return term

    def _strand_preposition(self) -> None:
        """With no object, it is a word: "is the light on", "where does it fly to"."""
        if preposition := self.lead.preposition:
            self.lead.preposition = ""
            self._add(word(preposition), preposition, Kind.WORD)
