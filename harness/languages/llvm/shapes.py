"""The types of a function's values for the check, each with where its numbers lie in memory."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from harness.base import limits
from harness.ir.interpreter import syntax
from harness.ir.interpreter.syntax import Kind
from harness.ir.interpreter.values import Declined
from harness.languages.llvm import slots
from harness.languages.llvm.reading import leaves
from harness.languages.llvm.regions import Cell, Place, Region
from harness.languages.llvm.slots import Slot
from harness.languages.llvm.usage import Usage
from harness.model.signatures import (
    Array,
    CannotDrive,
    Opaque,
    Pointer,
    Record,
    Scalar,
    Slice,
    Type,
    floats,
    parts,
)

TYPES = {
    "double": "f64",
    "float": "f32",
    "i1": "bool",
    **{f"i{n}": f"i{n}" for n in (8, 16, 32, 64)},
}
_SPELLINGS = {rust: llvm for llvm, rust in TYPES.items()}
_WIDER = {"x86_fp80": "f64", "fp128": "f64", "i128": "i64"}
# What a directive may write for a type of LLVM's.
_ALIASES = {
    "f32": "float",
    "f64": "double",
    "bool": "i1",
    "char": "i8",
    "short": "i16",
    **dict.fromkeys(("int", "unsigned", "int32_t", "uint32_t", "u32"), "i32"),
    **dict.fromkeys(("long", "size_t", "int64_t", "uint64_t", "u64", "usize"), "i64"),
}
# The regions through which a pointer was reached.
_Above = tuple[Region, ...]
_RECURSION = 3
NULL = Opaque("null")
# Memory that the function is given and never looks at.
UNUSED = Opaque("unused")
# An argument that points just past the sequence before it.
END = Opaque("end")
# A part of a result that is not looked at.
SKIPPED = Opaque("skipped")


@dataclass(frozen=True, slots=True)
class Stored(Scalar):
    """A number that is held in another type than the check's."""

    spelling: str


@dataclass(frozen=True, slots=True)
class Struct(Record):
    offsets: tuple[int, ...]
    size: int


@dataclass(frozen=True, slots=True)
class Range(Slice):
    """A pointer, and after it one to its end, as in a `std::vector`."""

    size: int = 16


@dataclass(frozen=True, slots=True)
class Sum(Scalar):
    """A returned aggregate in reverse mode, where Enzyme seeds each of its floats with 1."""

    parts: Type


def spelling(of: Scalar) -> str:
    return of.spelling if isinstance(of, Stored) else _SPELLINGS[of.name]


def bytes_of(of: Type) -> int:
    if isinstance(of, Scalar):
        held = syntax.scalar(spelling(of))
        assert held
        return held.size
    if isinstance(of, Array):
        return of.length * bytes_of(of.element)
    return of.size if isinstance(of, Struct | Range) else 8


def number(spelt: str) -> Scalar:
    if spelt in TYPES:
        return Scalar(TYPES[spelt])
    if spelt not in _WIDER:
        raise CannotDrive(f"the check has no numbers of the type `{spelt}`")
    return Stored(_WIDER[spelt], spelt)


def with_whole_floats(of: Type) -> Type:
    """With the floats that it holds directly drawn as integers, so that nothing varies them."""
    match of:
        case Scalar() if of.is_float:
            return Stored("i8", spelling(of))
        case Array():
            return replace(of, element=with_whole_floats(of.element))
        case Record():
            return replace(of, fields=tuple((n, with_whole_floats(t)) for n, t in of.fields))
    return of


class Shaper:
    """`declared` has the types that directives give, by path. Its methods raise CannotDrive."""

    def __init__(self, usage: Usage, declared: Mapping[str, str], names_fields: bool) -> None:
        self._usage, self._program = usage, usage.program
        self._declared, self._names_fields = declared, names_fields
        self._fields = 0
        self.paths: set[str] = set()
        # The paths of the pointers whose memory the function writes.
        self.written: set[str] = set()
        # Those of the pointers whose memory is only copied, or handed to what the module lacks.
        self.unknown: set[str] = set()
        # For each pointer's path, what it leads to.
        self.regions: dict[str, Region] = {}
        # Those of constant arguments. Enzyme returns a pointer into one as its own shadow.
        self.constant: set[Region] = set()

    def value(self, of: syntax.Type, cell: Cell, path: str, above: _Above = ()) -> Type:
        """For a value that is passed or returned in registers."""
        if of.kind in (Kind.STRUCT, Kind.ARRAY, Kind.VECTOR):
            return self.held(of, cell.place, path, above)
        is_integer = of.kind is Kind.INTEGER and of.name != "ptr"
        kind = cell.root.kind if is_integer and of.size in (4, 8) else of.name
        if not kind or (is_integer and (kind == of.name or _size(kind) != of.size)):
            return number(of.name)
        return self._leaf(Slot(0, of.size, kind, cell), path, above)

    def held(self, of: syntax.Type, place: Place, path: str, above: _Above = ()) -> Type:
        """For one value of a known type, at `place`."""
        if of.size > 8 * limits.POINTER_FIELDS:
            raise CannotDrive(f"`{path}` has more than {limits.POINTER_FIELDS} fields")
        found = {slot.offset: slot for slot in slots.at(self._program, place, False).slots}
        members = []
        for offset, leaf in leaves(of, most=limits.POINTER_FIELDS):
            kind = "" if leaf.kind is Kind.INTEGER and leaf.name != "ptr" else leaf.name
            used = found.get(offset)
            fits = used and used.size == leaf.size and kind in ("", used.kind)
            members.append(used if used and fits else Slot(offset, leaf.size, kind))
        return self._record(slots.Layout(tuple(members), of.size, False), place, path, above)

    def ends_a_range(self, before: Cell | None, cell: Cell | None) -> bool:
        if not (before and cell and before.root.kind == cell.root.kind == "ptr"):
            return False
        place = cell.place
        is_read = any(offset >= place.offset for offset, _ in place.region.cells)
        return not is_read and self._usage.are_compared(before, cell)

    def _leaf(self, slot: Slot, path: str, above: _Above) -> Type:
        if slot.kind == "ptr":
            return self._pointer(slot.cell, path, above)
        if not slot.kind and slot.cell and slot.cell.root.is_bool:
            return Stored("bool", f"i{8 * slot.size}")
        return number(slot.kind or f"i{8 * slot.size}")

    def _pointer(self, cell: Cell | None, path: str, above: _Above) -> Type:
        if not cell:
            return NULL
        place = cell.place
        region = self.regions[path] = place.region
        if path.partition(".")[0] == "return" and region in self.constant:
            return SKIPPED
        # A list or a tree ends after a few nodes, each of which has all that it points to.
        if above.count(region) >= _RECURSION or len({*above, region}) > limits.POINTER_DEPTH:
            return NULL
        if "called" in region.fates:
            raise CannotDrive(f"it calls through `{path}`, and the driver has no function for that")
        if "freed" in region.fates:
            raise CannotDrive(f"it frees `{path}`, so that the driver could not read it")
        if "written" in region.fates or not self._usage.is_complete:
            self.written.add(path)
        # An element has its sequence's path, and a type that is declared is the outermost's.
        if path in self._declared and path not in self.paths:
            self.paths.add(path)
            return self._as_declared(path)
        layout = slots.at(self._program, place)
        reads_before = any(offset < place.offset for offset, _ in region.cells)
        if reads_before and not (layout.repeats or path.startswith("return")):
            raise CannotDrive(f"it reads memory that lies before `{path}`")
        if not layout.slots:
            self.unknown |= {path} if region.spans else set()
            return UNUSED if not above or region.spans else NULL
        self._fields += len(layout.slots)
        if self._fields > limits.POINTER_FIELDS:
            raise CannotDrive(f"its arguments have more than {limits.POINTER_FIELDS} fields")
        target = self._record(layout, place, path, (*above, region))
        if region.spans and not floats(target) and not any(s.is_certain for s in layout.slots):
            self.unknown.add(path)
        return Slice(target, sized=False) if layout.repeats else Pointer(target)

    def _record(self, layout: slots.Layout, place: Place, path: str, above: _Above) -> Type:
        # A pointer that nothing touches needs no value.
        every = [slot for slot in layout.slots if slot.cell or slot.kind != "ptr"]
        starts = {
            first.offset
            for first, last in pairwise(every)
            if first.end == last.offset and self.ends_a_range(first.cell, last.cell)
        }
        members = [slot for slot in every if slot.offset - 8 not in starts]
        names = self._field_names(members, place)
        is_alone = [slot.offset for slot in members] == [0] and names[0].isdigit()
        if is_alone and starts:
            return Range(element_of(self._leaf(members[0], path, above)), size=layout.size)
        if is_alone and members[0].size == layout.size:
            return self._leaf(members[0], path, above)
        fields = [
            Range(element_of(field)) if slot.offset in starts else field
            for slot, name in zip(members, names, strict=True)
            for field in [self._leaf(slot, f"{path}.{name}", above)]
        ]
        return _struct(names, fields, [slot.offset for slot in members], layout.size)

    def _field_names(self, members: Sequence[Slot], place: Place) -> list[str]:
        known = place.region.names if self._names_fields else {}
        names = [known.get(place.offset + slot.offset, "") for slot in members]
        return [
            name if name.isidentifier() and names.count(name) == 1 else str(at)
            for at, name in enumerate(names)
        ]

    def _as_declared(self, path: str) -> Type:
        text = self._declared[path]
        words = re.findall(r'%"[^"]*"|[%\w.$]+|\S', text)
        tokens = self._program.tokens([_ALIASES.get(word, word) for word in words])
        try:
            of, spelt = tokens.spelt_type()
            if len(spelt) != len(words) or not 0 < of.size <= 8 * limits.POINTER_FIELDS:
                raise tokens.unreadable()
            # `x: double` and `x: double*` say the same.
            element = self._program.pointee(of) or of
            target = self._spelt(element, 1)
        except Declined:
            raise CannotDrive(
                f"`{text[:80]}` is no type for `{path}`; write one such as `double`, `i32`, "
                "`[3 x float]` or `{double*, i64}`"
            ) from None
        return Pointer(target) if path == "return" else Slice(target, sized=False)

    def _spelt(self, of: syntax.Type, depth: int) -> Type:
        if of.kind is Kind.STRUCT:
            fields = [self._spelt(member, depth) for member in of.members]
            return _struct([*map(str, range(len(fields)))], fields, of.offsets, of.size)
        if of.members:
            return Array(self._spelt(of.members[0], depth), of.count)
        if of.name != "ptr":
            return number(of.name)
        pointee = self._program.pointee(of) if depth < limits.POINTER_DEPTH else None
        return Slice(self._spelt(pointee, depth + 1), sized=False) if pointee else NULL


def element_of(pointer: Type) -> Type:
    """Words, for a range of which only the length is used."""
    return [Scalar("i64"), *parts(pointer)][-1]


def _size(kind: str) -> int:
    return held.size if (held := syntax.scalar(kind)) else 0


def _struct(
    names: Sequence[str], fields: Sequence[Type], offsets: Sequence[int], size: int
) -> Type:
    step = bytes_of(fields[0]) if fields else 0
    is_even = [*offsets] == [at * step for at in range(len(fields))]
    is_plain = len(set(fields)) == 1 and isinstance(fields[0], Scalar) and "".join(names).isdigit()
    if is_plain and is_even and size == step * len(fields):
        return Array(fields[0], len(fields))
    return Struct("", tuple(zip(names, fields, strict=True)), tuple(offsets), size)
