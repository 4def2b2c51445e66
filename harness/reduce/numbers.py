"""Bugs that have no signature: a derivative that is wrong at a point, or dies or hangs there.

The judge is the gradient check itself, which passes over a point where the function is not defined.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from harness.base import limits
from harness.checks.gradients import building, survey
from harness.checks.gradients.compare import Fault, Mismatch, Wrong
from harness.checks.gradients.driver import Driver
from harness.checks.gradients.exact.opinion import Blame
from harness.checks.gradients.measuring import Crash
from harness.checks.gradients.points import Sampler
from harness.checks.gradients.values import RETURN, Point, Role
from harness.job import Job
from harness.model import requests
from harness.model.registry import Extra, Mode
from harness.model.requests import Request
from harness.model.results import Failure, Kind
from harness.model.signatures import Activity, Derivative, Function
from harness.pipelines.build import Build
from harness.reduce import builds
from harness.reduce.catching import Caught
from harness.reduce.probing import editor_of
from harness.triage.classify import classify_program

# After which a probe takes a derivative to hang. Its function has returned in a tenth of that.
_HANG_SECONDS = 1.0
_PLAIN_FLOATS = (1.0, 2.0, 3.0, -1.0, 0.5, -2.0)
# A longer point has its floats made plain all at once, or not at all.
_MOST_FLOATS = 32
_REPLAY = re.compile(r"\S+@ gradcheck: (.*)")


@dataclass(frozen=True)
class Nature:
    """What makes two wrong results one bug."""

    # How the numbers are wrong, or the signature of the death.
    manner: Wrong | str
    is_reverse: bool
    is_finite: bool = True
    blame: Blame | None = None
    reason: str = ""
    # The arguments that the wrong entry is of and by.
    owners: tuple[str, ...] = ()

    def admits(self, other: "Nature") -> bool:
        # What kept the second opinion from ruling may be edited away.
        if self.blame is None and other.blame is Blame.COMPILER:
            other = replace(other, blame=None, reason="")
        return self == (other if self.owners else replace(other, owners=()))


@dataclass(frozen=True)
class Sighting:
    nature: Nature
    problem: Fault | Crash
    # Of a Fault, the one that has that nature.
    mismatch: Mismatch | None
    derivative: Derivative
    driver: Driver
    build: Build

    @property
    def point(self) -> Point:
        problem = self.problem
        return problem.reference.point if isinstance(problem, Fault) else problem.point


@dataclass(frozen=True)
class NumberBug:
    failure: Failure
    # The derivative's. Empty for any.
    name: str
    # The values of the directives that say where to look, until it has been seen.
    requests: tuple[str, ...]
    blame: str = ""
    nature: Nature | None = None
    seen: Sighting | None = None
    # Of the directive at whose point it was seen.
    settings: Request = field(default_factory=Request)
    complaints: frozenset[str] | None = None
    mode: Mode = Mode.CODEGEN

    @staticmethod
    def of(caught: Caught) -> "NumberBug":
        assert caught.judged
        replays = (_REPLAY.fullmatch(evidence.text) for evidence in caught.failure.evidence)
        own = (item.value for item in caught.job.case.directives.all(Extra.GRADCHECK))
        texts = (*(found[1] for found in replays if found), *own)
        return NumberBug(caught.failure, caught.judged.name, texts, caught.judged.blame)

    def elsewhere(self) -> "NumberBug":
        """For the same function in another language, in which names and points are others."""
        nature = self.nature and replace(self.nature, owners=())
        typed = tuple(text for text in self.requests if requests.parse(text).types)
        return NumberBug(self.failure, "", typed, self.blame, nature)

    @property
    def hangs(self) -> bool:
        return self.failure.kind is Kind.TIMEOUT

    def directives(self, *, final: bool = False) -> Sequence[str]:
        if not (seen := self.seen):
            return [f"gradcheck: {text}" for text in self.requests if text]
        name = seen.derivative.name if final else builds.short_name(seen.derivative)
        if seen.nature.manner is Wrong.MODES:  # the other mode is the witness
            name = seen.point.function.name
        timeout = [f"timeout: {limits.HANG_SAMPLE_SECONDS:g}"] * (final and self.hangs)
        return [*timeout, f"gradcheck: {_request(name.rstrip(chr(39)), seen.point, self.settings)}"]

    def is_named_by(self, failure: Failure) -> bool:
        return failure.kind is self.failure.kind and "compiler" not in failure.signature

    def seen_in(self, job: Job) -> Self | None:
        for at, (build, source, function, one) in enumerate(builds.declared(job, self.name)):
            if not self._may_be(function, one):
                continue
            has_witness = "the other mode" in self.failure.summary
            function = function if has_witness else replace(function, derivatives=(one,))
            for built in building.drivers(
                job, build, source, [function], job.folder / f"driver{at}"
            ):
                if isinstance(built, Driver) and one in built.functions[0].derivatives:
                    driver = replace(built, timeout=_HANG_SECONDS) if self.hangs else built
                    for request in self._requests(driver.functions[0], one):
                        if found := self._at(request, driver, one, build):
                            return found._if_defined(job)
        return None

    def _if_defined(self, job: Job) -> Self | None:
        """With no ruling from the second opinion, the compiler's warnings must serve."""
        editor = editor_of(job)
        if not editor or (self.nature and self.nature.blame):
            return self
        said = editor.complaints(job)
        is_new = self.complaints is not None and not said <= self.complaints
        return None if is_new else replace(self, complaints=said)

    def _may_be(self, function: Function, derivative: Derivative) -> bool:
        """Other activities would make another derivative."""
        if not self.seen:
            return True
        before = _activities(self.seen.point.function, self.seen.derivative)
        return _activities(function, derivative).items() <= before.items()

    def _requests(self, function: Function, derivative: Derivative) -> Iterator[Request]:
        if self.seen:
            # A pointer to one number is no sequence, and an edit may make either of the other.
            drawn = self.seen.point.drawn
            kept = {f"{k}[0]": n for k, n in drawn.items()}
            kept |= {k.replace("[0]", ""): n for k, n in drawn.items()}
            if point := Sampler(function, Request()).like(self.seen.point, kept | drawn):
                yield self._pinned_at(point)
            return
        asked = [*map(requests.parse, self.requests), Request()]
        names = {None, *map(builds.stem, derivative.names)}
        own = [one for one in asked if (one.name and builds.stem(one.name)) in names]
        types = {path: spelt for one in own for path, spelt in one.types.items()}
        builders = tuple(dict.fromkeys(name for one in own for name in one.builders))
        yield from (replace(one, types=types, builders=builders) for one in own if not one.waiver)

    def _pinned_at(self, point: Point) -> Request:
        return replace(self.settings, arguments=requests.parse(f"f({point})").arguments)

    def _at(self, request: Request, driver: Driver, one: Derivative, build: Build) -> Self | None:
        found = survey.run(driver, driver.functions[0], request)
        is_of_dret = "`dret`" in self.failure.signature
        if not (problem := (found.wrong_drets if is_of_dret else found.problems).get(one)):
            return None
        for nature, mismatch in _natures(problem, one):
            if self.nature.admits(nature) if self.nature else self._is_the_first(nature, problem):
                seen = Sighting(nature, problem, mismatch, one, driver, build)
                settings = replace(request, arguments={}, points=None, seed=0)
                name = self.name and one.name
                return replace(self, name=name, nature=nature, seen=seen, settings=settings)
        return None

    def _is_the_first(self, nature: Nature, problem: Fault | Crash) -> bool:
        if isinstance(problem, Fault):
            return self.failure.kind is Kind.WRONG_GRADIENT and self.blame in ("", nature.blame)
        return self.failure.kind is not Kind.WRONG_GRADIENT and self.hangs == problem.death.hung

    def at_plainer_point(self, *, floats: bool, may_go_on: Callable[[], bool]) -> Self:
        """Plain floats make ties, which can hide a bug from later edits. So they come last."""
        best, tried = self, set()
        while (seen := best.seen) and may_go_on():
            sampler = Sampler(seen.point.function, Request())
            for numbers in (*_smaller(seen.point), *(_rounder(seen.point) if floats else ())):
                key = tuple(numbers.items())
                point = None if key in tried else sampler.like(seen.point, numbers)
                if point is None or _cost(point) >= _cost(seen.point) or not may_go_on():
                    continue
                tried.add(key)
                if found := best._at(
                    best._pinned_at(point), seen.driver, seen.derivative, seen.build
                ):
                    best = found
                    break
            else:
                break
        return best


def _activities(function: Function, derivative: Derivative) -> dict[str, Activity]:
    """Arguments that only have a number, as in IR, are left out: an edit numbers them anew."""
    pairs = zip(function.parameters, derivative.activities, strict=True)
    return {"": derivative.result} | {p.name: how for p, how in pairs if not p.name.isdigit()}


def _natures(problem: Fault | Crash, one: Derivative) -> Iterator[tuple[Nature, Mismatch | None]]:
    is_reverse = one.mode == "reverse"
    if isinstance(problem, Crash):
        yield Nature(classify_program(problem.death.outcome).signature, is_reverse), None
        return
    names = [parameter.name for parameter in problem.reference.point.function.parameters]
    for each in problem.mismatches:
        owners = tuple(
            "" if x.owner == RETURN else names[x.owner].strip("0123456789") for x in each.entry
        )
        blame, reason = (each.ruling.blame, each.ruling.reason) if each.ruling else (None, "")
        is_finite = math.isfinite(each.found)
        yield Nature(problem.wrong, is_reverse, is_finite, blame, reason, owners), each


def _request(name: str, point: Point, settings: Request) -> str:
    arguments = f", {point}"
    for path, spelt in settings.types.items():
        if f", {path}=" in arguments:
            arguments = arguments.replace(f", {path}=", f", {path}: {spelt}=", 1)
        else:
            arguments += f", {path}: {spelt}"
    builders = (f"build={builder}" for builder in settings.builders)
    return " ".join([f"{name}({arguments[2:]})", *settings.judging, *builders])


def _labelled(point: Point, *roles: Role) -> dict[str, float]:
    labels = (point.taken[at].label for at in sorted(point.positions(*roles)))
    return {label: point.drawn[label] for label in labels if label in point.drawn}


def _cost(point: Point) -> tuple[int, float, int]:
    floats = _labelled(point, Role.FLOAT).values()
    sizes = sum(map(abs, _labelled(point, Role.INTEGER, Role.FLAG).values()))
    return len(point.drawn), sizes, sum(len(f"{x:.7g}") + (x not in range(1, 10)) for x in floats)


def _smaller(point: Point) -> Iterator[Mapping[str, float]]:
    lengths, integers = _labelled(point, Role.LENGTH, Role.ROOM), _labelled(point, Role.INTEGER)
    for side in (1, 2):  # as of a matrix
        yield dict.fromkeys(lengths, side * side) | dict.fromkeys(integers, side)
    whole = lengths | integers | _labelled(point, Role.FLAG)
    # Those that are equal may have to stay so.
    groups = [
        [k for k, n in whole.items() if n == value] for value in dict.fromkeys(whole.values())
    ]
    for group in (*groups, *([label] for label in list(whole)[:_MOST_FLOATS])):
        now = whole[group[0]]
        for less in dict.fromkeys((0, 1, 2, now // 2, now - now // 4, now - 1)):
            # An empty sequence is a corner of its own, in which another bug may be.
            if less > 0 or lengths.keys().isdisjoint(group):
                yield dict.fromkeys(group, less)


def _rounder(point: Point) -> Iterator[Mapping[str, float]]:
    floats = _labelled(point, Role.FLOAT)
    yield {label: at % 9 + 1.0 for at, label in enumerate(floats)}
    yield {label: float(f"{x:.2g}") for label, x in floats.items()}
    for label, x in floats.items() if len(floats) <= _MOST_FLOATS else ():
        yield from (
            {label: plain} for plain in (*_PLAIN_FLOATS, float(f"{x:.1g}"), float(f"{x:.3g}"))
        )
