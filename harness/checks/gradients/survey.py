"""Checking one function's derivatives at the points of one request."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from harness.base import limits
from harness.base.text import one_line
from harness.checks.gradients import compare, differences, points
from harness.checks.gradients.compare import Fault, Reference, Witness, Wrong
from harness.checks.gradients.driver import Death, Driver
from harness.checks.gradients.points import Leaf, Point, Sampler
from harness.checks.gradients.probes import Probes
from harness.checks.gradients.request import Request
from harness.model.signatures import Derivative, Function
from harness.triage.classify import classify_program

POINTS = 8
# Points drawn in search of the domain, and points in it that may prove inconclusive, beyond those
# asked for.
_SPARE_DRAWS = 300
_SPARE_POINTS = 16
_SPARE_LOOPS = 40
_POINTS_AT_ONCE = 16
_ENTRIES_AT_ONCE = 20_000
_LOOPS = f"does not return within {limits.GRADCHECK_CALL_SECONDS:g} s"


@dataclass(frozen=True)
class Crash:
    """A derivative died or hung at a point where its function returns."""

    derivative: Derivative
    point: Point
    death: Death


@dataclass
class Survey:
    # How many points showed each derivative to be right.
    conclusive: Counter[Derivative] = field(default_factory=Counter)
    # Points in the domain.
    examined: int = 0
    # Why a point said nothing: about one derivative, or under None about all.
    reasons: dict[Derivative | None, str] = field(default_factory=dict)
    # It ends at the first.
    problem: Fault | Crash | None = None
    # This one does not end it, since rustc has it for every function, and it would hide the rest.
    wrong_dret: Fault | None = None

    def reason(self, derivative: Derivative) -> str:
        return self.reasons.get(derivative) or self.reasons.get(None, "no point was tried")


class _GiveUp(Exception):
    pass


def run(driver: Driver, function: Function, request: Request) -> Survey:
    survey, sampler = Survey(), Sampler(function, request)
    pinned = points.is_pinned(function, request)
    wanted = 1 if pinned else request.points or POINTS
    draws = 1 if pinned else 4 * wanted + _SPARE_DRAWS
    surveyor = _Surveyor(driver, function, request, survey)
    try:
        while draws and not survey.problem and survey.examined < 2 * wanted + _SPARE_POINTS:
            missing = wanted - min(survey.conclusive[d] for d in function.derivatives)
            if missing <= 0:
                break
            drawn = [sampler.draw()]
            if (size := len(drawn[0].call)) > limits.GRADCHECK_VALUES:
                raise _GiveUp(f"its arguments hold over {limits.GRADCHECK_VALUES} numbers")
            at_once = min(missing, draws, _POINTS_AT_ONCE, _ENTRIES_AT_ONCE // (size * size + 1))
            drawn += [sampler.draw() for _ in range(at_once - 1)]
            draws -= len(drawn)
            inside = surveyor.in_domain(drawn)
            for point in drawn:
                sampler.note(point, any(point is found for found, _ in inside))
            surveyor.examine(inside)
    except _GiveUp as reason:
        survey.reasons = {None: str(reason)}
    return survey


@dataclass
class _Surveyor:
    driver: Driver
    function: Function
    request: Request
    survey: Survey
    loops: int = 0

    def _evaluate(self, calls: Sequence[Sequence[float]]) -> Iterator[Sequence[float] | Death]:
        for answer in self.driver.answers(self.function, None, calls):
            if isinstance(answer, Death) and answer.hung:
                raise _GiveUp(f"{self.function.name} itself {answer.outcome.describe()}")
            self.loops += isinstance(answer, Death) and answer.looped
            if self.loops > _SPARE_LOOPS + (self.request.points or 0):
                raise _GiveUp(f"{self.function.name} {_LOOPS}, at too many points")
            yield answer

    def _note(self, derivative: Derivative | None, point: Point, reason: str) -> None:
        self.survey.reasons.setdefault(derivative, f"at ({one_line(str(point), 80)}), {reason}")

    def in_domain(self, drawn: Sequence[Point]) -> list[tuple[Point, Sequence[float]]]:
        inside = []
        for point, answer in zip(drawn, self._evaluate([p.call for p in drawn]), strict=True):
            if isinstance(answer, Death) and answer.looped:
                self._note(None, point, f"{self.function.name} {_LOOPS}")
            elif isinstance(answer, Death):
                summary = classify_program(answer.outcome).summary
                self._note(None, point, summary.replace("the test program", self.function.name, 1))
            elif len(answer) != len(point.outputs):
                raise _GiveUp(f"{self.function.name} changes the length of an argument")
            elif not all(map(math.isfinite, answer)):
                self._note(None, point, f"{self.function.name} is not finite")
            elif not all(
                Probes(d, point).inputs and Probes(d, point).outputs
                for d in self.function.derivatives
            ):
                self._note(None, point, "an active argument is empty")
            else:
                inside.append((point, answer))
        return inside

    def examine(self, inside: Sequence[tuple[Point, Sequence[float]]]) -> None:
        probes = [[Probes(d, point) for d in self.function.derivatives] for point, _ in inside]
        references = self._references(inside, probes)
        columns = []
        for column in zip(*probes, strict=True):
            columns.append(self._witnesses(column, references))
            if self.survey.problem:
                return
        for reference, witnesses in zip(references, zip(*columns, strict=True), strict=True):
            judgement = compare.judge(reference, witnesses)
            self.survey.examined += 1
            if judgement.fault and judgement.fault.wrong is Wrong.DRET:
                self.survey.wrong_dret = self.survey.wrong_dret or judgement.fault
            elif judgement.fault:
                self.survey.problem = judgement.fault
                return
            for derivative in self.function.derivatives:
                if reason := judgement.inconclusive.get(derivative):
                    self._note(derivative, reference.point, reason)
                else:
                    self.survey.conclusive[derivative] += 1

    def _references(
        self, inside: Sequence[tuple[Point, Sequence[float]]], probes: Sequence[Sequence[Probes]]
    ) -> list[Reference]:
        calls: list[Sequence[float]] = []
        ladders = []
        for (point, _), own in zip(inside, probes, strict=True):
            ladder = {
                x: differences.ladder(point.values[x.owner][x.index], x.type, self.request.step)
                for x in dict.fromkeys(leaf for p in own for leaf in p.inputs)
            }
            ladders.append(ladder)
            for moved, rungs in ladder.items():
                calls += point.calls_with(moved, chain.from_iterable(rungs))
            calls.append(point.call)
        answers = self._evaluate(calls)
        references = []
        for (point, centre), own, ladder in zip(inside, probes, ladders, strict=True):
            values = dict(zip(point.outputs, centre, strict=True))
            outputs = {leaf for p in own for leaf in p.outputs}
            estimates = {}
            for moved, rungs in ladder.items():
                sides = _by_output(point, list(islice(answers, 2 * len(rungs))))
                x, epsilon = point.values[moved.owner][moved.index], self.function.epsilon
                for output in outputs:
                    below, above = sides[output][::2], sides[output][1::2]
                    found = differences.estimate(x, rungs, values[output], below, above, epsilon)
                    estimates[output, moved] = found
            if next(answers) != centre:
                raise _GiveUp(f"{self.function.name} gives two values for the same arguments")
            references.append(Reference(point, values, estimates, self.request.tolerance))
        return references

    def _witnesses(
        self, probes: Sequence[Probes], references: Sequence[Reference]
    ) -> list[Witness]:
        """Of one derivative, at each point."""
        derivative = probes[0].derivative
        scales = [math.ldexp(1, math.frexp(reference.largest)[1] - 1) for reference in references]
        plans = [own.plan(scale) for own, scale in zip(probes, scales, strict=True)]
        calls = [own.call(lanes) for own, plan in zip(probes, plans, strict=True) for lanes in plan]
        answers = self.driver.answers(self.function, derivative, calls)
        witnesses = []
        for own, plan in zip(probes, plans, strict=True):
            returned = []
            for answer in islice(answers, len(plan)):
                if isinstance(answer, Death):
                    self.survey.problem = Crash(derivative, own.point, answer)
                    return []
                returned.append(answer)
            if (measurement := own.read(plan, returned)) is None:
                raise _GiveUp(f"{derivative.name} changes the length of an argument")
            witnesses.append(Witness(own, measurement))
        return witnesses


def _by_output(
    point: Point, answers: Sequence[Sequence[float] | Death]
) -> dict[Leaf, Sequence[float]]:
    nothing = [math.nan] * len(point.outputs)
    rows = [nothing if isinstance(a, Death) or len(a) != len(nothing) else a for a in answers]
    columns = zip(*rows, strict=True) if rows else [()] * len(nothing)
    return dict(zip(point.outputs, columns, strict=True))
