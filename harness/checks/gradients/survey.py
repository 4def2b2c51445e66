"""Checking one function's derivatives at the points of one request.

Ordinary points are drawn first. From them come the points that bugs like, and then those that take
the branches which none has taken.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

from harness.checks.gradients import edges, points
from harness.checks.gradients.axes import Axes
from harness.checks.gradients.compare import Fault
from harness.checks.gradients.coverage import Reach
from harness.checks.gradients.drawing import Misfit
from harness.checks.gradients.driver import Death, Driver, GiveUp
from harness.checks.gradients.edges import Edge, Kind
from harness.checks.gradients.examining import Examiner, Finding
from harness.checks.gradients.measuring import Crash as Crash
from harness.checks.gradients.measuring import Meter, Outside, Sample
from harness.checks.gradients.points import Sampler
from harness.checks.gradients.steering.guide import Guide
from harness.checks.gradients.values import Point
from harness.model.requests import Request
from harness.model.signatures import Derivative, Function

POINTS = 8
# Points drawn in search of the domain, and points in it that may prove inconclusive, beyond those
# asked for.
_SPARE_DRAWS = 300
_SPARE_POINTS = 16
_POINTS_AT_ONCE = 16
_ENTRIES_AT_ONCE = 20_000
_NUMBERS_AT_ONCE = 4096
# Large points are fewer: those of each phase hold about this many numbers, but there are two.
_NUMBERS, _FEWEST_POINTS = 12_000, 2
_MOST_BASES, _LARGEST_BASE = 7, 64
_LARGEST_MENDED = 1500


@dataclass
class Survey:
    # How many points showed each derivative to be right.
    conclusive: Counter[Derivative] = field(default_factory=Counter)
    # Points in the domain.
    examined: int = 0
    # Why a point said nothing: about one derivative, or under None about all.
    reasons: dict[Derivative | None, str] = field(default_factory=dict)
    # The first of `problems`, and of `wrong_drets`.
    problem: Fault | Crash | None = None
    wrong_dret: Fault | None = None
    # Each ends its derivative's part in the survey.
    problems: dict[Derivative, Fault | Crash] = field(default_factory=dict)
    # These do not, since rustc has one for every function, and it would hide the rest.
    wrong_drets: dict[Derivative, Fault] = field(default_factory=dict)
    inconclusive: Counter[Derivative] = field(default_factory=Counter)
    # Of the ordinary points alone, which stand for the whole domain: whether each was conclusive.
    drawn: dict[Derivative, list[bool]] = field(default_factory=dict)
    # The numbers of active inputs at conclusive points.
    sizes: dict[Derivative, set[int]] = field(default_factory=dict)
    # Those for which, at some point, an output followed an input.
    lively: set[Derivative] = field(default_factory=set)
    # None for a single point.
    reach: Reach | None = None
    # Why it ended before its last point.
    cut_short: str = ""

    def reason(self, derivative: Derivative) -> str:
        why = self.cut_short or self.reasons.get(derivative)
        return why or self.reasons.get(None, "no point was tried")


def run(driver: Driver, function: Function, request: Request) -> Survey:
    surveyor = _Surveyor(driver, function, request)
    try:
        surveyor.run()
    except (GiveUp, Misfit) as reason:
        surveyor.survey.cut_short = str(reason)
    return surveyor.survey


class _Surveyor:
    def __init__(self, driver: Driver, function: Function, request: Request) -> None:
        self.survey = Survey()
        self._function, self._request = function, request
        self._sampler, self._random = Sampler(function, request), Random(request.seed)
        self._meter = Meter(driver, function, request)
        self._examiner = Examiner(self._meter, self._random)
        self._is_pinned = points.is_pinned(function, request)
        self._guide: Guide[Point] | None = None
        if driver.program and not self._is_pinned:
            self._guide = Guide(driver.program, driver.entry(function), self._change)
            self.survey.reach = self._guide.reach
        self._seen: set[tuple[tuple[float, ...], ...]] = set()
        # Points in the domain, the most telling first.
        self._bases: list[tuple[bool, bool, Point]] = []

    @property
    def _live(self) -> list[Derivative]:
        return [d for d in self._function.derivatives if d not in self.survey.problems]

    def run(self) -> None:
        self._draw()
        if self._is_pinned or not self._bases:
            return
        if not self.survey.lively:
            self._steer()
        base = next(iter(self._settings().values()))
        self._try(self._made(base, edges.edges(base, self._sampler.is_constrained, self._random)))
        self._steer()
        if self._guide:
            self._try((point, Kind.TIED) for point in self._guide.brinks())
        others = [p for key, p in self._settings().items() if key != edges.setting(base)]
        small = [point for point in others if len(point.call) <= _LARGEST_BASE][:_MOST_BASES]
        self._try(made for point in small for made in self._made(point, edges.of_floats(point)))

    def _draw(self) -> None:
        survey, sampler = self.survey, self._sampler
        wanted = 1 if self._is_pinned else self._request.points or POINTS
        draws, spare = 1 if self._is_pinned else 4 * wanted + _SPARE_DRAWS, _SPARE_POINTS
        while draws > 0 and self._live and survey.examined < 2 * wanted + spare:
            if (missing := wanted - min(survey.conclusive[d] for d in self._live)) <= 0:
                break
            drawn = [sampler.draw()]
            size = len(drawn[0].call)
            if not self._request.points and size * wanted > _NUMBERS:
                wanted, spare = min(wanted, max(_FEWEST_POINTS, _NUMBERS // size)), 0
                draws = min(draws, 8 * wanted)
            at_once = max(
                _ENTRIES_AT_ONCE // (size * size + 1), _NUMBERS_AT_ONCE // 8 // (size + 1)
            )
            drawn += [
                sampler.draw() for _ in range(min(missing, draws, _POINTS_AT_ONCE, at_once) - 1)
            ]
            draws -= len(drawn)
            found = list(map(self._useful, self._samples(drawn, Kind.ORDINARY, is_drawn=True)))
            for point, each in zip(drawn, found, strict=True):
                sampler.note(point, isinstance(each, Sample))
                if isinstance(each, Outside) and None not in survey.reasons:
                    survey.reasons[None] = f"at ({each.point.briefly(80)}), {each.reason()}"
            if sampler.is_lost:
                found = self._samples(self._admitted(found[:2]), Kind.ORDINARY, is_drawn=True)
                found = [each for each in map(self._useful, found) if isinstance(each, Sample)]
                for each in found:
                    sampler.note(each.point, True)
            self._examine(found)

    def _useful(self, found: Sample | Outside) -> Sample | Outside:
        for derivative in self._live if isinstance(found, Sample) else ():
            along = Axes.whole(found.point, [derivative])
            if not (along.inputs and along.outputs):
                return Outside(found.point, "has an active argument or result that is empty")
        return found

    def _samples(
        self, drawn: Sequence[Point], kinds: Kind | Sequence[Kind], *, is_drawn: bool = False
    ) -> list[Sample | Outside]:
        """Where the function reads past a bare pointer, that gets more room."""
        kinds = [kinds] * len(drawn) if isinstance(kinds, Kind) else kinds
        self._seen.update(point.values for point in drawn)
        found = self._meter.samples(drawn, kinds, is_drawn)
        faulted = (at for at, each in enumerate(found) if _has_died(each))
        if grown := {at: more for at in faulted if (more := self._sampler.roomier(drawn[at]))}:
            again = self._samples([*grown.values()], [kinds[at] for at in grown], is_drawn=is_drawn)
            for at, each in zip(grown, again, strict=True):
                found[at] = each
        return found

    def _admitted(self, found: Iterable[Sample | Outside]) -> list[Point]:
        """For points at which the function panics, like ones at which it should return."""
        died = (x.point for x in found if _has_died(x) and not x.point.is_sketch)
        near = map(self._guide.admit, died) if self._guide else ()
        return [point for point in near if point and point.values not in self._seen]

    def _change(self, point: Point, numbers: Mapping[int, float]) -> Point | None:
        changed = self._sampler.change(point, numbers)
        whole = self._meter.completed([changed])[0] if changed else None
        return whole if isinstance(whole, Point) else None

    def _settings(self) -> dict[tuple[float, ...], Point]:
        """The most telling point with each."""
        found: dict[tuple[float, ...], Point] = {}
        for _, _, point in sorted(self._bases, key=lambda base: base[:2]):
            found.setdefault(edges.setting(point), point)
        return found

    def _made(self, base: Point, changes: Iterable[Edge]) -> Iterator[tuple[Point, Kind]]:
        for edge in changes:
            is_idle = edge.is_of_ranges and not self._request.arguments
            if is_idle or edge.numbers.items() <= base.drawn.items():
                continue
            if made := self._sampler.like(base, edge.numbers):
                yield made, edge.kind

    def _steer(self) -> None:
        if self._guide:
            self._try((point, Kind.TIED) for point in self._guide.further())

    def _try(self, made: Iterator[tuple[Point, Kind]]) -> None:
        count = spent = 0
        while self._live and (count < _FEWEST_POINTS or spent < _NUMBERS):
            batch: dict[Point, Kind] = {}
            size = 0
            for point, kind in made:
                if point.values not in self._seen:
                    batch[point], size = kind, size + len(point.call)
                if size > _NUMBERS_AT_ONCE:
                    break
            if not batch:
                return
            found = self._samples(list(batch), list(batch.values()))
            resized = (
                x for x, kind in zip(found, batch.values(), strict=True) if kind is Kind.ORDINARY
            )
            near = [point for point in self._admitted(resized) if len(point.call) < _LARGEST_MENDED]
            found += self._samples(near, Kind.ORDINARY)
            found.sort(key=lambda each: len(each.point.call))  # so that a replay is short
            count, spent = count + len(batch), spent + sum(len(x.point.call) for x in found)
            self._examine(found)

    def _examine(self, found: Sequence[Sample | Outside]) -> None:
        samples = [each for each in found if isinstance(each, Sample)]
        self.survey.examined += len(samples)
        visited = None
        for finding in self._examiner.examine(samples, self._live):
            self._record(finding)
            if (point := finding.sample.point) is not visited and not finding.is_wrong:
                is_odd = bool(finding.reason) or not finding.sample.is_drawn
                self._bases.append((finding.is_flat, is_odd, point))
                if self._guide and not finding.reason:
                    self._guide.visit(visited := point)

    def _record(self, found: Finding) -> None:
        survey, derivative, point = self.survey, found.derivative, found.sample.point
        if found.problem and found.is_wrong:
            survey.problems[derivative] = found.problem
            survey.problem = survey.problem or found.problem
            return
        if isinstance(found.problem, Fault):
            survey.wrong_drets.setdefault(derivative, found.problem)
            survey.wrong_dret = survey.wrong_dret or found.problem
        if found.sample.is_drawn:
            survey.drawn.setdefault(derivative, []).append(not found.reason)
        if not found.reason:
            survey.conclusive[derivative] += 1
            survey.lively |= set() if found.is_flat else {derivative}
            size = len(Axes.whole(point, [derivative]).inputs)
            survey.sizes.setdefault(derivative, set()).add(size)
            return
        survey.inconclusive[derivative] += 1
        if derivative not in survey.reasons:
            survey.reasons[derivative] = f"at ({point.briefly(80)}), {found.reason}"


def _has_died(found: Sample | Outside) -> bool:
    return isinstance(found, Outside) and isinstance(found.cause, Death) and not found.cause.looped
