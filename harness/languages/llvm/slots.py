"""From the facts about a region to the scalars that it holds, and whether they repeat."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from harness.ir.interpreter.syntax import Kind
from harness.languages.llvm.reading import Program, leaves
from harness.languages.llvm.regions import Cell, Place, unify

# How far an array is taken to go that is only a part of what its pointer leads to.
_INNER_ELEMENTS = 64
_FLOAT_SIZES = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "x86_fp80": 16, "fp128": 16}


@dataclass(frozen=True)
class Slot:
    offset: int
    size: int
    # `ptr`, a float type, or empty for an integer.
    kind: str
    # None where only a type says that it is there.
    cell: Cell | None = None

    @property
    def end(self) -> int:
        return self.offset + self.size

    @property
    def is_certain(self) -> bool:
        """An integer that is only moved may hold anything's bits."""
        return bool(self.kind) or not self.cell or self.cell.root.counted

    def clashes(self, other: "Slot") -> bool:
        overlaps = self.offset < other.end and other.offset < self.end
        differs = (self.offset, self.size, self.kind) != (other.offset, other.size, other.kind)
        return overlaps and differs and self.is_certain and other.is_certain


@dataclass(frozen=True)
class Layout:
    slots: tuple[Slot, ...]
    size: int
    # Whether it is one element of a sequence.
    repeats: bool


def at(program: Program, place: Place, may_repeat: bool = True) -> Layout:
    """What lies from `place` on. Whatever lies before it is left out."""
    region, start = place.region, place.offset
    found: list[Slot] = []
    hints = sorted(region.hints, key=lambda hint: (hint[0], repr(hint[1])))
    for offset, hint in hints:
        for inner, leaf in leaves(hint, offset - start):
            if (cell := region.cells.get((start + inner, 8))) and (to := program.pointee(leaf)):
                cell.root.kind = "ptr"
                cell.place.region.hints.add((cell.place.offset, to))
            # Bytes are padding, or only a way to count.
            if leaf.size > 1 or (leaf.size and hint.kind is Kind.STRUCT and len(hint.members) > 1):
                is_integer = leaf.kind is Kind.INTEGER and leaf.name != "ptr"
                found.append(Slot(inner, leaf.size, "" if is_integer else leaf.name))
    found += [
        Slot(offset - start, size, _kind(cell.root.kind, size), cell)
        for (offset, size), cell in sorted(region.cells.items(), key=lambda item: item[0])
    ]
    strides = {stride for _, stride in region.runs}
    slots = _best(slot for slot in found if slot.offset >= 0 or strides)
    if not slots:
        return Layout((), 0, False)
    align = max(slot.size for slot in slots)
    size = max([slots[-1].end, *(hint.size for offset, hint in hints if offset == start)])
    size += -size % align
    if any(not length or offset - start + length > size for offset, length in region.spans):
        strides = strides or {size}
    if strides and may_repeat:
        least = max(math.gcd(*strides), min(slot.size for slot in slots))
        for period in sorted({least, *(stride for stride in strides if stride > least)}):
            if folded := _folded(slots, period):
                return Layout(_simplest(folded, period), _period(folded, period), True)
        runs = sorted((offset - start, stride) for offset, stride in region.runs)
        slots = _best([*slots, *(slot for run in runs for slot in _continued(slots, *run))])
    slots = tuple(slot for slot in slots if slot.offset >= 0)
    return Layout(slots, max([size, *(slot.end + -slot.end % align for slot in slots)]), False)


def _kind(kind: str, size: int) -> str:
    return kind if _FLOAT_SIZES.get(kind, 8) == size else ""


def _best(slots: Iterable[Slot]) -> tuple[Slot, ...]:
    """Of those that overlap, what the code surely touches wins, and then a float or a pointer."""
    kept: dict[int, Slot] = {}
    taken: set[int] = set()
    for slot in sorted(
        slots, key=lambda s: (not (s.cell and s.is_certain), not s.kind, not s.cell)
    ):
        if taken.isdisjoint(covered := range(slot.offset, slot.end)):
            taken.update(covered)
            kept[slot.offset] = slot
        elif (old := kept.get(slot.offset)) and not old.cell and old.size == slot.size:
            kept[slot.offset] = replace(old, cell=slot.cell)
    return tuple(kept[offset] for offset in sorted(kept))


def _folded(slots: Iterable[Slot], period: int) -> tuple[Slot, ...]:
    """Nothing, if they do not repeat at that distance."""
    moved = [replace(slot, offset=slot.offset % period) for slot in slots]
    best = _best(moved)
    if any(slot.end > period or any(map(slot.clashes, best)) for slot in moved):
        return ()
    cells = {slot.offset: slot.cell for slot in best if slot.kind == "ptr"}
    for slot in moved:
        if slot.cell and (cell := cells.get(slot.offset)):
            unify(cell, slot.cell)
    return best


def _is_one_float(slots: tuple[Slot, ...]) -> bool:
    return len({slot.kind for slot in slots}) == 1 and slots[0].kind in _FLOAT_SIZES


def _simplest(slots: tuple[Slot, ...], period: int) -> tuple[Slot, ...]:
    return (replace(slots[0], offset=0),) if _period(slots, period) < period else slots


def _period(slots: tuple[Slot, ...], period: int) -> int:
    """A loop that was unrolled, or that skips, still has plain floats behind it."""
    size = slots[0].size
    is_plain = _is_one_float(slots) and not any(n % size for n in (period, slots[0].offset))
    return size if is_plain else period


def _continued(slots: tuple[Slot, ...], start: int, stride: int) -> Iterator[Slot]:
    element = [slot for slot in slots if start <= slot.offset and slot.end <= start + stride]
    for count in range(1, _INNER_ELEMENTS):
        moved = [replace(slot, offset=slot.offset + count * stride) for slot in element]
        if any(new.clashes(old) for new in moved for old in slots):
            return
        yield from moved
