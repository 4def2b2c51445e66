"""Points: a number for each scalar in a function's arguments, given by a directive or drawn."""

import math
import struct
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

from harness.base.errors import did_you_mean
from harness.checks.gradients.request import Item, Range, Request
from harness.model import signatures as model
from harness.model.signatures import Function, Parameter, Scalar

RETURN = -1
_LARGEST_F32 = 3.4028234663852886e38
_LARGEST_INTEGER = 2**53
# The magnitudes of successive pairs of points, so that both sides of a threshold near 1 are met.
_USUAL_SIZES = ((0.1, 2.0), (0.5, 4.0), (0.05, 1.0), (0.1, 2.0))
_RARER_SIZES = ((0.1, 2.0), (0.05, 0.95), (1.05, 4.0), (0.01, 0.1), (5.0, 100.0))
_USUAL_LENGTHS = (4, 3, 5, 6)
# For successive points. 0 and 1 take a loop's short ways out.
_USUAL_INTEGERS = ((2, 3), (2, 3), (1,), (1, 2, 3), (3, 4), (2, 3), (0,), (0, 1, 2))
_RARER_LENGTHS = (1, 2, 2, 3, 3, 4, 4, 5, 6, 6, 7, 8, 8, 9, 9, 10, 12, 16, 32)


def rounded(number: float, of: Scalar) -> float:
    if of.name != "f32":
        return number
    if abs(number) > _LARGEST_F32:
        return math.copysign(math.inf, number)
    return float(struct.unpack("f", struct.pack("f", number))[0])


@dataclass(frozen=True, slots=True, eq=False)
class Leaf:
    """One scalar in an argument or in the return value. A point makes each of its own once."""

    # The argument's position, or RETURN.
    owner: int
    index: int
    label: str
    type: Scalar


@dataclass(frozen=True)
class Point:
    function: Function
    values: tuple[tuple[float, ...], ...]

    def length(self, at: int) -> int:
        return len(self.values[at]) // max(1, model.size(self.function.parameters[at].type))

    @cached_property
    def leaves(self) -> dict[int, list[Leaf]]:
        """By owner."""
        found = {RETURN: list(model.leaves(self.function.returns, "return"))}
        for at, parameter in enumerate(self.function.parameters):
            found[at] = list(_leaves(parameter, self.length(at)))
        return {
            owner: [Leaf(owner, index, *leaf) for index, leaf in enumerate(named)]
            for owner, named in found.items()
        }

    @cached_property
    def outputs(self) -> list[Leaf]:
        """What the function's own entry gives, in order."""
        mutable = [at for at, p in enumerate(self.function.parameters) if p.mutable]
        return [leaf for owner in (RETURN, *mutable) for leaf in self.leaves[owner]]

    def argument(self, at: int) -> list[float]:
        """As an entry takes it."""
        is_sequence = self.function.parameters[at].is_sequence
        return [*([self.length(at)] if is_sequence else []), *self.values[at]]

    @cached_property
    def call(self) -> "array[float]":
        """What the function's own entry takes."""
        return array(
            "d", [number for at in range(len(self.values)) for number in self.argument(at)]
        )

    def calls_with(self, leaf: Leaf, numbers: Iterable[float]) -> Iterator["array[float]"]:
        """`call`, with each of `numbers` in the place of `leaf`."""
        end = sum(len(self.argument(at)) for at in range(leaf.owner + 1))
        for number in numbers:
            changed = self.call[:]
            changed[end - len(self.values[leaf.owner]) + leaf.index] = number
            yield changed

    def __str__(self) -> str:
        """As a directive would give it."""
        words = []
        for at, parameter in enumerate(self.function.parameters):
            listed = ", ".join(_spelt(self.values[at][x.index], x.type) for x in self.leaves[at])
            is_lone = isinstance(parameter.type, Scalar) and not parameter.is_sequence
            words.append(f"{parameter.name}={listed if is_lone else f'[{listed}]'}")
        return ", ".join(words)


def _leaves(parameter: Parameter, length: int) -> Iterator[tuple[str, Scalar]]:
    whole = model.Array(parameter.type, length) if parameter.is_sequence else parameter.type
    return model.leaves(whole, parameter.name)


def _spelt(number: float, of: Scalar) -> str:
    """With the fewest digits that give it back."""
    if not of.is_float:
        return str(bool(number)).lower() if of.name == "bool" else str(int(number))
    shortened = (float(f"{number:.{digits}g}") for digits in range(1, 18))
    return repr(next(short for short in shortened if rounded(short, of) == number))


def validate(function: Function, request: Request) -> None:
    """Raises ValueError if the request's arguments do not fit the function."""
    parameters = {parameter.name: parameter for parameter in function.parameters}
    for name, value in request.arguments.items():
        if (parameter := parameters.get(name)) is None:
            hint = did_you_mean(name, parameters) or f"; it has {', '.join(parameters)}"
            raise ValueError(f"`{function.name}` has no argument `{name}`{hint}")
        types = [of for _, of in model.leaves(parameter.type)]
        items = value if isinstance(value, tuple) else (value,) * len(types)
        fits = parameter.is_sequence and types and len(items) % len(types) == 0
        if not fits and len(items) != len(types):
            wanted = f"a multiple of {len(types)}" if parameter.is_sequence else len(types)
            raise ValueError(f"`{name}` holds {wanted} numbers, not {len(items)}")
        for at, item in enumerate(items):
            of = types[at % len(types)]
            if not all(_holds(of, end) for end in _ends(item, of)):
                raise ValueError(f"`{name}` is given a number that no {of.name} can hold")


def _ends(item: Item, of: Scalar) -> tuple[float, ...]:
    if not isinstance(item, Range):
        return (item,)
    return (item.low, item.high if of.is_float or item.closed else item.high - 1)


def _holds(of: Scalar, number: float) -> bool:
    if of.is_float:
        return math.isfinite(rounded(number, of))
    bits = 1 if of.name == "bool" else int(of.name[1:].replace("size", "64"))
    low = -(2 ** (bits - 1)) if of.name[0] == "i" else 0
    in_range = low <= number < low + 2**bits and abs(number) <= _LARGEST_INTEGER
    return bool(number.is_integer() and in_range)


def is_pinned(function: Function, request: Request) -> bool:
    """Whether the request allows one point only."""
    for parameter in function.parameters:
        value = request.arguments.get(parameter.name)
        if isinstance(value, tuple):
            if any(isinstance(item, Range) for item in value):
                return False
        elif model.size(parameter.type) and (parameter.is_sequence or not isinstance(value, float)):
            return False
    return True


@dataclass(frozen=True)
class _Habits:
    """How one point is drawn."""

    sizes: tuple[float, float]
    # The chance that a float is negative.
    negative: float
    lengths: Sequence[int]
    integers: Sequence[int]


class Sampler:
    """Draws plain points first, and stranger ones the more of them fall outside the domain."""

    def __init__(self, function: Function, request: Request) -> None:
        self._function, self._request = function, request
        self._random = Random(request.seed)
        self._drawn = 0
        self._signs: dict[tuple[int, int], bool] = {}
        self._tried: dict[Point, tuple[_Habits, Point]] = {}
        self._accepted: list[tuple[_Habits, Point]] = []
        self._rejections = 0

    def note(self, point: Point, in_domain: bool) -> None:
        if in_domain:
            self._accepted.append(self._tried[point])
        else:
            self._rejections += 1

    def draw(self) -> Point:
        random, model_point = self._random, None
        pair, is_second = divmod(self._drawn, 2)
        integers = _USUAL_INTEGERS[self._drawn % len(_USUAL_INTEGERS)]
        self._drawn += 1
        # The second of a pair mirrors the first's signs, so that each input meets both.
        self._signs = self._signs if is_second else {}
        if not self._rejections:
            length = _USUAL_LENGTHS[pair % len(_USUAL_LENGTHS)]
            habits = _Habits(_USUAL_SIZES[pair % len(_USUAL_SIZES)], 0.5, [length], integers)
        elif self._accepted and random.random() < 0.75:
            habits, model_point = random.choice(self._accepted)
        else:
            lengths = random.choice([[random.choice(_RARER_LENGTHS)], _RARER_LENGTHS])
            negative = random.choice((0.0, 0.0, 0.0, 0.5, 0.5, 1.0))
            habits = _Habits(random.choice(_RARER_SIZES), negative, lengths, (0, 1, 2, 2, 3, 3, 4))
        positions = range(len(self._function.parameters))
        point = Point(
            self._function, tuple(self._argument(at, habits, model_point) for at in positions)
        )
        self._tried[point] = (habits, point)
        return point

    def _argument(self, at: int, habits: _Habits, like: Point | None) -> tuple[float, ...]:
        """With the length and the integers of `like`, a point that was in the domain."""
        parameter = self._function.parameters[at]
        given = self._request.arguments.get(parameter.name)
        length = like.length(at) if like else self._random.choice(habits.lengths)
        if isinstance(given, tuple):
            length = len(given) // max(1, model.size(parameter.type))
        numbers = []
        for index, (_, of) in enumerate(_leaves(parameter, length)):
            item = given[index] if isinstance(given, tuple) else given
            if item is not None:
                number = self._within(item, of) if isinstance(item, Range) else item
            elif of.is_float:
                number = self._float((at, index), habits)
            elif of.name == "bool":
                number = self._flip((at, index), 0.5)
            else:
                number = like.values[at][index] if like else self._random.choice(habits.integers)
            numbers.append(rounded(float(number), of))
        return tuple(numbers)

    def _flip(self, place: tuple[int, int], chance: float) -> bool:
        if place in self._signs and chance == 0.5:
            return not self._signs[place]
        self._signs[place] = self._random.random() < chance
        return self._signs[place]

    def _float(self, place: tuple[int, int], habits: _Habits) -> float:
        # Six digits keep a replay short, and ties between inputs rare.
        size = float(f"{self._random.uniform(*habits.sizes):.6g}")
        return -size if self._flip(place, habits.negative) else size

    def _within(self, span: Range, of: Scalar) -> float:
        low, high = _ends(span, of)
        if not of.is_float:
            return self._random.randint(int(low), int(high))
        share = self._random.random()
        number = low * (1 - share) + high * share
        short = float(f"{number:.6g}")
        return short if low < short < high and abs(short - number) < (high - low) / 1e3 else number
