"""Word order. Paired terms form blocks; two blocks that change places need a harmless explanation."""

from dataclasses import dataclass, field
from itertools import combinations

from . import grammar
from .alignment import Alignment
from .lexicon import Form
from .terms import NO_TERM, Term
from .tokens import Kind

# More rearrangement than this is not worth explaining, and the limit keeps the cost linear.
MOST_BLOCKS = 16
_COMPOUNDING = grammar.words("of for in on at about with")
_GENRES = grammar.words("example tip tutorial guide overview cheatsheet checklist template recipe idea")
_MOBILE_ADVERBS = grammar.words("online abroad now again then later often still already soon")
_FIXED_ADVERBS = grammar.words("only nearly hardly barely merely mostly mainly exactly")


@dataclass(frozen=True, slots=True)
class Span:
    """A block as it stands in one prompt."""

    sequence: list[Term]
    start: int
    end: int

    @property
    def terms(self) -> list[Term]:
        return self.sequence[self.start : self.end]

    @property
    def head(self) -> Term:
        return self.sequence[self.start]

    @property
    def tail(self) -> Term:
        return self.sequence[self.end - 1]

    @property
    def before(self) -> Term:
        return self.sequence[self.start - 1] if self.start else NO_TERM

    @property
    def after(self) -> Term:
        return self.sequence[self.end] if self.end < len(self.sequence) else NO_TERM


# A block in the first prompt and in the second.
Block = tuple[Span, Span]


@dataclass(slots=True)
class Order:
    blocks: list[Block]
    unexplained: list[tuple[Block, Block]] = field(default_factory=list)
    # First-prompt terms whose lead belongs to the place, so that it rightly changed when they moved.
    relinked: set[Term] = field(default_factory=set)


def compare_order(alignment: Alignment) -> Order:
    order = Order(_blocks(alignment))
    if not 1 < len(order.blocks) <= MOST_BLOCKS:
        return order
    lists_are_ordered = alignment.first.has(grammar.ORDERING)
    for left, right in combinations(order.blocks, 2):
        if left[1].start < right[1].start:
            continue
        if (
            _is_voice_change(left, right)
            or _is_compound(left, right)
            or _is_search_topic(left, right)
            or _is_search_topic(right, left)
            or (not lists_are_ordered and _are_list_items(left, right))
        ):
            order.relinked |= {left[0].head, right[0].head}
        elif not (_may_cross(left, right) or _may_cross(right, left)):
            order.unexplained.append((left, right))
    return order


def _blocks(alignment: Alignment) -> list[Block]:
    first, second = (
        [term for term in reading.terms if term.partner] for reading in (alignment.first, alignment.second)
    )
    # A lone question word governs the whole prompt from anywhere.
    if sum(term.kind is Kind.QUESTION for term in first + second) <= 2:
        first = [term for term in first if not _asks(term)]
        second = [term for term in second if not _asks(term)]
    places: dict[Term | None, int] = {term: place for place, term in enumerate(second)}
    blocks, start = [], 0
    for end in range(1, len(first) + 1):
        if end == len(first) or places[first[end].partner] != places[first[end - 1].partner] + 1:
            there = places[first[start].partner]
            blocks.append((Span(first, start, end), Span(second, there, there + end - start)))
            start = end
    return blocks


def _asks(term: Term) -> bool:
    return term.kind is Kind.QUESTION and term.partner is not None and term.partner.kind is Kind.QUESTION


def _is_voice_change(left: Block, right: Block) -> bool:
    """ "Cats hunt mice" and "mice are hunted by cats"."""
    for side in (0, 1):
        # In the passive prompt, `early` comes before `late`. In the active one it comes after.
        early, late = (left[0], right[0]) if side == 0 else (right[1], left[1])
        agent = late.head.lead.preposition == "by"
        if early.end == late.start:
            patient_and_verb = _only_passive(late.head) and _is_bare_object(early.head)
            if patient_and_verb or (agent and _only_passive(early.tail)):
                return True
        elif agent and early.end + 1 == late.start and _only_passive(late.before):
            return True
    return False


def _only_passive(term: Term) -> bool:
    return term.passive and term.partner is not None and not term.partner.passive


def _is_bare_object(term: Term) -> bool:
    return term.partner is not None and not term.partner.lead.preposition


def _is_compound(left: Block, right: Block) -> bool:
    """The GDP of Japan, and Japan's GDP; align tables, and table alignment."""
    spans = (*left, *right)
    if any(map(_is_complex, spans)) or any(map(_is_operand, spans)):
        return False
    for (head, modifier), (early, late) in (
        ((left[0], right[0]), (right[1], left[1])),
        ((right[1], left[1]), (left[0], right[0])),
    ):
        # One prompt has `head`, a joint and `modifier`; the other stacks them the other way round.
        stacked = early.sequence[early.end : late.start + 1]
        if any(t.lead.preposition or t.lead.conjunction or t.lead.auxiliary or t.lead.stop for t in stacked):
            continue
        between = head.sequence[head.end : modifier.start + 1]
        if any(t.lead.conjunction or t.lead.preposition not in ("", *_COMPOUNDING) for t in between):
            continue
        joint = modifier.head.lead.preposition
        # A glass of wine is not a wine glass.
        if joint and not (joint == "of" and "k" in head.tail.word.tags):
            return True
        adjacent = len(stacked) == len(between) == 1
        if adjacent and not joint and _flips_freely(head, modifier, late):
            return True
    return False


def _is_operand(span: Span) -> bool:
    bare_number = span.tail.kind is Kind.NUMBER and span.tail.key[-1].isdigit() and span.end - span.start == 1
    return bare_number or any(term.kind is Kind.SYMBOL for term in span.terms)


def _is_search_topic(mover: Block, crossed: Block) -> bool:
    """Keywords name their product or their genre at either end: ffmpeg trim video, trim video ffmpeg."""
    for own, other in zip(mover, crossed, strict=True):
        whole = own.end - own.start + other.end - other.start == len(own.sequence)
        if not whole or other.end - other.start < 2 or _is_operand(own):
            return False
        for term in own.sequence:
            if term.lead.auxiliary or term.kind in (Kind.PERSON, Kind.NEGATION, Kind.QUESTION):
                return False
        if own.head.lead.preposition not in ("", *_COMPOUNDING) or other.head.lead.preposition not in (
            "",
            *_COMPOUNDING,
        ):
            return False
        if (
            own.head.lead.conjunction
            or other.head.lead.conjunction
            or own.after.lead.possessive
            or other.after.lead.possessive
        ):
            return False
    terms = mover[0].terms
    if len(terms) == 1 and terms[0].key in _GENRES:
        return True
    jargon = all(term.kind is Kind.IDENTIFIER or term.is_name for term in terms)
    return jargon and len(terms) <= 2 and not any(term.lead.conjunction for term in crossed[0].terms)


def _flips_freely(first: Span, second: Span, first_moved: Span) -> bool:
    """Neighbours that change places with no preposition to show for it."""
    term, moved = first.head, first_moved.head
    if first.end - first.start > 1 or second.head.lead.possessive or moved.lead.possessive:
        return False
    if term.verb:
        return moved.word.form is not term.word.form and moved.word.form in (Form.ING, Form.DERIVED)
    # The river Nile, and the Nile river.
    label = term.word.part == "n" and "c" in term.word.tags and "P" not in term.word.tags
    named = all(
        other.is_name and "c" not in other.word.tags or other.kind is Kind.DATE for other in second.terms[-1:]
    )
    return label and named and second.head.lead.empty and moved.lead.empty


def _is_complex(span: Span) -> bool:
    inner = span.terms[1:]
    return any(term.lead.conjunction or term.lead.stop for term in inner) or any(
        term.kind is Kind.NEGATION for term in span.terms
    )


def same_role(first: str, second: str) -> bool:
    return first == second or frozenset((first, second)) in grammar.KINDRED_PREPOSITIONS


def _are_list_items(left: Block, right: Block) -> bool:
    """ "TCP and UDP" and "UDP and TCP"."""
    if not all(map(_is_whole_item, (*left, *right))):
        return False
    return _in_one_list(left[0], right[0]) and _in_one_list(right[1], left[1])


def _is_whole_item(span: Span) -> bool:
    head, before, after = span.head, span.before, span.after
    follows_frame = before.verb or before.kind is not Kind.WORD or before.key in grammar.LINKS
    starts = not head.lead.empty or follows_frame or (head.capital and not before.capital)
    ends = not after.lead.empty or after.verb or after.word.part in ("a", "r") or after.key in grammar.LINKS
    actions = any(term.verb or term.verbatim for term in span.terms)
    return starts and ends and not actions and not after.lead.possessive and not head.lead.possessive


def _in_one_list(early: Span, late: Span) -> bool:
    leads = [term.lead for term in early.sequence[early.start + 1 : late.end]]
    opener = early.head.lead
    for lead in leads:
        repeats = lead.preposition == opener.preposition and (lead.conjunction or lead.pause)
        if (lead.preposition and not repeats) or lead.auxiliary or lead.relative or lead.stop:
            return False
        # "Ann, a doctor, and Bob" has two items, not three.
        if lead.article and lead.pause and not lead.conjunction and not opener.article:
            return False
    if not (late.head.lead.conjunction or late.head.lead.pause):
        return False
    # Commas alone may be an address or an aside.
    for term in early.sequence[early.start + 1 :]:
        if term.lead.conjunction:
            return True
        if term.lead.preposition or term.lead.auxiliary or term.lead.stop:
            break
    return False


def _may_cross(mover: Block, crossed: Block) -> bool:
    """Whether `mover` says the same on either side of `crossed`."""
    if _is_inverted_negation(mover, crossed) or _is_predicate(mover, crossed):
        return True
    adverbial = all(map(_is_adverbial, mover))
    if not adverbial and not all(map(_is_phrase, mover)):
        return False
    for own, other in zip(mover, crossed, strict=True):
        if any(_competes(own.head, term) for term in other.terms):
            return False
    if any(span.start == 0 for span in mover):
        return True
    earlier_and_later = ((mover[0], crossed[0]), (mover[1], crossed[1]))
    later = [max(spans, key=lambda span: span.start) for spans in earlier_and_later]
    if any(map(_is_complex, crossed)) or any(s.head.lead.conjunction or s.head.lead.stop for s in later):
        return False
    if any(span.before.key in ("compare", "than") or span.head.key == "than" for span in crossed):
        return False
    if adverbial or mover[0].head.kind is Kind.DATE or all(map(_is_phrase, crossed)):
        return True
    # Translate this into French, and translate into French this.
    return all(span.before.verb for span in mover if span.start < crossed[mover.index(span)].start)


def _is_predicate(mover: Block, crossed: Block) -> bool:
    """Which laptop is best, and which is the best laptop."""
    if not any(
        span.head.lead.auxiliary in grammar.BE and span.head.lead.article in ("the", "") for span in mover
    ):
        return False
    key = mover[0].head.key
    superlative = key in ("best", "worst", "most", "least") or (
        key.endswith("est") and not mover[0].head.word.can_be_verb
    )
    short = mover[0].end - mover[0].start <= 1 + (key in ("most", "least"))
    return (
        superlative
        and short
        and all(
            span.start == 0
            for span in (min(*pair, key=lambda s: s.start) for pair in zip(mover, crossed, strict=True))
        )
        and not _is_complex(crossed[0])
    )


def _is_inverted_negation(mover: Block, crossed: Block) -> bool:
    """ "Why doesn't my card work" and "why does my card not work"."""
    if mover[0].end - mover[0].start != 1 or mover[0].head.key != "not":
        return False
    early, late = (0, 1) if mover[0].start < crossed[0].start else (1, 0)
    inverted = mover[early].head.lead.auxiliary and mover[early].start == 0
    subject = crossed[late]
    plain = not _is_complex(subject) and not any(
        t.lead.auxiliary or t.lead.relative for t in subject.terms[1:]
    )
    following = mover[late].after
    predicate = (
        following.verb or not following.word.parts or following.word.can_be_verb or following.word.part == "a"
    )
    return bool(inverted and plain and predicate and mover[late].head.lead.empty and not subject.tail.verb)


def _is_adverbial(span: Span) -> bool:
    term = span.head
    manner = term.is_adverb and term.text.endswith("ly") and term.text not in _FIXED_ADVERBS
    mobile = manner or term.kind is Kind.DATE or term.text.lower() in _MOBILE_ADVERBS
    return span.end - span.start == 1 and mobile


def _is_phrase(span: Span) -> bool:
    head = span.head
    opens = head.lead.preposition not in ("", "of") or (
        head.key in grammar.LINKS and span.end - span.start > 1
    )
    after = span.after
    closes = not after.lead.empty or after.key in grammar.LINKS or after.kind is not Kind.WORD or after.verb
    attached = after.lead.preposition == "of" or after.lead.possessive
    return opens and (closes or span.start == 0 or span.tail.kind is Kind.DATE) and not attached


def _competes(mover: Term, other: Term) -> bool:
    """Two phrases that could fill each other's role, as the places do in "born in Rome, died in Oslo"."""
    if mover.kind is Kind.DATE or other.kind is Kind.DATE:
        opposed = {mover.lead.preposition, other.lead.preposition} == {"from", "to"}
        return mover.kind is other.kind and not opposed
    if mover.lead.preposition:
        return mover.lead.preposition == other.lead.preposition
    return mover.key == other.key or (mover.is_adverb and other.is_adverb)
