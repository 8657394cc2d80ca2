"""A kernel's machine code, whatever the vendor: its loops, and the mix of instructions in them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto


class Kind(Enum):
    MATRIX = auto()
    DOT = auto()
    MULTIPLY_ADD = auto()
    VECTOR = auto()
    """Any other arithmetic on every lane."""
    SHARED_LOAD = auto()
    GLOBAL_LOAD = auto()
    OTHER = auto()


PRODUCTS = Kind.MATRIX, Kind.DOT, Kind.MULTIPLY_ADD


@dataclass(frozen=True)
class Instruction:
    kind: Kind
    signal: int | None = None
    """The counter that shows when its result is there."""
    awaited: frozenset[int] = frozenset()


@dataclass(eq=False)
class Block:
    """Instructions that always run together."""

    instructions: list[Instruction] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list)


class Listing:
    """Builds blocks from a listing that is read line by line."""

    def __init__(self) -> None:
        self.blocks = [Block()]
        self._labelled: dict[str, Block] = {}

    def add(self, instruction: Instruction) -> None:
        self.blocks[-1].instructions.append(instruction)

    def label(self, name: str) -> None:
        self._start(self._labelled.setdefault(name, Block()))

    def branch(self, label: str | None, is_conditional: bool) -> None:
        """With no label, it ends the kernel."""
        if label:
            self.blocks[-1].successors.append(self._labelled.setdefault(label, Block()))
        self._start(Block(), falls_through=is_conditional)

    def _start(self, block: Block, falls_through: bool = True) -> None:
        if falls_through:
            self.blocks[-1].successors.append(block)
        self.blocks.append(block)


@dataclass(frozen=True)
class Mix:
    counts: Counter[Kind]
    waits: int
    """How often it stops for global loads. All that were issued before a wait share it."""

    @property
    def products(self) -> tuple[int, ...]:
        return tuple(self.counts[kind] for kind in PRODUCTS)

    @property
    def arithmetic(self) -> int:
        return sum(self.products) + self.counts[Kind.VECTOR]


def _count_waits(instructions: Iterable[Instruction], in_flight: set[int | None]) -> int:
    waits = 0
    for instruction in instructions:
        if in_flight & instruction.awaited:
            waits += 1
            in_flight.clear()
        if instruction.kind is Kind.GLOBAL_LOAD:
            in_flight.add(instruction.signal)
    return waits


def mix_of(blocks: Iterable[Block], repeats: bool = False) -> Mix:
    instructions = [instruction for block in blocks for instruction in block.instructions]
    in_flight: set[int | None] = set()
    if repeats:  # A turn may wait for what the one before it loaded.
        _count_waits(instructions, in_flight)
    return Mix(Counter(each.kind for each in instructions), _count_waits(instructions, in_flight))


def _jumps_back(entry: Block) -> Iterator[tuple[Block, Block]]:
    """Each edge to a block that is on the way from the entry. Listings do not keep loops in one piece."""
    seen, path = {entry}, {entry: iter(entry.successors)}
    while path:
        block = next(reversed(path))
        successor = next(path[block], None)
        if successor is None:
            del path[block]
        elif successor in path:
            yield block, successor
        elif successor not in seen:
            seen.add(successor)
            path[successor] = iter(successor.successors)


def _loops(blocks: Sequence[Block]) -> Iterable[set[Block]]:
    predecessors: dict[Block, list[Block]] = {block: [] for block in blocks}
    for block in blocks:
        for successor in block.successors:
            predecessors[successor].append(block)
    bodies: dict[Block, set[Block]] = {}
    for last, header in _jumps_back(blocks[0]):
        body, found = bodies.setdefault(header, {header}), {last}
        while found := found - body:
            body |= found
            found = {earlier for block in found for earlier in predecessors[block]}
    return bodies.values()


def inner_loop(blocks: Sequence[Block]) -> Mix | None:
    """One turn of the loop that has the most products of its own, with every branch in it taken."""
    loops = _loops(blocks)
    own_blocks = (loop.difference(*(inner for inner in loops if inner < loop)) for loop in loops)
    mixes = (mix_of((block for block in blocks if block in own), repeats=True) for own in own_blocks)
    return max(mixes, key=lambda mix: (mix.products, mix.arithmetic), default=None)
