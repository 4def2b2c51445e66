"""A point as the numbers that an entry takes, and what each of them is."""

import math
import struct
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from itertools import accumulate

from harness.base.text import one_line
from harness.model import signatures as model
from harness.model.signatures import Array, Built, Choice, Function, Record, Scalar, Slice, Type

RETURN = -1
COUNT = Scalar("usize")
_LARGEST_F32 = 3.4028234663852886e38


def rounded(number: float, of: Scalar) -> float:
    if of.name != "f32":
        return number
    if abs(number) > _LARGEST_F32:
        return math.copysign(math.inf, number)
    return float(struct.unpack("f", struct.pack("f", number))[0])


def length_label(label: str) -> str:
    return f"len({label})"


def variant_label(label: str) -> str:
    return f"variant({label})"


class Role(Enum):
    FLOAT = auto()
    INTEGER = auto()
    FLAG = auto()
    LENGTH = auto()
    # The length of what a bare pointer points to, which the function cannot see.
    ROOM = auto()
    VARIANT = auto()


_SHAPING = (Role.LENGTH, Role.ROOM, Role.VARIANT)


@dataclass(slots=True, eq=False)
class Leaf:
    """One number in an argument or in the return value. A point makes each of its own once."""

    # The argument's position, or RETURN.
    owner: int
    index: int
    label: str
    type: Scalar
    role: Role = Role.FLOAT
    # Its place among the numbers that are given of its owner. A constructor's argument has none.
    shown: int | None = None
    # A constructor made it, so it is not drawn.
    is_made: bool = False
    # For a variant or a flag, how many there are.
    choices: int = 2


@dataclass
class _Walk:
    """Names the numbers of a value as it reads them."""

    owner: int
    numbers: Iterator[float]
    # Where constructors' results come from. None where they are left out.
    made: Iterator[float] | None
    # For what is given, which holds no constructor's arguments.
    is_given: bool = False
    leaves: list[Leaf] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    shown: int = 0
    is_hidden: bool = False
    is_made: bool = False

    def _read(self, label: str, of: Scalar, role: Role, choices: int = 2) -> float:
        self.values.append(next(self.made if self.is_made and self.made else self.numbers))
        shown = None if self.is_hidden else self.shown
        self.shown += not self.is_hidden
        leaf = Leaf(self.owner, len(self.leaves), label, of, role, shown, self.is_made, choices)
        self.leaves.append(leaf)
        return self.values[-1]

    def value(self, of: Type, label: str) -> None:
        match of:
            case Scalar():
                role = Role.FLAG if of.name == "bool" else Role.INTEGER
                self._read(label, of, Role.FLOAT if of.is_float else role)
            case Array() | Slice():
                if isinstance(of, Array):
                    length = float(of.length)
                else:
                    role = Role.LENGTH if of.sized else Role.ROOM
                    length = self._read(length_label(label), COUNT, role)
                for index in range(int(length) if has_numbers(of.element) else 0):
                    self.value(of.element, f"{label}[{index}]")
            case Record():
                for name, inner in of.fields:
                    self.value(inner, f"{label}.{name}")
            case Choice():
                at = self._read(variant_label(label), COUNT, Role.VARIANT, len(of.variants))
                variant = of.variants[int(at)]
                self.value(variant, f"{label}.{variant.name}")
            case Built():
                was = self.is_hidden
                self.is_hidden = True
                self.value(model.UNIT if self.is_given else of.arguments, label)
                self.is_hidden, self.is_made = was, True
                self.value(of.value if self.made else model.UNIT, label)
                self.is_made = False
            case model.Pointer():
                self.value(of.target, label)


def has_numbers(of: Type) -> bool:
    return isinstance(of, Scalar) or bool(model.size(of)) or not model.is_fixed(of)


@dataclass(frozen=True)
class Point:
    function: Function
    # For each argument, what an entry takes of it; but not the length of one that `is_sequence`.
    values: tuple[tuple[float, ...], ...]
    # What constructors make of their arguments is still missing.
    is_sketch: bool = False
    # What the function returned, where that has no fixed shape.
    returned: tuple[float, ...] = field(default=(), compare=False)

    def _walk(self, at: int, made: Iterator[float] | None = None) -> tuple[_Walk, int]:
        parameter, numbers = self.function.parameters[at], iter(self.values[at])
        walk, length = _Walk(at, numbers, made or (None if self.is_sketch else numbers)), 0
        if not parameter.is_sequence:
            walk.value(parameter.type, parameter.name)
        while parameter.is_sequence and numbers.__length_hint__():  # type: ignore[attr-defined]
            walk.value(parameter.type, f"{parameter.name}[{length}]")
            length += 1
        return walk, length

    @cached_property
    def _walks(self) -> list[tuple[_Walk, int]]:
        return [self._walk(at) for at in range(len(self.values))]

    def length(self, at: int) -> int:
        return self._walks[at][1] if self.function.parameters[at].is_sequence else 1

    @cached_property
    def leaves(self) -> dict[int, list[Leaf]]:
        """By owner."""
        of = self.function.returns
        returned = _given(of, self.returned or ([0.0] * model.size(of) * model.is_fixed(of)))
        return {RETURN: returned.leaves if returned else []} | {
            at: walk.leaves for at, (walk, _) in enumerate(self._walks)
        }

    @cached_property
    def given(self) -> dict[int, list[Leaf]]:
        """By owner, those that an entry gives."""
        return {at: [x for x in own if x.shown is not None] for at, own in self.leaves.items()}

    @cached_property
    def floats(self) -> dict[int, list[Leaf]]:
        """By owner, those that have a derivative."""
        return {at: [x for x in own if x.role is Role.FLOAT] for at, own in self.given.items()}

    @cached_property
    def output_owners(self) -> list[int]:
        return [RETURN, *(at for at, p in enumerate(self.function.parameters) if p.mutable)]

    @cached_property
    def outputs(self) -> list[Leaf]:
        """What the function's own entry gives, in order."""
        return [leaf for owner in self.output_owners for leaf in self.given[owner]]

    @cached_property
    def output_starts(self) -> dict[int, int]:
        sizes = (len(self.given[owner]) for owner in self.output_owners)
        return dict(zip(self.output_owners, accumulate(sizes, initial=0), strict=False))

    def argument(self, at: int) -> list[float]:
        """As an entry takes it."""
        is_sequence = self.function.parameters[at].is_sequence
        return [*([self.length(at)] if is_sequence else []), *self.values[at]]

    @cached_property
    def call(self) -> "array[float]":
        """What the function's own entry takes."""
        numbers = array("d")
        for at in range(len(self.values)):
            numbers.fromlist(self.argument(at))
        return numbers

    @cached_property
    def starts(self) -> list[int]:
        """Where each argument's `values` are in `call`."""
        pairs = list(zip(self.function.parameters, self.values, strict=True))
        ends = accumulate(p.is_sequence + len(own) for p, own in pairs)
        return [end - len(own) for end, own in zip(ends, self.values, strict=True)]

    @cached_property
    def taken(self) -> list[Leaf]:
        """One for each number of `call`."""
        found = []
        for at, parameter in enumerate(self.function.parameters):
            if parameter.is_sequence:
                role = Role.ROOM if parameter.passing is model.Passing.POINTER else Role.LENGTH
                found.append(Leaf(at, -1, length_label(parameter.name), COUNT, role))
            found += self.leaves[at]
        return found

    @cached_property
    def drawn(self) -> dict[str, float]:
        """By label, the numbers that it was made from."""
        return {x.label: n for x, n in zip(self.taken, self.call, strict=True) if not x.is_made}

    def positions(self, *roles: Role) -> frozenset[int]:
        """In `call`."""
        return frozenset(at for at, leaf in enumerate(self.taken) if leaf.role in roles)

    @cached_property
    def whole(self) -> frozenset[int]:
        return self.positions(Role.INTEGER, Role.FLAG, *_SHAPING)

    @cached_property
    def lengths(self) -> frozenset[int]:
        return self.positions(Role.LENGTH, Role.ROOM)

    def calls_with(self, leaf: Leaf, numbers: Iterable[float]) -> Iterator["array[float]"]:
        """`call`, with each of `numbers` in the place of `leaf`."""
        for number in numbers:
            changed = self.call[:]
            changed[self.starts[leaf.owner] + leaf.index] = number
            yield changed

    def completed(self, answer: Sequence[float]) -> "Point":
        """Of a sketch, given its answer, which starts with what the constructors made."""
        made = iter(answer)
        values = (tuple(self._walk(at, made)[0].values) for at in range(len(self.values)))
        return Point(self.function, tuple(values))

    def returning(self, answer: Sequence[float]) -> "Point":
        """It, with the shape of the return value at the start of `answer`."""
        if model.is_fixed(self.function.returns):
            return self
        walk = _given(self.function.returns, answer)
        return replace(self, returned=tuple(walk.values)) if walk else self

    @cached_property
    def shape(self) -> list[tuple[int, float]]:
        """The places in an answer that hold lengths and variants, and what they must hold."""
        return [
            (at, (self.returned if x.owner == RETURN else self.values[x.owner])[x.index])
            for at, x in enumerate(self.outputs)
            if x.role in _SHAPING
        ]

    def fits(self, answer: Sequence[float]) -> bool:
        """Whether an answer of the function's own entry has the shape of `outputs`."""
        return len(answer) == len(self.outputs) and all(answer[at] == n for at, n in self.shape)

    @property
    def _outline(self) -> str:
        """Its scalars and its outer lengths."""
        words = []
        for at, parameter in enumerate(self.function.parameters):
            of = parameter.type
            if (count := self.drawn.get(length_label(parameter.name))) is not None:
                words.append(f"{parameter.name}=[_; {int(count)}]")
            elif isinstance(of, Scalar):
                words.append(f"{parameter.name}={_shortest(self.values[at][0], of)}")
            else:
                words.append(f"{parameter.name}=_")
        return ", ".join(words)

    def briefly(self, width: int) -> str:
        return one_line(str(self) if len(self.call) <= width else self._outline, width)

    def __str__(self) -> str:
        """As a directive would give it."""
        words = []
        for at, parameter in enumerate(self.function.parameters):
            whole = Array(parameter.type, self.length(at))
            drawn = (self.values[at][x.index] for x in self.leaves[at] if not x.is_made)
            spelt = _spelt(whole if parameter.is_sequence else parameter.type, drawn)
            words.append(f"{parameter.name}={spelt}")
        return ", ".join(words)


def _given(of: Type, numbers: Sequence[float]) -> _Walk | None:
    """The return value at the start of `numbers`, if there is a whole one."""
    walk = _Walk(RETURN, source := iter(numbers), source, is_given=True)
    try:
        walk.value(of, "return")
    except (StopIteration, IndexError, ValueError, OverflowError):
        return None
    return walk


def _spelt(of: Type, numbers: Iterator[float]) -> str:
    match of:
        case Scalar():
            return _shortest(next(numbers), of)
        case model.Pointer():
            return _spelt(of.target, numbers)
        case Choice() | Built():
            record = of.arguments if isinstance(of, Built) else of.variants[int(next(numbers))]
            name = of.constructor if isinstance(of, Built) else record.name
            return f"{name}({', '.join(_spelt(inner, numbers) for _, inner in record.fields)})"
        case Slice():
            return _spelt(Array(of.element, int(next(numbers))), numbers)
        case _ if model.is_fixed(of):
            words = [_shortest(next(numbers), leaf) for _, leaf in model.leaves(of)]
        case Array():
            words = [_spelt(of.element, numbers) for _ in range(of.length)]
        case _:
            words = [_spelt(inner, numbers) for inner in model.parts(of)]
    return f"[{', '.join(words)}]"


def _shortest(number: float, of: Scalar) -> str:
    """With the fewest digits that give it back."""
    if not of.is_float:
        return str(bool(number)).lower() if of.name == "bool" else str(int(number))
    shortened = (float(f"{number:.{digits}g}") for digits in range(1, 18))
    return repr(next(short for short in shortened if rounded(short, of) == number))
