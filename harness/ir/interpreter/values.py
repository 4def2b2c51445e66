"""What a register holds, and what a run keeps.

A number that no input has touched is a plain `float`, or an unsigned `int`; a pointer is an
integer. Any other is a `Node`, a `Test` or `Bits`. A vector or an aggregate is a list.
"""

import ctypes
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count
from typing import Any

Value = Any
_SERIALS = count()


class Declined(Exception):
    """The interpreter does not know how to go on. The message says why."""


class Trapped(Exception):
    """The program panics, aborts or faults."""


class Mark(Enum):
    # A float rounded to a whole number. The chain rule stops; the edge has the slope from afar.
    STEP = auto()
    # Arithmetic on the bits of a float. The chain rule stops, and no slope is known.
    BITS = auto()
    # Integer arithmetic whose edges are only good for a guess, such as a remainder.
    ROUGH = auto()
    # `abs`, `min` or `max` at its tie. The edges are the mean of the two sides.
    KINK = auto()
    # The usual formulas for this slope subtract numbers that may be nearly equal.
    CANCELS = auto()
    # What a select gave: a copy of one of its operands.
    SELECTED = auto()
    # A copy, written to memory that is being watched. The chain rule stops.
    WATCHED = auto()


class Node:
    """A number, and its slope by each number that it was computed from."""

    __slots__ = ("edges", "is_f32", "mark", "serial", "value")

    def __init__(
        self,
        value: Value,
        edges: Sequence[tuple["Node", float]] = (),
        is_f32: bool = False,
        mark: Mark | None = None,
    ) -> None:
        self.value, self.edges, self.is_f32, self.mark = value, edges, is_f32, mark
        self.serial = next(_SERIALS)


class Test:
    """A comparison of `operands`, or an `and`, `or` or `not` of them."""

    __slots__ = ("bits", "operands", "relation", "value")
    __test__ = False

    def __init__(self, value: int, relation: str, operands: Sequence[Value], bits: int = 0) -> None:
        # `bits` is the width of the integers that are compared, and 0 for floats.
        self.value, self.relation, self.operands, self.bits = int(value), relation, operands, bits

    @property
    def is_logic(self) -> bool:
        return self.relation in ("and", "or", "not")

    @property
    def sides(self) -> list[float]:
        return [signed(plain(x), self.bits) if self.bits else plain(x) for x in self.operands]


class Bits:
    """An integer that carries other numbers. Each byte is tagged with the one that it is from."""

    __slots__ = ("tags", "value")

    def __init__(self, value: int, tags: list[Value]) -> None:
        self.value, self.tags = value, tags


@dataclass(eq=False)
class Site:
    """An instruction that goes one of several ways, which are numbered. False is 0, and true 1."""

    function: str
    # Where it is in the module's text.
    offset: int = 0
    # The `!dbg` nodes of the instruction and of its condition.
    places: tuple[str, ...] = ()
    # Those of the code that only this way leads to.
    beyond: dict[int, list[str]] = field(default_factory=dict)
    # The ways that can lead to a return.
    ways: frozenset[int] = frozenset((0, 1))
    # Of a switch: a number that leads to each way, and its width.
    cases: dict[int, int] = field(default_factory=dict)
    bits: int = 0
    # Not a branch or a select, but the choice inside `max`, a cast of a truth value or an index.
    is_implicit: bool = False


# Where, which way, and on what.
Decision = tuple[Site, int, Value]


def plain(value: Value) -> Value:
    return value if type(value) is float or type(value) is int else value.value


def original(value: Value) -> Value:
    while type(value) is Node and value.mark is Mark.SELECTED and value.edges:
        value = value.edges[0][0]
    return value


def signed(number: int, bits: int) -> int:
    return number - (number >> (bits - 1) << bits)


def to_f32(number: float) -> float:
    return ctypes.c_float(number).value


def derived(
    value: Value, *terms: tuple[Value, float], is_f32: bool = False, mark: Mark | None = None
) -> Value:
    """`value`, with its slope by each operand that is a Node."""
    edges = [term for term in terms if type(term[0]) is Node]
    return Node(value, edges, is_f32, mark) if edges else value


def comparisons(conditions: Sequence[Value]) -> Iterator[Test]:
    """Each one that the conditions are made of, once."""
    pending, seen = [each for each in conditions if type(each) is Test], set()
    while pending:
        if (test := pending.pop()) not in seen:
            seen.add(test)
            if test.is_logic:
                pending += (each for each in test.operands if type(each) is Test)
            else:
                yield test
