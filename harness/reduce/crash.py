"""Making a compiler's failure happen again from the module alone."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from harness.base import process
from harness.base.command import Command
from harness.base.errors import Unsupported
from harness.cases import Case
from harness.job import Job
from harness.model.results import Failure, Kind
from harness.pipelines import llvm, respell, rustc_flags
from harness.pipelines.build import Build, Module
from harness.toolchains.model import Toolchain, ToolchainKind
from harness.triage.backtrace import Tracer
from harness.triage.classify import classify

if TYPE_CHECKING:
    from harness.runner import Runner

# A memory error does not strike in every run.
TRIES = 5
# Symbolising a stack dump takes `opt` many times longer than crashing does.
_NO_SYMBOLS = {"LLVM_DISABLE_SYMBOLIZATION": "1"}


@dataclass(frozen=True)
class Crash:
    job: Job
    build: Build
    failure: Failure


@dataclass(frozen=True)
class Replay:
    """How to run Enzyme on a module, and the failure that must come of it."""

    toolchain: Toolchain
    # Its path is scratch: each module under trial is written there.
    module: Module
    failure: Failure
    timeout: float
    needs_symbols: bool = True
    # Where it takes a debugger to get `failure`'s signature: the one that a probe sees without.
    stand_in: str = ""

    def command(self, ir: bytes) -> Command:
        self.module.path.write_bytes(ir)
        return llvm.opt_command(
            self.toolchain, self.module, self.module.path.with_name("output.ll")
        )

    def parts(self, ir: bytes) -> tuple[tuple[str, ...], bytes, tuple[str, ...]]:
        """The program, its input as it reads it, and its options."""
        argv = self.command(ir).argv
        output = argv.index("-o")
        return argv[: output - 1], Path(argv[output - 1]).read_bytes(), argv[output + 2 :]

    def run(self, ir: bytes, *, cold: bool = False, debug: bool = False) -> Failure | None:
        """A `cold` run is a new process, as a reader's will be, with a new layout of memory."""
        command = self.command(ir)
        command = replace(command, warm_prefix=0) if cold else command
        command = command if self.needs_symbols else replace(command, env=_NO_SYMBOLS)
        if (outcome := process.run(command, self.timeout)).ok:
            return None
        source = ir.decode(errors="replace")
        if self.stand_in and not debug:
            return classify(outcome, "enzyme", source=source)
        return Tracer(may_debug=debug).compiler(command, outcome, "enzyme", source=source)

    def holds(self, ir: bytes, times: int = 1, *, cold: bool = False) -> bool:
        # Each sighting of a hang costs a whole timeout.
        for _ in range(1 if self.failure.kind is Kind.TIMEOUT else times):
            failure = self.run(ir, cold=cold)
            if failure is None or failure.signature != (self.stand_in or self.failure.signature):
                return False
        return True

    def is_certain(self, ir: bytes) -> bool:
        """Whether `harness run` would find the same signature, time after time."""
        if not self.holds(ir, TRIES, cold=True):
            return False
        failure = self.run(ir, debug=True) if self.stand_in else self.failure
        return failure is not None and failure.signature == self.failure.signature


class NoReplay(Exception):
    """The failure cannot be had from a module alone. The message says why."""


class BeforeEnzyme(NoReplay):
    """No module could reproduce it."""


def catch(tests: "Runner", cases: Sequence[Case]) -> Crash:
    """The first of `cases` in which a compiler fails. Raises UsageError if there is none."""
    from harness.reduce import catching

    found = catching.catch(tests, cases, only_crashes=True).crash
    assert found
    return found


def replay(crash: Crash) -> tuple[Replay, bytes]:
    """The replay, and the module as Enzyme saw it, as text. Raises NoReplay."""
    job = crash.job
    try:
        module = _module(crash)
        (folder := job.folder / "replay").mkdir(exist_ok=True)
        copy = Path(shutil.copyfile(module.path, folder / f"given{module.path.suffix}"))
        ir = as_text(job.toolchain, copy, job.timeout)
        refusals = []
        for passes in pipelines(crash.build, module):
            scratch = Module(folder / "module.ll", passes, module.flags)
            trial = Replay(job.toolchain, scratch, crash.failure, job.timeout)
            try:
                return _confirmed(trial, ir, crash.build.stages[-1].outcome.seconds), ir
            except NoReplay as refusal:
                refusals.append(refusal)
    except Unsupported as error:
        raise NoReplay(str(error)) from None
    raise refusals[0]


def _confirmed(replay: Replay, ir: bytes, seconds: float) -> Replay:
    def is_wanted(failure: Failure | None) -> TypeGuard[Failure]:
        # Only a backtrace adds the caller, and rustc may have left none.
        wanted = f"{replay.failure.signature}, under "
        return failure is not None and f"{failure.signature}, under ".startswith(wanted)

    other = None
    for attempt in range(TRIES):
        if is_wanted(failure := replay.run(ir, cold=attempt > 0)):
            return _tuned(replace(replay, failure=failure), ir, seconds)
        other = failure or other
    if other is None:
        raise NoReplay(f"Enzyme alone took the module without failing, in each of {TRIES} runs")
    if other.kind is replay.failure.kind and is_wanted(failure := replay.run(ir, debug=True)):
        return _tuned(replace(replay, failure=failure, stand_in=other.signature), ir, seconds)
    raise NoReplay(f"Enzyme alone fails on the module in another way ({other.signature})")


def _module(crash: Crash) -> Module:
    toolchain = crash.job.toolchain
    if module := crash.job.language.enzyme_input(crash.job, crash.build):
        return module
    if toolchain.kind is ToolchainKind.NATIVE and toolchain.opt is None and toolchain.enzyme:
        raise NoReplay(f"`{toolchain.name}` cannot run Enzyme apart from rustc")
    raise BeforeEnzyme(f"{crash.build.stages[-1].program} fails before Enzyme is given a module")


def pipelines(build: Build, module: Module) -> Iterator[str]:
    yield module.passes
    if build.call:
        # The optimiser that follows Enzyme may be what fails.
        yield f"{module.passes},lto<O{rustc_flags.opt_level(build.call.arguments)}>"


def _tuned(replay: Replay, ir: bytes, seconds: float) -> Replay:
    """With probes as cheap as they can be."""
    if replay.failure.kind is Kind.TIMEOUT:
        return replay
    plain = replace(replay, needs_symbols=False)
    if replay.failure.kind is not Kind.SIGNAL and plain.holds(ir):
        replay = plain
    # A smaller module may hang where the whole one did not.
    return replace(replay, timeout=min(replay.timeout, 10 + 10 * seconds))


def as_text(toolchain: Toolchain, ir: Path, timeout: float, *options: str) -> bytes:
    """A scratch file as the toolchain's LLVM prints it, after the passes and flags in `options`."""
    passes, *flags = options or ("verify",)
    output = ir.with_name("text.ll")
    command = llvm.opt_command(toolchain, Module(ir, passes, tuple(flags)), output)
    if not (outcome := process.run(command, timeout)).ok:
        raise NoReplay(f"the module cannot be read back: {classify(outcome, 'opt').summary}")
    if toolchain.kind is ToolchainKind.HANDOFF:
        respell.for_llvm_22(output)
    return output.read_bytes()
