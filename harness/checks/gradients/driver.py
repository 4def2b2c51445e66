"""Building a test's driver under the test's own flags, and making calls to it."""

import signal
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base import limits, memo, process
from harness.base.command import Command
from harness.base.errors import Unsupported
from harness.base.process import Ending, Outcome
from harness.base.text import one_line
from harness.checks import execute
from harness.job import Job
from harness.languages.llvm import driver as llvm_driver
from harness.languages.llvm import source as llvm_source
from harness.languages.rust import driver as rust_driver
from harness.languages.rust import invocation
from harness.languages.rust import source as rust_source
from harness.model.signatures import Derivative, Function
from harness.pipelines import llvm, rust, rustc_flags
from harness.pipelines.build import Build
from harness.toolchains import store

Source = rust_source.Source | llvm_source.Source
_HOST = Path(__file__).with_name("host.c")
_NUMBER_BYTES = 8


def read(job: Job, build: Build) -> Source:
    if (call := build.call) is None:
        return llvm_source.read(job.case.text)

    def cfg() -> list[str]:
        # With -o, the list would be written over the IR.
        arguments = _without_output(call.arguments)
        stage = rust.run_rustc(
            job.toolchain, replace(call, arguments=arguments), job.timeout, "--print=cfg"
        )
        if not stage.outcome.ok:
            raise Unsupported(f"`rustc --print cfg` {stage.outcome.describe()}")
        return stage.outcome.stdout.splitlines()

    return rust_source.read(job.case.text, job.case.path.parent, cfg)


def _without_output(arguments: Sequence[str]) -> tuple[str, ...]:
    pairs = zip(("", *arguments), arguments, strict=False)
    return tuple(word for before, word in pairs if "-o" not in (before, word))


def compile(
    job: Job, build: Build, source: Source, functions: Sequence[Function], folder: Path
) -> Build:
    """The test and its entries, through the pipeline that made `build`, as far as IR."""
    folder.mkdir(parents=True, exist_ok=True)
    path, output = folder / job.case.path.name, folder / "driver.out.ll"
    if isinstance(source, llvm_source.Source):
        path.write_bytes(llvm_driver.write(source, functions))
        module = replace(invocation.module(job), path=path)
        return llvm.differentiate(job.toolchain, module, output, job.timeout)
    assert build.call
    path.write_bytes(rust_driver.write(source, functions))
    arguments = [str(path), *_without_output(build.call.arguments[1:]), "-o", str(output)]
    if not any(rustc_flags.values(arguments, "--cap-lints")):
        arguments.append("--cap-lints=allow")
    if b"no_main" not in source.code:
        arguments.append("-Zcrate-attr=no_main")  # then nothing that only `main` uses is compiled
    call = replace(build.call, arguments=tuple(arguments), output=output)
    return rust.compile(job.toolchain, call, job.timeout)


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

    @staticmethod
    def link(job: Job, compiled: Build, functions: Sequence[Function]) -> "Driver":
        """Raises Unsupported or Failed."""
        assert compiled.output
        compiled.output.write_bytes(llvm_driver.without_main(compiled.output.read_bytes()))
        output = compiled.output.with_name("driver")
        command = execute.make_program(job, compiled, output, [_host(job)])
        # A point outside the domain may panic, and a backtrace for each would be slow.
        command = replace(command, env={**command.env, "RUST_BACKTRACE": "0"})
        return Driver(command, tuple(functions), job.timeout)

    def answers(
        self, function: Function, derivative: Derivative | None, calls: Sequence[Sequence[float]]
    ) -> Iterator[Answer]:
        """One for each call. After a Death, a new process takes the rest if they are asked for."""
        entries = [(f.name, d) for f in self.functions for d in (None, *f.derivatives)]
        entry = entries.index((function.name, derivative))
        asked, answered = (Path(f"{self.command.argv[0]}.{end}") for end in ("calls", "answers"))
        numbers, starts = array("d"), []
        for call in calls:
            starts.append(len(numbers) * _NUMBER_BYTES)
            numbers.extend((entry, len(call)))
            numbers.extend(call)
        asked.write_bytes(numbers.tobytes())
        # A function may loop for ever outside its domain. A derivative is called inside it only.
        patience = 0 if derivative else round(limits.GRADCHECK_CALL_SECONDS * 1e6)

        def starting_at(index: int) -> Command:
            words = (*self.command.argv, asked, answered, starts[index], patience)
            return replace(self.command, argv=tuple(map(str, words)))

        done = 0
        while done < len(calls):
            answered.write_bytes(b"")
            outcome = process.run(starting_at(done), self.timeout)
            if outcome.ending is Ending.NOT_STARTED:
                raise Unsupported(f"the driver {outcome.describe()}")
            whole = list(_records(answered.read_bytes()))
            yield from whole
            if (done := done + len(whole)) < len(calls):
                yield Death(starting_at(done), outcome)
                done += 1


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
