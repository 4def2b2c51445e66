"""Running a function near some points, and its derivatives at them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from operator import mul, sub

from harness.base import limits
from harness.checks.gradients import axes, differences
from harness.checks.gradients.axes import Axes, Blend
from harness.checks.gradients.compare import Witness
from harness.checks.gradients.driver import Answer, Death, Driver, GiveUp
from harness.checks.gradients.edges import Kind
from harness.checks.gradients.exact.opinion import Opinion, Oracle
from harness.checks.gradients.probes import Probes
from harness.checks.gradients.reference import Reference
from harness.checks.gradients.values import Leaf, Point
from harness.model.requests import Request
from harness.model.signatures import Derivative, Function
from harness.triage.classify import classify_program

_SPARE_LOOPS = 40
# Near a point that was not asked for, each of which costs a process.
_MOST_DEATHS = 12
_LOOPS = f"does not return within {limits.GRADCHECK_CALL_SECONDS:g} s"
Rungs = list[tuple[float, float]]


@dataclass(frozen=True)
class Crash:
    """A derivative died or hung at a point where its function returns."""

    derivative: Derivative
    point: Point
    death: Death


@dataclass(frozen=True)
class Sample:
    """A point in the domain."""

    point: Point
    answer: Sequence[float]
    opinion: Opinion | None
    kind: Kind
    # Whether it is one of those that were drawn, and not made from one.
    is_drawn: bool


@dataclass(frozen=True)
class Outside:
    """A point that is not in the domain."""

    point: Point
    cause: Death | str

    def reason(self) -> str:
        name = self.point.function.name
        if isinstance(self.cause, str):
            return f"{name} {self.cause}"
        if self.cause.looped:
            return f"{name} {_LOOPS}"
        return classify_program(self.cause.outcome).summary.replace("the test program", name, 1)


@dataclass
class Meter:
    driver: Driver
    function: Function
    request: Request
    loops: int = 0

    @cached_property
    def _oracle(self) -> Oracle | None:
        program = self.driver.program
        return Oracle(program, self.driver.entry(self.function)) if program else None

    def _evaluate(self, calls: Sequence[Sequence[float]], sketch: bool = False) -> Iterator[Answer]:
        for answer in self.driver.answers(self.function, None, calls, sketch=sketch):
            if isinstance(answer, Death) and answer.hung:
                raise GiveUp(f"{self.function.name} itself {answer.outcome.describe()}")
            self.loops += isinstance(answer, Death) and answer.looped
            if self.loops > _SPARE_LOOPS + (self.request.points or 0):
                raise GiveUp(f"{self.function.name} {_LOOPS}, at too many points")
            yield answer

    def completed(self, points: Sequence[Point]) -> list[Point | Outside]:
        """With what their constructors make."""
        answers = self._evaluate([point.call for point in points if point.is_sketch], sketch=True)
        return [
            point
            if not point.is_sketch
            else Outside(point, answer)
            if isinstance(answer := next(answers), Death)
            else point.completed(answer)
            for point in points
        ]

    def samples(
        self, points: Sequence[Point], kinds: Sequence[Kind], is_drawn: bool
    ) -> list[Sample | Outside]:
        whole = self.completed(points)
        answers = self._evaluate([point.call for point in whole if isinstance(point, Point)])
        return [
            self._sample(point, next(answers), kind, is_drawn)
            if isinstance(point, Point)
            else point
            for point, kind in zip(whole, kinds, strict=True)
        ]

    def _sample(self, point: Point, answer: Answer, kind: Kind, is_drawn: bool) -> Sample | Outside:
        if isinstance(answer, Death):
            return Outside(point, answer)
        if not (point := point.returning(answer)).fits(answer):
            return Outside(point, "changes the length of an argument, or its variant")
        if not all(map(math.isfinite, answer)):
            return Outside(point, "is not finite")
        opinion = self._oracle.at(point.call, answer) if self._oracle else None
        return Sample(point, answer, opinion, kind, is_drawn)

    def undefined_behaviour(self, sample: Sample) -> str:
        """The function's own, which no derivative is to blame for."""
        if self._reads_unwritten_memory(sample):
            return "reads memory that was never written"
        return self._oracle.undefined_behaviour(sample.point.call) if self._oracle else ""

    def _reads_unwritten_memory(self, sample: Sample) -> bool:
        other = self.driver.on_another_heap()
        return next(other.answers(self.function, None, [sample.point.call])) != sample.answer

    def references(self, views: Sequence[tuple[Sample, Axes]]) -> list[Reference]:
        ladders = [
            {moved: self._ladder(sample.point, moved) for moved in along.inputs if along.outputs}
            for sample, along in views
        ]
        groups = [
            [*chain(*(_calls(sample.point, *each) for each in ladder.items())), sample.point.call]
            for (sample, _), ladder in zip(views, ladders, strict=True)
        ]
        found: list[Reference] = []
        while len(found) < len(views):
            answers = self._evaluate(list(chain(*groups[len(found) :])))
            for at in range(len(found), len(views)):
                own = _affordable(islice(answers, len(groups[at])), views[at][0].is_drawn)
                found.append(self._reference(*views[at], ladders[at], own))
                if own is None:
                    break
        return found

    def _ladder(self, point: Point, moved: Leaf) -> Rungs:
        return differences.ladder(_place(point, moved), moved.type, self.request.step)

    def _reference(
        self, sample: Sample, along: Axes, ladder: dict[Leaf, Rungs], answers: list[Answer] | None
    ) -> Reference:
        point, centre, epsilon = sample.point, sample.answer, self.function.epsilon
        if answers and answers[-1] != centre:
            raise GiveUp(f"{self.function.name} gives two values for the same arguments")
        estimates = {(y, x): differences.UNKNOWN for y in along.outputs for x in ladder}
        nothing = [math.nan] * len(centre)
        rows = (nothing if isinstance(a, Death) or not point.fits(a) else a for a in answers or ())
        for moved, rungs in ladder.items() if answers else ():
            own, x = list(islice(rows, 2 * len(rungs))), _place(point, moved)
            for output in along.outputs:
                middle, sides = _values(output, point.output_starts[output.owner], centre, own)
                found = differences.estimate(x, rungs, middle, sides[::2], sides[1::2], epsilon)
                estimates[output, moved] = found
        values = dict(zip(point.outputs, centre, strict=True))
        tolerance = self.request.tolerance
        return Reference(point, values, estimates, tolerance, sample.opinion, sample.kind)

    def witnesses(
        self, probes: Sequence[Probes], references: Sequence[Reference]
    ) -> list[Witness | Crash | None]:
        """Of one derivative at each point, up to the first crash. None for a change of shape."""
        derivative = probes[0].derivative
        powers = (min(max(math.frexp(each.largest)[1] - 1, -90), 90) for each in references)
        plans = [own.plan(2.0**power) for own, power in zip(probes, powers, strict=True)]
        calls = [own.call(lanes) for own, plan in zip(probes, plans, strict=True) for lanes in plan]
        answers = self.driver.answers(self.function, derivative, calls)
        found: list[Witness | Crash | None] = []
        for own, plan in zip(probes, plans, strict=True):
            returned = []
            for answer in islice(answers, len(plan)):
                if isinstance(answer, Death):
                    return [*found, Crash(derivative, own.point, answer)]
                returned.append(answer)
            measurement = own.read(plan, returned)
            found.append(Witness(own, measurement) if measurement else None)
        return found


def _place(point: Point, moved: Leaf) -> float:
    """A blend's weights are about as large as its members, so it stands at 1."""
    return 1.0 if isinstance(moved, Blend) else point.values[moved.owner][moved.index]


def _calls(point: Point, moved: Leaf, rungs: Rungs) -> Iterator[Sequence[float]]:
    places = chain.from_iterable(rungs)
    if isinstance(moved, Blend):
        return axes.moved(point, moved, (place - 1.0 for place in places))
    return point.calls_with(moved, places)


def _affordable(answers: Iterator[Answer], is_drawn: bool) -> list[Answer] | None:
    found, deaths = [], 0
    for answer in answers:
        found.append(answer)
        if isinstance(answer, Death) and not is_drawn:
            deaths += _MOST_DEATHS if answer.looped else 1
            if deaths >= _MOST_DEATHS:
                return None
    return found


def _values(
    output: Leaf, start: int, centre: Sequence[float], rows: Sequence[Sequence[float]]
) -> tuple[float, list[float]]:
    """At the point, and in each row."""
    if not isinstance(output, Blend):
        at = start + (output.shown or 0)
        return centre[at], [row[at] for row in rows]
    # Only its changes matter, and that it rounds as coarsely as its terms do together.
    middle, weights = axes.picked(output, centre, start), output.weights
    size = math.hypot(*map(mul, middle, weights))
    changes = (map(sub, axes.picked(output, row, start), middle) for row in rows)
    return size, [size + sum(map(mul, own, weights)) for own in changes]
