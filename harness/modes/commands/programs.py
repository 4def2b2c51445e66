"""Running one program, with its streams in files."""

import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from harness.base import process
from harness.base.command import Command
from harness.base.process import Ending, Outcome
from harness.base.text import one_line
from harness.checks import execute
from harness.job import Failed, Job
from harness.model.results import Failure, Kind
from harness.pipelines.build import Build, Module, Reads, Stage
from harness.triage.signature import stable


@dataclass(frozen=True, slots=True)
class Status:
    # Why it failed, or None if it did not. That may take a debugger, so it is found out late.
    explain: Callable[[], Failure] | None = None
    # The exit code, or minus the signal.
    code: int = 0

    @property
    def ok(self) -> bool:
        return self.explain is None

    @property
    def crashed(self) -> bool:
        return self.code < 0

    @staticmethod
    def of(failure: Failure | None) -> "Status":
        return Status(lambda: failure, 1) if failure else Status()


@dataclass(frozen=True, slots=True)
class Invocation:
    job: Job
    name: str
    arguments: tuple[str, ...]
    env: Mapping[str, str | None]
    cwd: Path
    # A name in the build folder that is this invocation's alone.
    scratch: Path
    stdin: Path | None = None
    # The files to which the streams are added, where they are not dropped.
    stdout: Path | None = None
    stderr: Path | None = None

    def file(self, suffix: str) -> Path:
        return self.scratch.with_name(self.scratch.name + suffix)

    def input(self, name: str) -> Path:
        """The file that an argument names, which may be `-`."""
        if name not in ("-", "/dev/stdin"):
            return self.cwd / name
        if self.stdin and self.stdin.is_file():
            return self.stdin
        (empty := self.file(".empty")).touch()
        return empty

    def deliver(self, made: Path, name: str) -> None:
        """Puts a file's contents where `-o name` would have."""
        piped = name in ("-", "/dev/stdout")
        if target := self.stdout if piped else self.cwd / name:
            with target.open("ab" if piped else "wb") as file:
                file.write(made.read_bytes())

    def command(self, *argv: str) -> Command:
        return Command(argv, self.env, self.cwd, self.stdin)

    def which(self, name: str) -> str | None:
        if "/" in name:
            return str(self.cwd / name) if os.path.exists(self.cwd / name) else None
        return shutil.which(name, path=self.env.get("PATH") or os.defpath)

    def run(self, command: Command) -> Outcome:
        merged = self.stderr is not None and self.stderr == self.stdout
        with ExitStack() as opened:
            watch, watch_errors = (
                opened.enter_context(path.open("ab")).write if path else None
                for path in (self.stdout, None if merged else self.stderr)
            )
            return process.run(command, self.job.timeout, watch, watch_errors, merged=merged)  # type: ignore[arg-type]


def other(call: Invocation) -> Status:
    """Any program that the harness knows nothing of."""
    if not (path := call.which(call.name)):
        raise missing(call.name)
    command = call.command(path, *call.arguments)
    if call.job.folder in Path(path).parents:
        return test_program(call, command)
    return tool(call, command, os.path.basename(call.name))


def missing(program: str) -> Failed:
    where = "there is no such file" if "/" in program else "it is not on PATH"
    signature = f"{Kind.TOOLCHAIN}: `{os.path.basename(program)}` is missing"
    summary = one_line(f"the tool `{program}` is missing: {where}")
    return Failed(Failure(Kind.TOOLCHAIN, signature, summary))


def tool(
    call: Invocation,
    command: Command,
    name: str,
    module: Module | None = None,
    reads: Reads | None = None,
) -> Status:
    """Runs what may be a compiler. `module` is what it hands to Enzyme."""
    stage = Stage(name, command, call.run(command))
    return status_of(call.job, call.job.record(Build((stage,), None, module, reads=reads)))


def status_of(job: Job, build: Build) -> Status:
    stage = build.stages[-1]

    def explain() -> Failure:
        failure = job.explain(build)
        if failure.kind is not Kind.UNRECOGNISED or stage.outcome.ending is not Ending.EXITED:
            return failure
        # A program that says no, as grep and diff do, is no puzzle.
        said, summary = failure.signature.partition(": ")[2], failure.summary
        # Julia and others begin with the cause, and end with where it was.
        if error := re.search(r"(?m)^ERROR: (?:LoadError: )*(.+)", stage.outcome.stderr):
            said, summary = f"failed: {stable(error[1])}", f"{stage.program} failed: {error[1]}"
        signature = f"{Kind.RUN_FAILURE}: {stage.program} {said}"
        return Failure(Kind.RUN_FAILURE, signature, one_line(summary), evidence=failure.evidence)

    return _status(stage.outcome, explain)


def test_program(call: Invocation, command: Command) -> Status:
    """Runs what the test has built. Whatever that does, no compiler crashed."""
    outcome = call.run(command)
    call.job.reads.append(None)
    return _status(outcome, lambda: execute.died(call.job, command, outcome))


def _status(outcome: Outcome, explain: Callable[[], Failure]) -> Status:
    if outcome.ok:
        return Status()
    # No `not` or `||` may excuse these.
    if outcome.ending not in (Ending.EXITED, Ending.SIGNALLED) or outcome.killed_from_outside:
        raise Failed(explain())
    return Status(explain, outcome.exit_code or -(outcome.signal or 0))


def option(arguments: Sequence[str], name: str) -> tuple[str | None, list[str]]:
    """The value of `-name V` or `-name=V`, with one dash or two; and the other arguments."""
    value, others, words = None, [], iter(arguments)
    for word in words:
        flag, has_value, given = word.partition("=")
        if flag in (f"-{name}", f"--{name}"):
            value = given if has_value else next(words, None)
        else:
            others.append(word)
    return value, others
