"""Building a test's driver under the test's own flags, and making calls to it."""

import signal
import time
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.base import limits, memo, process
from harness.base.command import Command
from harness.base.errors import Unsupported
from harness.base.process import Ending, Outcome
from harness.base.text import one_line
from harness.checks.gradients.exact.program import Program
from harness.job import Job
from harness.model.signatures import Derivative, Function
from harness.pipelines.build import Build
from harness.seams import Source as Source
from harness.toolchains import store

_HOST = Path(__file__).with_name("host.c")
_NUMBER_BYTES = 8
_NUMBERS_IN_A_CALL = 2048


def read(job: Job, build: Build) -> Source:
    return job.language.derivatives(job, build)


def compile(
    job: Job, build: Build, source: Source, functions: Sequence[Function], folder: Path
) -> Build:
    """The test and its entries, through the pipeline that made `build`, as far as IR."""
    return source.build_driver(job, build, functions, folder)


class GiveUp(Exception):
    """No further point can be tried. The message says why."""


@dataclass(frozen=True)
class Death:
    """A call that did not return."""

    command: Command
    outcome: Outcome

    @property
    def hung(self) -> bool:
        return self.outcome.ending is Ending.TIMED_OUT

    @property
    def looped(self) -> bool:
        return self.outcome.signal == signal.SIGVTALRM


Answer = Sequence[float] | Death


@dataclass(frozen=True)
class Driver:
    command: Command
    functions: tuple[Function, ...]
    timeout: float
    # Its IR, to be interpreted.
    program: Program | None = field(default=None, compare=False)
    # The same with line tables, and the name of the test's file, to say where a branch is.
    lines: tuple[str, Program] | None = field(default=None, compare=False)

    @staticmethod
    def link(job: Job, compiled: Build, functions: Sequence[Function]) -> "Driver":
        """Raises Unsupported or Failed."""
        assert compiled.output
        output = compiled.output.with_name("driver")
        command = job.language.link(job, compiled, output, [_host(job)])
        # A point outside the domain may panic, and a backtrace for each would be slow.
        command = replace(command, env={**command.env, "RUST_BACKTRACE": "0"})
        return Driver(command, tuple(functions), job.timeout, Program.of(job, lambda: compiled))

    def entry(self, function: Function, derivative: Derivative | None = None) -> int:
        entries = [(f.name, d) for f in self.functions for d in (None, *f.derivatives)]
        return entries.index((function.name, derivative))

    def on_another_heap(self) -> "Driver":
        """One whose unwritten memory holds other bytes."""
        env = {**self.command.env, "MALLOC_PERTURB_": "192"}
        return replace(self, command=replace(self.command, env=env))

    def answers(
        self,
        function: Function,
        derivative: Derivative | None,
        calls: Sequence[Sequence[float]],
        *,
        sketch: bool = False,
    ) -> Iterator[Answer]:
        """One for each call. After a Death, a new process takes the rest if they are asked for.

        Raises GiveUp.
        """
        entry = -1 - self.entry(function) if sketch else self.entry(function, derivative)
        asked, answered = (Path(f"{self.command.argv[0]}.{end}") for end in ("calls", "answers"))
        numbers, starts = array("d"), []
        for call in calls:
            starts.append(len(numbers) * _NUMBER_BYTES)
            numbers.extend((entry, len(call)))
            numbers.extend(array("d", call))
        asked.unlink(missing_ok=True)  # truncating a file would flush it to disk
        asked.write_bytes(numbers)
        # A function may loop for ever outside its domain. A derivative is called inside it only.
        seconds = patience_for(max(map(len, calls), default=0))
        patience = 0 if derivative else round(seconds * 1e6)

        def starting_at(index: int) -> Command:
            words = (*self.command.argv, asked, answered, starts[index], patience)
            return replace(self.command, argv=tuple(map(str, words)))

        done = 0
        while done < len(calls):
            answered.unlink(missing_ok=True)
            answered.touch()
            outcome = process.run(starting_at(done), self.timeout)
            if outcome.ending is Ending.NOT_STARTED:
                raise Unsupported(f"the driver {outcome.describe()}")
            whole = list(_records(answered.read_bytes()))
            silence = time.time() - answered.stat().st_mtime
            yield from whole
            if (done := done + len(whole)) < len(calls):
                # The timeout is for the process. One that was still answering did not hang.
                if outcome.ending is Ending.TIMED_OUT and whole and silence < self.timeout / 2:
                    name = (derivative or function).name
                    raise GiveUp(f"{name} is too slow for the timeout of {self.timeout:g} s")
                yield Death(starting_at(done), outcome)
                done += 1


def patience_for(numbers: int) -> float:
    """The CPU seconds after which a call is taken to loop for ever."""
    return limits.GRADCHECK_CALL_SECONDS * max(1, numbers // _NUMBERS_IN_A_CALL)


def _records(data: bytes) -> Iterator[Sequence[float]]:
    numbers, at = array("d", data[: len(data) - len(data) % _NUMBER_BYTES]), 0
    while at < len(numbers) and (end := at + 1 + int(numbers[at])) <= len(numbers):
        yield numbers[at + 1 : end]
        at = end


def _host(job: Job) -> Path:
    if (cc := job.toolchain.cc) is None:
        raise Unsupported("there is no C compiler on PATH to build the driver with")

    def fill(draft: Path) -> None:
        argv = (str(cc), "-O1", "-fPIC", "-c", str(_HOST), "-o", str(draft / "host.o"))
        if not (outcome := process.run(Command(argv))).ok:
            raise Unsupported(one_line(f"{cc} {outcome.describe()} on host.c. {outcome.stderr}"))

    return store.ensure(f"_gradcheck-{memo.digest(_HOST.read_bytes())[:12]}", fill) / "host.o"
