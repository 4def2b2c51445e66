"""Bugs that are told by their signature: a compiler that fails, and a `main` that does."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from harness import runner
from harness.checks.gradients import building
from harness.job import Failed, Job
from harness.model.drafts import last_name
from harness.model.registry import Extra, Mode
from harness.model.results import Failure, Kind
from harness.model.signatures import Derivative, Function
from harness.pipelines.build import Build
from harness.reduce.catching import Caught
from harness.reduce.probing import editor_of
from harness.running import verdicts
from harness.seams import Goal, Source

_SKIP = "skip-filecheck"


def stem(name: str) -> str:
    """Of a derivative's name, what no edit changes."""
    return last_name(re.sub("^(?:fwd)?diffe", "", name)) + "".join(name.partition("::<")[1:])


def short_name(derivative: Derivative) -> str:
    """One that a directive may go on using when the module around it is gone."""
    own = (name for name in derivative.names if stem(name) == stem(derivative.name))
    return min(sorted(own), key=len, default=derivative.name)


def declared(job: Job, name: str) -> Iterator[tuple[Build, Source, Function, Derivative]]:
    """The derivatives that may be the one of that name, the likeliest first. With none, all."""
    editor = editor_of(job)
    build = editor.outline(job) if editor else job.language.build(job, Goal.IR)
    if build is None or not (editor or build.ok):
        return
    source = job.language.derivatives(job, build)
    every = [(f, d) for f in source.functions for d in f.derivatives]
    for function, derivative in sorted(every, key=lambda pair: not name.endswith(pair[1].name)):
        if not name or stem(derivative.name) == stem(name):
            yield build, source, function, derivative


@dataclass(frozen=True)
class BuildBug:
    failure: Failure
    mode: Mode = Mode.CODEGEN
    # The build is of the whole program, where a derivative reaches another crate.
    executes: bool = False
    # The build is that of this derivative's driver.
    derivative: str = ""
    # What the test's own `gradcheck` directives say, since that may shape the driver.
    requests: tuple[str, ...] = ()
    timeout: float = 0.0
    # What a probe, which has no debugger, sees. Empty until one has.
    signature: str = ""
    complaints: frozenset[str] = frozenset()

    def directives(self, *, final: bool = False) -> Sequence[str]:
        lines = [f"timeout: {self.timeout:g}"] * (self.failure.kind is Kind.TIMEOUT)
        if self.derivative:
            return [*lines, *(f"gradcheck: {text}" for text in self.requests or [self.derivative])]
        return [*lines, *[_SKIP] * (self.mode is Mode.CODEGEN), *["execute"] * self.executes]

    def is_named_by(self, failure: Failure) -> bool:
        return _is_within(self.failure.signature, failure.signature)

    def seen_in(self, job: Job) -> Self | None:
        editor = editor_of(job)
        assert editor
        for name, failure in self._failures(job):
            if self.signature and failure.signature == self.signature:
                is_valid = editor.complaints(job) <= self.complaints
                return replace(self, derivative=name) if is_valid else None
            # A signature that took a debugger is checked when the test is pinned.
            is_vague = failure.kind is self.failure.kind is Kind.SIGNAL and not failure.frames
            is_start = _is_within(failure.signature, self.failure.signature)
            if not self.signature and (is_vague or is_start or self.is_named_by(failure)):
                known = replace(self, derivative=name, signature=failure.signature)
                return replace(known, complaints=editor.complaints(job))
        return None

    def _failures(self, job: Job) -> Iterator[tuple[str, Failure]]:
        if not self.derivative:
            build = job.language.build(job, Goal.IR if self.mode is Mode.CODEGEN else Goal.PROGRAM)
            try:
                if build.ok and self.executes:
                    job.language.link(job, build, job.folder / "program")
                yield from [] if build.ok else [("", job.explain(build))]
            except Failed as failed:
                yield "", failed.failure
            return
        for at, (build, source, function, one) in enumerate(declared(job, self.derivative)):
            alone = [replace(function, derivatives=(one,))]
            for built in building.drivers(job, build, source, alone, job.folder / f"driver{at}"):
                if isinstance(built, building.Unbuilt) and isinstance(built.cause, Failure):
                    yield one.name, built.cause


def _is_within(signature: str, fuller: str) -> bool:
    """Only a backtrace adds the caller, and a run may leave none."""
    return f"{fuller}, under ".startswith(f"{signature}, under ")


def ways_to_build(caught: Caught) -> list[BuildBug]:
    """The cheapest first."""
    job, bug = caught.job, BuildBug(caught.failure, timeout=caught.job.timeout)
    if caught.judged:
        name = caught.judged.name
        own = (item.value for item in job.case.directives.all(Extra.GRADCHECK))
        shaping = tuple(text for text in own if stem(text.partition("(")[0].strip()) == stem(name))
        return [replace(bug, derivative=name, requests=one) for one in dict.fromkeys([(), shaping])]
    whole = [replace(bug, executes=True), replace(bug, mode=Mode.CRASHES)]
    # A module alone is refused for any call into another crate, which would be a new failure.
    is_whole = (caught.build and caught.build.linker) or job.case.mode is not Mode.CODEGEN
    if is_whole and caught.failure.kind is Kind.ENZYME_ERROR:
        return [*whole, bug]
    return [bug, *whole]


@dataclass(frozen=True)
class MainBug:
    """No derivative is known to be at fault, so nothing can tell a right edit from a wrong one."""

    failure: Failure
    # Directives, for the arguments and the time that the program is given.
    settings: tuple[str, ...]
    mode: Mode = Mode.CODEGEN

    @staticmethod
    def of(caught: Caught) -> "MainBug":
        job = caught.job
        flags = [f"run-flags: {job.expand(i.value)}" for i in job.case.directives.all("run-flags")]
        timeout = [f"timeout: {job.timeout:g}"] * (caught.failure.kind is Kind.TIMEOUT)
        return MainBug(caught.failure, (*flags, *timeout))

    def directives(self, *, final: bool = False) -> Sequence[str]:
        return [*self.settings, _SKIP, "execute"]

    def is_named_by(self, failure: Failure) -> bool:
        return failure.signature == self.failure.signature

    def seen_in(self, job: Job) -> Self | None:
        failure = verdicts.leading_failure(runner.judge(job))
        return self if failure and self.is_named_by(failure) else None
