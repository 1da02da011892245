"""The ways in which English lets two blocks change places and still say the same.

`left` comes before `right` in the first prompt, and after it in the second.
"""

from .blocks import Block, Span
from .grammar import BE, LINKS, words
from .terms import Term
from .tokens import Kind

_NAMING = words("of in on at with")
# These stand on either side of their name: the river Nile, the Nile river.
_PLACES = words("river lake island city district county province region")
# Others, such as "only" and "hardly", qualify whatever they stand next to.
_MOBILE_ADVERBS = words("online abroad now quickly slowly easily safely automatically manually permanently")


def are_rejoined(left: Block, right: Block) -> bool:
    """Whether the grammar between them changed to make up for the order."""
    # Each prompt's two spans, the earlier first.
    first, second = (left[0], right[0]), (right[1], left[1])
    return (
        _is_passive_of_other(*first)
        or _is_passive_of_other(*second)
        or _is_compound(*first, *second)
        or _is_compound(*second, *first)
    )


def _is_passive_of_other(early: Span, late: Span) -> bool:
    """Mice are hunted by cats, and cats hunt mice."""
    agent = late.head.lead.preposition == "by"
    if early.end != late.start:
        return agent and early.end + 1 == late.start and _became_passive(late.before)
    was_object = early.head.partner is not None and not early.head.partner.lead.preposition
    return (was_object and _became_passive(late.head)) or (agent and _became_passive(early.tail))


def _became_passive(verb: Term) -> bool:
    return verb.passive and verb.partner is not None and not verb.partner.passive


def _is_compound(noun: Span, modifier: Span, stacked_modifier: Span, stacked_noun: Span) -> bool:
    """The GDP of Japan, and Japan's GDP; a recipe for soup, and a soup recipe."""
    if not all(span.is_simple and not _has_operand(span) for span in (noun, modifier)):
        return False
    joint, stacked = modifier.head.lead, stacked_noun.head.lead
    if noun.end != modifier.start or stacked_modifier.end != stacked_noun.start or joint.conjunction:
        return False
    if not stacked.empty:
        return stacked.possessive and joint.preposition == "of"
    # Only a name is sure to keep its role: a glass of wine is no wine glass.
    named = all(term.is_name or term.kind is Kind.IDENTIFIER for term in modifier.terms)
    if joint.empty:
        return named and len(noun) == 1 and noun.head.key in _PLACES
    return joint.preposition in ("for", "about") or (named and joint.preposition in _NAMING)


def _has_operand(span: Span) -> bool:
    return span.head.kind is Kind.NUMBER or any(term.kind is Kind.SYMBOL for term in span.terms)


def are_list_items(left: Block, right: Block) -> bool:
    """TCP and UDP, and UDP and TCP."""
    whole = all(map(_is_whole_item, (*left, *right)))
    return whole and _in_one_list(left[0], right[0]) and _in_one_list(right[1], left[1])


def _is_whole_item(span: Span) -> bool:
    head, before, after = span.head, span.before, span.after
    follows_frame = before.verb or before.kind is not Kind.WORD or before.key in LINKS
    starts = not head.lead.empty or follows_frame or (head.capital and not before.capital)
    ends = not after.lead.empty or after.verb or after.word.part in ("a", "r") or after.key in LINKS
    # Actions are done in the order given.
    ordered = any(term.verb or term.verbatim for term in span.terms)
    return starts and ends and not (ordered or after.lead.possessive or head.lead.possessive)


def _in_one_list(early: Span, late: Span) -> bool:
    opener = early.head.lead
    for term in early.sequence[early.start + 1 : late.end]:
        lead = term.lead
        repeats = lead.preposition == opener.preposition and (lead.conjunction or lead.pause)
        # "Ann, a doctor, and Bob" has two items, not three.
        aside = lead.article and lead.pause and not lead.conjunction and not opener.article
        if (lead.preposition and not repeats) or aside or lead.auxiliary or lead.relative or lead.stop:
            return False
    if not (late.head.lead.conjunction or late.head.lead.pause):
        return False
    # With commas alone, it may be an address.
    for term in early.sequence[early.start + 1 :]:
        if term.lead.conjunction or term.lead.preposition or term.lead.auxiliary or term.lead.stop:
            return bool(term.lead.conjunction)
    return False


def may_cross(mover: Block, crossed: Block) -> bool:
    """Whether `mover` says the same on either side of `crossed`."""
    side = 0 if mover[0].start < crossed[0].start else 1
    # The mover where it comes first, and where it comes second.
    early, late = mover[side], mover[1 - side]
    if _is_inverted_negation(early, late, crossed[1 - side]):
        return True
    if _is_superlative(early, late) and crossed[1 - side].start == 0 and crossed[0].is_simple:
        return True
    adverbial = _is_adverbial(early) and _is_adverbial(late)
    if not (adverbial or (_is_phrase(early) and _is_phrase(late))):
        return False
    if any(_competes(mover[at].head, term) for at in (0, 1) for term in crossed[at].terms):
        return False
    if early.start == 0:
        return True
    if not all(span.is_simple and "than" not in (span.before.key, span.head.key) for span in crossed):
        return False
    if any(span.head.lead.conjunction or span.head.lead.stop for span in (late, crossed[side])):
        return False
    return adverbial or early.head.kind is Kind.DATE or early.before.verb or all(map(_is_phrase, crossed))


def _is_inverted_negation(early: Span, late: Span, subject: Span) -> bool:
    """Why doesn't my card work, and why does my card not work."""
    if len(early) > 1 or early.head.key != "not" or early.start > 0 or not early.head.lead.auxiliary:
        return False
    has_clause = any(term.lead.auxiliary or term.lead.relative for term in subject.terms[1:])
    if has_clause or subject.tail.verb or not subject.is_simple or not late.head.lead.empty:
        return False
    return late.after.word.can_be_verb or late.after.word.part in ("a", "")


def _is_superlative(early: Span, late: Span) -> bool:
    """Which is the best laptop, and which laptop is best."""
    term = late.head
    return early.start == 0 and len(late) == 1 and term.lead.auxiliary in BE and term.is_superlative


def _is_adverbial(span: Span) -> bool:
    return len(span) == 1 and (span.head.kind is Kind.DATE or span.head.text.lower() in _MOBILE_ADVERBS)


def _is_phrase(span: Span) -> bool:
    """A whole phrase that carries its role with it: "on Ubuntu", "if it rains"."""
    head, after = span.head, span.after
    opens = head.lead.preposition not in ("", "of") or (head.key in LINKS and len(span) > 1)
    closes = not after.lead.empty or after.key in LINKS or after.kind is not Kind.WORD or after.verb
    attached = after.lead.preposition == "of" or after.lead.possessive
    return opens and not attached and (closes or span.start == 0 or span.tail.kind is Kind.DATE)


def _competes(mover: Term, other: Term) -> bool:
    """Whether they could fill each other's role, as the places do in "born in Rome, died in Oslo"."""
    if Kind.DATE in (mover.kind, other.kind):
        return mover.kind is other.kind and {mover.lead.preposition, other.lead.preposition} != {"from", "to"}
    if mover.lead.preposition:
        return mover.lead.preposition == other.lead.preposition
    return mover.key == other.key or (mover.is_adverb and other.is_adverb)
