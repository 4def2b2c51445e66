"""Values and the memory behind them, merged wherever one may stand for another.

It is a points-to analysis by unification, in which a pointer keeps its offset within a region.
"""

from dataclasses import dataclass, field

from harness.ir.interpreter.syntax import Type


@dataclass(eq=False)
class Cell:
    """A scalar, in a register or in memory. For an aggregate in a register, `target` holds it."""

    merged: "Cell | None" = None
    # `ptr`, or a float type. Empty while it has only been seen as an integer.
    kind: str = ""
    # Something computes with it as an integer, rather than only moving its bits.
    counted: bool = False
    is_bool: bool = False
    target: "Place | None" = None

    @property
    def root(self) -> "Cell":
        found = self
        while found.merged:
            found = found.merged
        if found is not self:
            self.merged = found
        return found

    @property
    def place(self) -> "Place":
        """Where it points."""
        root = self.root
        root.target = (root.target or Place(Region(), 0)).root
        return root.target


@dataclass(eq=False)
class Region:
    # Where its start lies in the region that took it in.
    merged: "Place | None" = None
    # By offset and size.
    cells: dict[tuple[int, int], Cell] = field(default_factory=dict)
    # What a typed pointer or a `getelementptr` says lies at an offset.
    hints: set[tuple[int, Type]] = field(default_factory=set)
    # The start and the stride of each index that varies.
    runs: set[tuple[int, int]] = field(default_factory=set)
    # The start and the size of each block that is copied or filled. A size of 0 is not known.
    spans: set[tuple[int, int]] = field(default_factory=set)
    # What the source calls the field at an offset.
    names: dict[int, str] = field(default_factory=dict)
    # Some of `written`, `freed` and `called`.
    fates: set[str] = field(default_factory=set)
    # The global or the function that it is.
    symbol: str = ""


@dataclass(frozen=True)
class Place:
    region: Region
    offset: int

    def __add__(self, distance: int) -> "Place":
        return Place(self.region, self.offset + distance)

    @property
    def root(self) -> "Place":
        found = self
        while found.region.merged:
            found = found.region.merged + found.offset
        return found

    def cell(self, size: int) -> Cell:
        root = self.root
        return root.region.cells.setdefault((root.offset, size), Cell())


def unify(first: Cell, second: Cell) -> None:
    pending = [(first, second)]
    while pending:
        kept, lost = (cell.root for cell in pending.pop())
        if kept is lost:
            continue
        lost.merged = kept
        kept.kind = kept.kind or lost.kind
        kept.counted |= lost.counted
        kept.is_bool |= lost.is_bool
        if kept.target and lost.target:
            pending += _overlay(kept.target.root, lost.target.root)
        kept.target = kept.target or lost.target


def point(cell: Cell, place: Place) -> None:
    unify(cell, Cell(target=place))


def _overlay(kept: Place, lost: Place) -> list[tuple[Cell, Cell]]:
    """Makes one region of two, and gives the cells that now coincide."""
    if len(kept.region.cells) < len(lost.region.cells):
        kept, lost = lost, kept
    into, other, shift = kept.region, lost.region, kept.offset - lost.offset
    if into is other:  # a pointer that steps
        into.runs |= {(min(kept.offset, lost.offset), abs(shift))} if shift else set()
        return []
    other.merged = Place(into, shift)
    into.hints |= {(at + shift, hint) for at, hint in other.hints}
    into.runs |= {(at + shift, stride) for at, stride in other.runs}
    into.spans |= {(at + shift, size) for at, size in other.spans}
    into.names |= {at + shift: name for at, name in other.names.items()}
    into.fates |= other.fates
    into.symbol = into.symbol or other.symbol
    return [
        (into.cells.setdefault((at + shift, size), cell), cell)
        for (at, size), cell in other.cells.items()
    ]


def copy(source: Place, target: Place, size: int) -> None:
    """What is known of one block holds for the other. A size of 0 is not known."""
    source, target = source.root, target.root

    def distances(start: int, length: int) -> list[int]:
        at = start - source.offset
        return [at] if at >= 0 and (not size or at + length <= size) else []

    for start, hint in list(source.region.hints):
        target.region.hints |= {(target.offset + at, hint) for at in distances(start, hint.size)}
    for start, stride in list(source.region.runs):
        target.region.runs |= {(target.offset + at, stride) for at in distances(start, 2 * stride)}
    for (start, length), cell in list(source.region.cells.items()):
        for at in distances(start, length):
            unify(cell, (target + at).cell(length))
