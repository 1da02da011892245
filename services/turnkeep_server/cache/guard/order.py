"""Word order. Paired terms form blocks; two blocks that change places need a harmless explanation."""

from dataclasses import dataclass, field
from itertools import combinations

from . import grammar
from .alignment import Alignment
from .terms import Lead, Term
from .tokens import Kind

# More rearrangement than this is not worth explaining, and the limit keeps the cost linear.
MOST_BLOCKS = 16
_COMPOUNDING = grammar.words("of for in on at about with")
_FIXED_ADVERBS = grammar.words("only nearly hardly barely merely mostly mainly exactly")
_END = Term("", "", Kind.STOP, Lead(stop=True, pause=True, empty=False))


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
        return self.sequence[self.start - 1] if self.start else _END

    @property
    def after(self) -> Term:
        return self.sequence[self.end] if self.end < len(self.sequence) else _END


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
    """ "The GDP of Japan" and "Japan's GDP"; "align tables" and "table alignment"."""
    if left[0].end != right[0].start or right[1].end != left[1].start:
        return False
    joints = (right[0].head.lead, left[1].head.lead)
    spans = (*left, *right)
    if any(joint.conjunction for joint in joints) or any(map(_is_complex, spans)):
        return False
    if not same_role(left[0].head.lead.preposition, right[1].head.lead.preposition, loosely=True):
        return False
    if any(term.kind in (Kind.NUMBER, Kind.SYMBOL) for span in spans for term in (span.head, span.tail)):
        return False
    prepositions = [joint.preposition for joint in joints if joint.preposition]
    if not prepositions:
        return _is_nominalised(left[0].head, right[1].before) or _is_nominalised(
            right[1].head, left[0].before
        )
    if len(prepositions) == 2 or prepositions[0] not in _COMPOUNDING:
        return False
    head = left[0].tail if joints[0].preposition else right[1].tail
    # A glass of wine is not a wine glass.
    return not (prepositions[0] == "of" and "k" in head.word.tags)


def _is_nominalised(verb: Term, _: Term) -> bool:
    return (
        verb.verb
        and verb.partner is not None
        and verb.partner.word.form is not verb.word.form
        and (verb.partner.text.lower().endswith("ing") or not verb.partner.verb)
    )


def _is_complex(span: Span) -> bool:
    inner = span.terms[1:]
    return any(term.lead.conjunction or term.lead.stop for term in inner) or any(
        term.kind is Kind.NEGATION for term in span.terms
    )


def same_role(first: str, second: str, *, loosely: bool = False) -> bool:
    if first == second or frozenset((first, second)) in grammar.KINDRED_PREPOSITIONS:
        return True
    return loosely and first + second in ("of", "about", "for", "on")


def _are_list_items(left: Block, right: Block) -> bool:
    """ "TCP and UDP" and "UDP and TCP"."""
    if not all(map(_is_whole_item, (*left, *right))):
        return False
    return _in_one_list(left[0], right[0]) and _in_one_list(right[1], left[1])


def _is_whole_item(span: Span) -> bool:
    before, after = span.before, span.after
    starts = not span.head.lead.empty or before is _END or before.verb or before.key in ("between", "compare")
    ends = not after.lead.empty or after.verb or after.word.part in ("a", "r") or after.key == "difference"
    actions = any(term.verb or term.verbatim for term in span.terms)
    return starts and ends and not actions and not after.lead.possessive and not span.head.lead.possessive


def _in_one_list(early: Span, late: Span) -> bool:
    leads = [term.lead for term in early.sequence[early.start + 1 : late.end]]
    if any(lead.preposition or lead.auxiliary or lead.relative or lead.stop for lead in leads):
        return False
    # "Ann, a doctor, and Bob" has two items, not three.
    if (
        any(lead.article and lead.pause and not lead.conjunction for lead in leads)
        and not early.head.lead.article
    ):
        return False
    if not (late.head.lead.conjunction or late.head.lead.pause):
        return False
    for term in early.sequence[early.start + 1 :]:
        if term.lead.conjunction:
            return True
        if term.lead.preposition or term.lead.auxiliary or term.lead.stop:
            break
    return False


def _may_cross(mover: Block, crossed: Block) -> bool:
    """Whether `mover` says the same on either side of `crossed`."""
    if _is_inverted_negation(mover, crossed):
        return True
    adverbial = all(map(_is_adverbial, mover))
    if not adverbial and not all(map(_is_phrase, mover)):
        return False
    for own, other in zip(mover, crossed, strict=True):
        if any(_competes(own.head, term) for term in other.terms):
            return False
    if any(span.start == 0 for span in mover):
        return True
    if any(_is_complex(span) or span.head.lead.conjunction or span.head.lead.stop for span in crossed):
        # The conjunction may have stayed in place while two phrases after it changed places.
        return False
    if any(span.before.key in ("compare", "than") or span.head.key == "than" for span in crossed):
        return False
    return adverbial or mover[0].head.kind is Kind.DATE or all(map(_is_phrase, crossed))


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
    predicate = following.verb or following.word.can_be_verb or following.word.part == "a"
    return bool(inverted and plain and predicate and mover[late].head.lead.empty and not subject.tail.verb)


def _is_adverbial(span: Span) -> bool:
    term = span.head
    manner = term.is_adverb and term.text.endswith("ly") and term.text not in _FIXED_ADVERBS
    mobile = manner or term.kind is Kind.DATE or term.key in ("online", "abroad", "now", "again")
    return span.end - span.start == 1 and mobile


def _is_phrase(span: Span) -> bool:
    head = span.head
    opens = head.lead.preposition not in ("", "of") or (
        head.key in grammar.LINKS and span.end - span.start > 1
    )
    after = span.after
    closes = not after.lead.empty or after.key in grammar.LINKS or after.kind is Kind.DATE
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
