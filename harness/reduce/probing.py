"""Making a test of a draft, and asking whether a bug is still in it."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, Self

from harness import cases, directives, runner
from harness.base.errors import FileError, ToolchainError, Unsupported
from harness.job import Job
from harness.model import registry
from harness.model.directive_values import KnownFailure
from harness.model.drafts import Draft
from harness.model.options import Options
from harness.model.registry import Mode
from harness.model.results import Failure, Kind
from harness.model.settings import Config
from harness.reduce import pinning
from harness.running import verdicts
from harness.seams import Editor
from harness.triage.backtrace import Tracer

STEM = "reduced"
_RUNS = 2
# What a test needs of a toolchain, to fail in that way.
_NEEDS = {Kind.ASSERTION: ["needs-enzyme-assertions"]}


class Bug(Protocol):
    """A failure, with all that is known of it and must stay so."""

    @property
    def mode(self) -> Mode: ...

    def directives(self, *, final: bool = False) -> Sequence[str]:
        """Those that make a draft show it. The `final` ones are for the test that is written."""

    def seen_in(self, job: Job) -> Self | None:
        """Itself, as it shows in this job's test."""

    def is_named_by(self, failure: Failure) -> bool:
        """Whether `harness run` would mean this bug by that."""


@dataclass(frozen=True)
class Step:
    """A draft in which the bug was seen."""

    draft: Draft
    bug: Bug
    job: Job


@dataclass(frozen=True)
class Pinned:
    """A step as a test that has been run, and was `xfail`."""

    step: Step
    text: str
    failure: Failure
    # Of its last run.
    job: Job


def editor_of(job: Job) -> Editor | None:
    row = job.case.language
    return registry.load_editor(row) if row.editor else None


def text_of(draft: Draft, *before: str, after: Sequence[str] = ()) -> str:
    leader = directives.leader(Path(STEM + draft.suffix))
    lines = (*before, *draft.directives, *after)
    return "".join(f"{leader} {line}\n" for line in lines) + draft.code


@dataclass(frozen=True)
class Bench:
    """Each trial has a folder of its own, so threads may share it."""

    # That of the test itself.
    origin: Job
    # For each process of a probe.
    timeout: float

    def job(self, text: str, name: str, mode: Mode, timeout: float | None = None) -> Job:
        """Raises FileError."""
        folder = Path(tempfile.mkdtemp(prefix="probe-", dir=self.origin.shared_folder))
        (path := folder / name).write_text(text, "utf-8", "surrogateescape")
        (folder / "build").mkdir()
        case = cases.of_text(text, path, cases.Place(mode, folder, Config()))[0]
        options = Options(self.origin.options.toolchain, timeout=timeout or self.origin.timeout)
        own = {"case": case, "options": options, "folder": folder / "build"}
        return replace(self.origin, **own, builds=[], reads=[])  # type: ignore[arg-type]

    def probe(self, draft: Draft, bug: Bug) -> Step | None:
        text = text_of(draft, after=bug.directives())
        try:
            job = self.job(text, STEM + draft.suffix, bug.mode, self.timeout)
        except FileError:
            return None
        job, seen = replace(job, tracer=_without_debugger), None
        try:
            seen = bug.seen_in(job)
        except (ToolchainError, OSError):
            raise
        except Exception:  # the signatures are read from code that no compiler has yet accepted
            pass
        finally:
            if seen is None:
                discard(job)
        return Step(draft, seen, job) if seen else None

    def pin(self, step: Step) -> Pinned | None:
        """None unless `harness run` finds the bug each time."""
        draft, bug, found = step.draft, step.bug, list[Failure]()
        after = bug.directives(final=True)
        for _ in range(_RUNS):
            job = self.job(text_of(draft, after=after), STEM + draft.suffix, bug.mode)
            if job.case.directives.has("timeout"):  # a debugger would only hang as well
                job = replace(job, tracer=_without_debugger)
            try:
                findings = runner.judge(job)
            except Unsupported:
                return None
            if not (failure := verdicts.leading_failure(findings)) or not bug.is_named_by(failure):
                return None
            found[:0] = [failure, *filter(None, (one.failure for one in findings.derivatives))]
            if failure.kind is Kind.TIMEOUT:  # each sighting costs a whole timeout
                break
        first = found[0]
        whole = KnownFailure(first.kind, first.signature.partition(": ")[2])
        pins = [whole] if all(map(whole.matches, found)) else [*map(pinning.xfail, found)]
        before = (*(f"xfail: {pin}" for pin in dict.fromkeys(pins)), *_NEEDS.get(first.kind, ()))
        return Pinned(step, text_of(draft, *before, after=after), first, job)


def discard(job: Job) -> None:
    shutil.rmtree(job.case.path.parent, ignore_errors=True)


def _without_debugger() -> Tracer:
    return Tracer(may_debug=False)
