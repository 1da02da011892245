"""Word order. Any two blocks that change places need a harmless explanation."""

from dataclasses import dataclass, field
from itertools import combinations

from turnkeep.v1 import cache_pb2

from . import grammar, moves
from .alignment import Alignment
from .blocks import Block, find_blocks
from .refusal import Difference
from .terms import Term
from .tokens import Kind

# More rearrangement than this is refused unexamined, which keeps the cost linear.
_MOST_BLOCKS = 16


@dataclass(slots=True)
class Order:
    blocks: list[Block]
    unexplained: list[tuple[Block, Block]] = field(default_factory=list)
    # First-prompt terms whose lead belongs to the place, so that it rightly changed when they moved.
    relinked: set[Term] = field(default_factory=set)


def compare_order(alignment: Alignment) -> Order:
    order = Order(find_blocks(alignment))
    if not 1 < len(order.blocks) <= _MOST_BLOCKS:
        return order
    lists_are_ordered = alignment.first.has(grammar.ORDERING)
    for left, right in combinations(order.blocks, 2):
        if left[1].start < right[1].start:
            continue
        listed = not lists_are_ordered and moves.are_list_items(left, right)
        if listed or moves.are_rejoined(left, right):
            order.relinked |= {left[0].head, right[0].head}
        elif not (moves.may_cross(left, right) or moves.may_cross(right, left)):
            order.unexplained.append((left, right))
    return order


def scrambled(order: Order) -> Difference | None:
    if len(order.blocks) <= _MOST_BLOCKS:
        return None
    first, second = order.blocks[0]
    return Difference.of(cache_pb2.REFUSAL_REASON_DIRECTION, first.sequence, second.sequence)


def swap(left: Block, right: Block) -> Difference:
    negated = Kind.NEGATION in (left[0].tail.kind, right[0].tail.kind)
    reason = cache_pb2.REFUSAL_REASON_NEGATION if negated else cache_pb2.REFUSAL_REASON_DIRECTION
    one, other = (" ".join(term.text for term in block[0].terms) for block in (left, right))
    return Difference(reason, f"{one} … {other}", f"{other} … {one}")


def reordered_literals(alignment: Alignment) -> Difference | None:
    """Numbers keep their order, and so does every piece of code or of a formula."""
    for reason, kinds in (
        (cache_pb2.REFUSAL_REASON_NUMBER, (Kind.NUMBER,)),
        (cache_pb2.REFUSAL_REASON_SYMBOL, (Kind.NUMBER, Kind.SYMBOL)),
    ):
        first = [
            term
            for term, other in alignment.pairs()
            if (term.kind in kinds and other.kind in kinds)
            or (term.verbatim and other.verbatim and Kind.SYMBOL in kinds)
        ]
        partners = {term.partner for term in first}
        second = [term for term in alignment.second.terms if term in partners]
        if [term.key for term in first] != [term.key for term in second]:
            return Difference.of(reason, first, second)
    return None
