"""Finding points at which a function returns, and points that take its other branches.

Each comes from a point that was tried, by solving a comparison in its IR for an input.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Generic, Protocol, TypeVar

from harness.base import limits
from harness.checks.gradients.coverage import Reach, Way
from harness.checks.gradients.exact.program import Program, Run
from harness.checks.gradients.steering import solving
from harness.checks.gradients.steering.solving import Effort, Move
from harness.ir.interpreter.trace import OutOfSteps
from harness.ir.interpreter.values import Decision, Site, Test, Trapped, Value, comparisons, plain

# For one branch: the points to start from, and the moves from each.
_STARTS, _MOVES = 2, 10
# How often a way is taken, at the most, in search of a count.
_REPEATS = 40
# Of a branch in a loop.
_PASSES = 16
# A run costs about this many steps before its first.
_OVERHEAD = 100
# The constants that are tried as counts: how many, and between which sizes.
_COUNTS, _FEWEST, _MOST = 3, 3, 10_000
# The float constants that are tried from both sides: how many, among how many first decisions of a
# run, between which sizes, and how far off as a share of the constant.
_BRINKS, _BRINK_DECISIONS, _NEAREST, _FARTHEST, _BRINK_MARGIN = 4, 64, 1e-3, 1e7, 0.03


class _Purpose(Enum):
    """Each has steps of its own to spend."""

    ADMIT = auto()
    VISIT = auto()
    STEER = auto()


class Steerable(Protocol):
    @property
    def call(self) -> Sequence[float]: ...

    @property
    def whole(self) -> Collection[int]:
        """The positions in `call` that hold integers, flags and lengths."""

    @property
    def lengths(self) -> Collection[int]: ...


P = TypeVar("P", bound=Steerable)


@dataclass(frozen=True)
class _Visit(Generic[P]):
    point: P
    run: Run

    @property
    def panics(self) -> bool:
        return isinstance(self.run.stop, Trapped)

    @property
    def overflows(self) -> bool:
        return not all(math.isfinite(plain(y)) for y in self.run.outputs)

    @property
    def ways(self) -> set[Way]:
        return {(site, way) for site, way, _ in self.run.path}

    def count(self, way: Way | None) -> int:
        return sum(each[:2] == way for each in self.run.path)

    @property
    def is_ordinary(self) -> bool:
        """At 0, at 1, at a tie or with nothing to sum, a wrong formula may give the right slope."""
        call, whole = self.point.call, self.point.whole
        sizes = [abs(number) for at, number in enumerate(call) if at not in whole]
        is_plain = all(1e-3 < size < 1e3 and size != 1 for size in sizes)
        has_ties = len({*sizes[:8]}) < len(sizes[:8])
        return is_plain and not has_ties and all(call[at] for at in self.point.lengths)


class Guide(Generic[P]):
    def __init__(
        self, program: Program, entry: int, change: Callable[[P, Mapping[int, float]], P | None]
    ) -> None:
        """`change` gives a point like another, with those numbers or the nearest allowed ones."""
        self._program, self._entry, self._change = program, entry, change
        self.reach = Reach(program, entry)
        # The ways that an ordinary point or a steered one has taken.
        self._settled: set[Way] = set()
        # For each way out of a branch, visits that came to the branch.
        self._starts: dict[Way, list[_Visit[P]]] = {}
        self._has_begun = False
        self._left = dict.fromkeys(_Purpose, limits.STEERING_STEPS)

    def _run(self, point: P, purpose: _Purpose) -> _Visit[P]:
        """A run may have two thirds of the steps, so that a long one leaves some.

        The first may have more, as every point may be as large.
        """
        steps = 2 * self._left[purpose] // 3
        if purpose is _Purpose.VISIT and self._left[purpose] == limits.STEERING_STEPS:
            steps = limits.SECOND_OPINION_STEPS
        run = self._program.run(self._entry, point.call, steps)
        self._left[purpose] -= run.steps + _OVERHEAD
        return _Visit(point, run)

    def visit(self, point: P) -> None:
        """Counts the branches that a point takes."""
        if not self._has_begun or self._goals():
            visit = self._run(point, _Purpose.VISIT)
            self._record(visit, visit.is_ordinary)
            self._has_begun |= not visit.run.stop

    def _goals(self) -> list[Way]:
        return [way for way in self._starts if way not in self._settled]

    def _record(self, visit: _Visit[P], settles: bool) -> None:
        self.reach.add(visit.point.call, visit.run)
        if visit.panics:
            return
        self._settled |= visit.ways if settles else set()
        for site in dict.fromkeys(site for site, _, _ in visit.run.path):
            for way in sorted(site.ways):
                if len(starts := self._starts.setdefault((site, way), [])) < _STARTS:
                    starts.append(visit)

    def admit(self, point: P) -> P | None:
        """For a point at which the function panics: a like one at which it returns."""
        start = self._run(point, _Purpose.ADMIT)
        walk = self._walk(start, None, _Purpose.ADMIT, Effort()) if start.panics else ()
        return next((visit.point for visit in walk if not visit.panics), None)

    def further(self) -> Iterator[P]:
        """Points that each take a way that no other has, or that are too large to tell."""
        tried: set[Way] = set()
        counted: set[Way | float] = set()
        while goal := next((way for way in self._goals() if way not in tried), None):
            tried.add(goal)
            for visit in self._attempts(goal, counted):
                is_too_large = isinstance(visit.run.stop, OutOfSteps)
                is_new = not (visit.panics or visit.overflows or visit.ways <= self._settled)
                if is_new or is_too_large:
                    self._record(visit, settles=True)
                    yield visit.point
                if self._left[_Purpose.STEER] < 10 * _OVERHEAD:
                    return
                if is_too_large or goal in self._settled:
                    break

    def brinks(self) -> Iterator[P]:
        """Points just on either side of the constants that floats are compared with."""
        found: dict[float, tuple[_Visit[P], Test]] = {}
        for visit, *_ in self._starts.values():
            # The earliest is the nearest to linear in the inputs.
            tests = (t for *_, on in visit.run.path[:_BRINK_DECISIONS] for t in comparisons([on]))
            for test in tests:
                if _NEAREST < abs(constant := _float_constant(test)) < _FARTHEST:
                    found.setdefault(constant, (visit, test))
        for visit, test in list(found.values())[:_BRINKS]:
            point, inputs = visit.point, visit.run.inputs
            for effort in (Effort(margin=side * _BRINK_MARGIN) for side in (1, -1)):
                moves = solving.moves(test, inputs, point.whole, point.lengths, (), effort)
                if moved := self._moved(point, (m for m in moves if {*m}.isdisjoint(point.whole))):
                    yield moved[0]

    def _attempts(self, goal: Way, tried: set[Way | float]) -> Iterator[_Visit[P]]:
        starts = [start for start in self._starts[goal] if goal not in start.ways]
        for start, alone in zip(starts * 3, (None, -1, 0), strict=False):
            yield from self._walk(start, goal, _Purpose.STEER, Effort(alone=alone))
        if starts and not goal[0].is_implicit:
            yield from self._counting(starts[0], tried)

    def _counting(self, start: _Visit[P], tried: set[Way | float]) -> Iterator[_Visit[P]]:
        """What is compared may be a count, which follows the inputs only through the path."""
        point, module = start.point, self._program.module
        functions = {site.function for site, _ in start.ways} if point.whole else set()
        constants = {n for name in functions for n in module.compared(name, "icmp")}
        for count in sorted(n for n in constants if _FEWEST <= n <= _MOST)[-_COUNTS:]:
            for positions in (point.lengths, {*point.whole} - {*point.lengths}):
                move = {} if count in tried else dict.fromkeys(positions, count + 2.0)
                if move and (moved := self._moved(point, [move])):
                    yield (visit := self._run(moved[0], _Purpose.STEER))
                    yield from self._walk(visit, None, _Purpose.STEER, Effort())
            tried.add(count)
        on_floats = (site for site, _, on in start.run.path if _is_on_floats(on))
        for way in [(site, way) for site in dict.fromkeys(on_floats) for way in site.ways]:
            if way not in tried:
                tried.add(way)
                yield from self._walk(start, way, _Purpose.STEER, Effort())

    def _walk(
        self, visit: _Visit[P], goal: Way | None, purpose: _Purpose, first: Effort
    ) -> Iterator[_Visit[P]]:
        """Towards taking a way ever more often, or out of a panic, mending what a move breaks."""
        known, effort, idle = visit.ways, first, 0
        last_site: Site | None = None
        last_moved: set[int] = set()
        ever_moved: set[int] = set()
        while idle < _MOVES and (taken := visit.count(goal)) < _REPEATS:
            point, inputs = visit.point, visit.run.inputs
            for site, test in _obstacles(visit, goal, known):
                is_again = site is last_site
                effort = (
                    effort.again(visit.panics) if is_again else replace(first, margin=effort.margin)
                )
                spared = () if is_again else _positions(point, ever_moved)
                moves = solving.moves(test, inputs, point.whole, point.lengths, spared, effort)
                if moved := self._moved(point, moves):
                    break
            else:
                return
            visit = self._run(moved[0], purpose)
            if visit.overflows and (damped := self._moved(point, [_damped(point, moved[1])])):
                visit = self._run(damped[0], purpose)
            yield visit
            if visit.count(goal) > taken:
                effort, last_site, last_moved, ever_moved = first, None, set(), set()
                continue
            if (names := {_name(point, at) for at in moved[1]}) == last_moved:
                effort = replace(effort, margin=effort.margin / 8)  # for a narrow window
            last_site, last_moved, idle = site, names, idle + 1
            ever_moved |= names

    def _moved(self, point: P, moves: Iterable[Move]) -> tuple[P, Move] | None:
        for move in moves:
            if (moved := self._change(point, move)) and list(moved.call) != list(point.call):
                return moved, move
        return None


def _obstacles(visit: _Visit[P], goal: Way | None, known: set[Way]) -> Iterator[tuple[Site, Test]]:
    """Comparisons that should come out the other way, the likeliest first."""
    traced = [each for each in visit.run.path if type(each[2]) is not int]
    wanted: list[tuple[list[Decision], int]] = []
    if visit.panics:
        wanted = [([each], way) for each in traced[:-4:-1] for way in each[0].ways - {each[1]}]
    elif goal and any(site is goal[0] for site, _ in visit.ways):
        wanted = [([x for x in traced if x[0] is goal[0] and x[1] != goal[1]][:_PASSES], goal[1])]
    elif goal:
        strayed = (each for each in traced if each[:2] not in known)
        wanted = [([each], w) for each in strayed for w in each[0].ways if (each[0], w) in known]
    for decisions, way in wanted[:_PASSES]:
        if test := solving.nearest(decisions, way):
            yield decisions[0][0], test


def _float_constant(test: Test) -> float:
    """0 unless it compares a float with a constant."""
    constants = [x for x in test.operands if type(x) is float]
    return constants[0] if len(constants) == 1 and not test.bits else 0.0


def _is_on_floats(condition: Value) -> bool:
    return any(not test.bits for test in comparisons([condition]))


def _name(point: Steerable, position: int) -> int:
    """A name for an input that outlives a change of some length."""
    return ~sorted(point.whole).index(position) if position in point.whole else position


def _positions(point: Steerable, names: Collection[int]) -> set[int]:
    whole = sorted(point.whole)
    return {whole[~name] if name < 0 else name for name in names if ~name < len(whole)}


def _damped(point: Steerable, move: Move) -> Move:
    """Newton's step up an exponential overshoots by so much that the function overflows."""
    steps = {at: number - point.call[at] for at, number in move.items()}
    return {at: point.call[at] + math.copysign(math.log1p(abs(s)), s) for at, s in steps.items()}
