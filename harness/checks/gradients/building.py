"""Building drivers, so that a derivative which breaks the build takes no other with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.checks.gradients import driver
from harness.checks.gradients.driver import Driver, Source
from harness.checks.gradients.exact.program import Program
from harness.job import Failed, Job
from harness.model.results import Failure, Kind
from harness.model.signatures import Derivative, Function
from harness.pipelines.build import Build
from harness.triage.classify import classify


@dataclass(frozen=True)
class Unbuilt:
    derivative: Derivative
    # The compiler's, or why the driver is no valid program.
    cause: Failure | str


def drivers(
    job: Job, build: Build, source: Source, functions: Sequence[Function], folder: Path
) -> Iterator[Driver | Unbuilt]:
    """One for all. If that cannot be built, one for each half, and so on."""
    compiled = driver.compile(job, build, source, functions, folder)
    every = [
        (function, derivative) for function in functions for derivative in function.derivatives
    ]
    cause: Failure | str
    try:
        if compiled.ok:
            lines = Program.of(
                job,
                lambda: source.build_driver(job, build, functions, folder / "lines", lines=True),
            )
            program = Program.of(job, lambda: compiled, fuller=lines)
            linked = Driver.link(job, compiled, functions)
            yield replace(linked, program=program, lines=(job.case.path.name, lines))
            return
        cause = _why_not_compiled(job, compiled, *every[0]) if len(every) == 1 else ""
    except Failed as failed:
        is_invalid = failed.failure.kind is Kind.COMPILE_ERROR
        cause = failed.failure.summary if is_invalid else failed.failure
    is_of_all = isinstance(cause, Failure) and cause.kind in _OF_THE_WHOLE_BUILD
    if len(every) == 1 or is_of_all:
        yield from (Unbuilt(derivative, cause) for _, derivative in every)
        return
    for at, half in enumerate(_halves(functions)):
        yield from drivers(job, build, source, half, folder / str(at))


_OF_THE_WHOLE_BUILD = (Kind.NOT_DIFFERENTIATED, Kind.TOOLCHAIN)


def _halves(functions: Sequence[Function]) -> list[Sequence[Function]]:
    if len(functions) > 1:
        return [functions[: len(functions) // 2], functions[len(functions) // 2 :]]
    own = functions[0].derivatives
    halves = own[: len(own) // 2], own[len(own) // 2 :]
    return [[replace(functions[0], derivatives=half)] for half in halves]


def _why_not_compiled(
    job: Job, compiled: Build, function: Function, derivative: Derivative
) -> Failure | str:
    stage = compiled.stages[-1]
    if (refusal := classify(stage.outcome, stage.program)).kind is Kind.COMPILE_ERROR:
        return f"its driver does not compile: {refusal.summary}"
    failure = job.explain(compiled)
    summary = f"in the driver for {function.name}: {failure.summary}"
    return replace(failure, summary=summary, line=derivative.line)
