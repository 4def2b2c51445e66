"""Finding points at which a function returns, and points that take its other branches.

Each comes from a point that was tried, by solving a comparison in its IR for an input.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from harness.base import limits
from harness.checks.gradients.coverage import Reach, Way
from harness.checks.gradients.exact.program import Program, Run
from harness.checks.gradients.steering import solving
from harness.checks.gradients.steering.solving import Effort, Move
from harness.ir.interpreter.trace import OutOfSteps
from harness.ir.interpreter.values import Decision, Trapped, plain

# For one branch: the points to start from, and the moves from each.
_STARTS, _MOVES = 2, 10
# Of a branch in a loop.
_PASSES = 16
# A run costs about this many steps before its first.
_OVERHEAD = 100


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
    def is_in_domain(self) -> bool:
        return not self.run.stop and all(math.isfinite(plain(y)) for y in self.run.outputs)


class Guide(Generic[P]):
    def __init__(
        self, program: Program, entry: int, change: Callable[[P, Mapping[int, float]], P | None]
    ) -> None:
        """`change` gives a point like another, with those numbers or the nearest allowed ones."""
        self._program, self._entry, self._change = program, entry, change
        self.reach = Reach(program, entry)
        # For each way not yet taken, visits that came to its branch.
        self._starts: dict[Way, list[_Visit[P]]] = {}
        self._left = dict.fromkeys(("admit", "visit", "further"), limits.STEERING_STEPS)

    def _run(self, point: P, purpose: str) -> _Visit[P]:
        run = self._program.run(self._entry, point.call, max(self._left[purpose], 0))
        self._left[purpose] -= run.steps + _OVERHEAD
        return _Visit(point, run)

    def visit(self, point: P) -> None:
        """Counts the branches that a point takes."""
        if not self.reach.is_complete:
            self._record(self._run(point, "visit"))

    def _record(self, visit: _Visit[P]) -> bool:
        is_new = self.reach.add(visit.point.call, visit.run)
        for site in dict.fromkeys(site for site, _, _ in visit.run.path if not visit.run.stop):
            for way in sorted(site.ways):
                starts = self._starts.setdefault((site, way), [])
                if (site, way) not in self.reach.ways and len(starts) < _STARTS:
                    starts.append(visit)
        return is_new

    def admit(self, point: P) -> P | None:
        """For a point at which the function panics: a like one at which it returns."""
        start = self._run(point, "admit")
        if isinstance(start.run.stop, Trapped):
            for visit in self._walk(start, None, "admit"):
                if not isinstance(visit.run.stop, Trapped):
                    return visit.point
        return None

    def further(self) -> Iterator[P]:
        """Points that each take a way that no other has, or that are too large to tell."""
        tried: set[Way] = set()
        while goals := [w for w in self._starts if w not in tried and w not in self.reach.ways]:
            for goal in goals:
                tried.add(goal)
                for visit in self._attempts(goal) if goal not in self.reach.ways else ():
                    if isinstance(visit.run.stop, OutOfSteps):
                        yield visit.point
                        break
                    if visit.is_in_domain and self._record(visit):
                        yield visit.point
                    if goal in self.reach.ways:
                        break
                if self._left["further"] <= 0:
                    return

    def _attempts(self, goal: Way) -> Iterator[_Visit[P]]:
        starts = self._starts[goal][:]
        for start in starts:
            yield from self._walk(start, goal, "further")
        # What is compared may be a count, which follows an input only through the path.
        point = starts[0].point
        for constant in goal[0].constants:
            for positions in (point.lengths, {*point.whole} - {*point.lengths}):
                is_count = type(constant) is int and 1 < constant < limits.STEERING_STEPS
                if is_count and (
                    moved := self._moved(point, [dict.fromkeys(positions, constant + 2.0)])
                ):
                    yield (visit := self._run(moved[0], "further"))
                    if isinstance(visit.run.stop, Trapped):
                        yield from self._walk(visit, None, "further")

    def _walk(self, visit: _Visit[P], goal: Way | None, purpose: str) -> Iterator[_Visit[P]]:
        """Towards the goal, or just out of a panic, mending what each move breaks."""
        known = {(site, way) for site, way, _ in visit.run.path}
        effort, last_site, last_move = Effort(), None, set[int]()
        spared: set[int] = set()
        for _ in range(_MOVES):
            for decisions, way in _obstacles(visit.run, goal, known):
                site, point = decisions[0][0], visit.point
                is_again = site is last_site
                # Newton's steps fall short of a square's root, and of a loop's last index.
                boost = (
                    1.0
                    if not is_again
                    else 2 * effort.boost
                    if visit.run.stop
                    else 3 - effort.boost
                )
                effort = Effort(effort.margin, boost)
                if test := solving.nearest(decisions, way):
                    avoided = () if is_again else _positions(point, spared)
                    moves = solving.moves(
                        test, visit.run.inputs, point.whole, point.lengths, avoided, effort
                    )
                    if moved := self._moved(point, moves):
                        break
            else:
                return
            before, visit = visit, self._run(moved[0], purpose)
            if (
                not visit.run.stop
                and not visit.is_in_domain
                and (damped := self._moved(point, [_damped(point, moved[1])]))
            ):
                visit = self._run(damped[0], purpose)
            yield visit
            if visit.run.stop and not isinstance(visit.run.stop, Trapped):
                return
            move = {_name(before.point, at) for at in moved[1]}
            if move == last_move:  # it may be stepping over a narrow window
                effort = Effort(effort.margin / 8, effort.boost)
            last_site, last_move = site, move
            spared |= move

    def _moved(self, point: P, moves: Iterator[Move] | Sequence[Move]) -> tuple[P, Move] | None:
        for move in moves:
            if (moved := self._change(point, move)) and list(moved.call) != list(point.call):
                return moved, move
        return None


def _obstacles(run: Run, goal: Way | None, known: set[Way]) -> Iterator[tuple[list[Decision], int]]:
    """Decisions of which one should go another way, and that way; the likeliest first."""
    traced = [each for each in run.path if type(each[2]) is not int]
    if run.stop:
        for decision in traced[:-4:-1]:
            if others := decision[0].ways - {decision[1]}:
                yield [decision], min(others)
    elif goal and any(site is goal[0] for site, _, _ in run.path):
        if passes := [each for each in traced if each[0] is goal[0]]:
            yield passes[:_PASSES], goal[1]
    elif goal:
        for site, way, on in traced:
            if (site, way) not in known and (
                before := [w for w in site.ways if (site, w) in known]
            ):
                yield [(site, way, on)], before[0]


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
