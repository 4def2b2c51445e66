"""Drawing ordinary points, and searching for a function's domain."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import NoReturn

from harness.checks.gradients import drawing
from harness.checks.gradients.drawing import Misfit
from harness.checks.gradients.values import RETURN as RETURN
from harness.checks.gradients.values import Leaf as Leaf
from harness.checks.gradients.values import Point as Point
from harness.checks.gradients.values import Role, length_label
from harness.checks.gradients.values import rounded as rounded
from harness.model.requests import Request
from harness.model.signatures import Function, Scalar

# The magnitudes of successive pairs of points, so that both sides of a threshold near 1 are met.
_USUAL_SIZES = ((0.1, 2.0), (0.5, 4.0), (0.05, 1.0), (0.1, 2.0))
_RARER_SIZES = ((0.1, 2.0), (0.05, 0.95), (1.05, 4.0), (0.01, 0.1), (5.0, 100.0))
_USUAL_LENGTHS = (4, 3, 5, 6)
# For successive points. 0 and 1 take a loop's short ways out.
_USUAL_INTEGERS = ((2, 3), (2, 3), (1,), (1, 2, 3), (3, 4), (2, 3), (0,), (0, 1, 2))
_RARER_LENGTHS = (1, 2, 2, 3, 3, 4, 4, 5, 6, 6, 7, 8, 8, 9, 9, 10, 12, 16, 32)
# The elements behind a bare pointer. The next is tried where the function reads past them.
_ROOMS = (8, 64, 1300)
_LEAST_ROOM = 4
# Draws outside the domain, with none inside, after which lengths are made to follow the integers.
_PLAIN_SEARCH = 16
_MISFITS = 30
_LONGEST_STEERED = 200_000


def validate(function: Function, request: Request) -> None:
    """Raises ValueError if the request's arguments do not fit the function."""
    drawing.check_paths(function, request)
    if request.arguments:
        Sampler(function, request).draw()


class _Drawn(Exception):
    pass


class _Nothing:
    def begin(self, argument: str) -> None:
        pass

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise _Drawn

    number = within = length = room = variant = _refuse


def is_pinned(function: Function, request: Request) -> bool:
    """Whether the request allows one point only."""
    with contextlib.suppress(_Drawn, Misfit):
        return bool(drawing.assemble(function, request, _Nothing(), {}))
    return False


@dataclass(frozen=True)
class _Habits:
    """How one point is drawn."""

    sizes: tuple[float, float]
    # The chance that a float is negative.
    negative: float
    lengths: Sequence[int]
    integers: Sequence[int]
    room: int = _ROOMS[0]


_PLAIN = _Habits(_USUAL_SIZES[0], 0.5, [2], [2])


@dataclass
class _Dice:
    """A `drawing.Source`."""

    random: Random
    habits: _Habits
    # Signs that were drawn for the point before, to be mirrored.
    signs: dict[str, bool] = field(default_factory=dict)
    # The lengths and integers of a point that was in the domain.
    like: Mapping[str, float] | None = None
    _lengths: dict[str, int] = field(default_factory=dict)

    def begin(self, argument: str) -> None:
        # One for every argument: stored signatures name the first wrong entry of these very points.
        if self.like is None:
            self._lengths[length_label(argument)] = self.random.choice(self.habits.lengths)

    def length(self, label: str) -> int:
        known = (self.like or self._lengths).get(label)
        return self.random.choice(self.habits.lengths) if known is None else int(known)

    def room(self, depth: int) -> int:
        return max(_LEAST_ROOM, round(self.habits.room ** (1 / depth)))

    def variant(self, label: str, count: int) -> int:
        return self._flip(label, 0.5) if count == 2 else self.random.randrange(count)

    def number(self, label: str, of: Scalar) -> float:
        if of.is_float:
            # Six digits keep a replay short, and ties between inputs rare.
            size = float(f"{self.random.uniform(*self.habits.sizes):.6g}")
            return -size if self._flip(label, self.habits.negative) else size
        if of.name == "bool":
            return self._flip(label, 0.5)
        known = self.like.get(label) if self.like else None
        return self.random.choice(self.habits.integers) if known is None else known

    def _flip(self, label: str, chance: float) -> bool:
        if label in self.signs and chance == 0.5:
            return not self.signs[label]
        self.signs[label] = self.random.random() < chance
        return self.signs[label]

    def within(self, low: float, high: float, of: Scalar) -> float:
        if not of.is_float:
            return self.random.randint(int(low), int(high))
        share = self.random.random()
        number = low * (1 - share) + high * share
        short = float(f"{number:.6g}")
        return short if low < short < high and abs(short - number) < (high - low) / 1e3 else number


class Sampler:
    """Draws plain points first, and stranger ones the more of them fall outside the domain."""

    def __init__(self, function: Function, request: Request) -> None:
        self._function, self._request = function, request
        self._random = Random(request.seed)
        # For points that are made from others, so that they leave the ordinary ones as they are.
        self._spare_random = Random(request.seed + 1)
        self._drawn = 0
        self._signs: dict[str, bool] = {}
        self._tried: dict[Point, _Habits] = {}
        self._accepted: list[tuple[_Habits, Point]] = []
        self._rejections = 0

    def note(self, point: Point, in_domain: bool) -> None:
        if in_domain:
            self._accepted.append((self._tried.get(point, _PLAIN), point))
        else:
            self._rejections += 1

    @property
    def is_constrained(self) -> bool:
        return self._rejections > 0

    @property
    def is_lost(self) -> bool:
        """Whether plain draws have failed to find the domain."""
        return self._rejections >= _PLAIN_SEARCH and not self._accepted

    def draw(self) -> Point:
        """Raises Misfit."""
        for _ in range(_MISFITS):
            with contextlib.suppress(Misfit):
                return self._draw()
        return self._draw(_PLAIN)

    def _draw(self, habits: _Habits | None = None) -> Point:
        random, like = self._random, None
        pair, is_second = divmod(self._drawn, 2)
        integers = _USUAL_INTEGERS[self._drawn % len(_USUAL_INTEGERS)]
        self._drawn += 1
        # The second of a pair mirrors the first's signs, so that each input meets both.
        self._signs = self._signs if is_second else {}
        if habits or not self._rejections:
            sizes, length = _USUAL_SIZES[pair % 4], _USUAL_LENGTHS[pair % 4]
            habits = habits or _Habits(sizes, 0.5, [length], integers)
        elif self._accepted and random.random() < 0.75:
            habits, model = random.choice(self._accepted)
            like = model.drawn
        else:
            habits = self._rarer()
        dice = _Dice(random, habits, self._signs, like)
        point = drawing.assemble(self._function, self._request, dice, {})
        self._tried[point] = habits
        return point

    def _rarer(self) -> _Habits:
        random = self._random
        lengths: Sequence[int] = random.choice([[random.choice(_RARER_LENGTHS)], _RARER_LENGTHS])
        integers: Sequence[int] = (0, 1, 2, 2, 3, 3, 4)
        negative = random.choice((0.0, 0.0, 0.0, 0.5, 0.5, 1.0))
        if self.is_lost and self._drawn % 2:
            integers = [n := random.choice((2, 2, 3, 3, 4))]
            lengths = [n, n, random.choice((n * n, n * n, n * n, 2 * n, 3 * n, n + 1, n - 1))]
        return _Habits(random.choice(_RARER_SIZES), negative, lengths, integers)

    def like(self, point: Point, numbers: Mapping[str, float], room: int = 0) -> Point | None:
        """`point` with these numbers, where the request allows them, and draws for new elements."""
        # Beside a bare pointer, an integer is likely a count or an index.
        counts = point.positions(Role.INTEGER) if point.positions(Role.ROOM) else ()
        if any(-math.inf < numbers.get(point.taken[at].label, 0) < 0 for at in counts):
            return None
        floats = (point.call[at] for at in point.positions(Role.FLOAT))
        negative = 0.5 if any(number < 0 for number in floats) else 0.0
        sizes = self._accepted[0][0].sizes if self._accepted else _USUAL_SIZES[0]
        dice = _Dice(
            self._spare_random, _Habits(sizes, negative, [3], [0, 1, 2], room or _ROOMS[0])
        )
        kept = {**(_without_rooms(point) if room else point.drawn), **numbers}
        with contextlib.suppress(Misfit):
            return drawing.assemble(self._function, self._request, dice, kept)
        return None

    def roomier(self, point: Point) -> Point | None:
        """With more elements behind its bare pointers, if it has any and there can be more."""
        for room in _ROOMS[1:] if point.positions(Role.ROOM) else ():
            if (grown := self.like(point, {}, room)) and len(grown.drawn) > len(point.drawn):
                return grown
        return None

    def change(self, point: Point, numbers: Mapping[int, float]) -> Point | None:
        """`like`, by position in the call. None if the request allows none of them."""
        named = {point.taken[at].label: float(n) for at, n in numbers.items() if math.isfinite(n)}
        is_vast = any(at in point.lengths and n > _LONGEST_STEERED for at, n in numbers.items())
        if is_vast or (changed := self.like(point, named)) is None:
            return None
        allowed = (
            label in changed.drawn and abs(changed.drawn[label] - n) <= 1e-6 * abs(n)
            for label, n in named.items()
        )
        return changed if any(allowed) else None


def _without_rooms(point: Point) -> dict[str, float]:
    rooms = {point.taken[at].label for at in point.positions(Role.ROOM)}
    return {label: number for label, number in point.drawn.items() if label not in rooms}
