"""Catching a test's failure, and making it happen again from the module alone."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness import process, runner
from harness.cases import Case
from harness.conditions import Conditions
from harness.errors import Unsupported, UsageError
from harness.job import Job
from harness.pipelines import llvm, respell, rust, rustc_flags
from harness.pipelines.build import Build
from harness.pipelines.llvm import Module
from harness.process import Command
from harness.results import Failure, Kind
from harness.toolchains.model import Toolchain, ToolchainKind
from harness.triage.classify import CRASH_KINDS, classify

# A memory error does not strike in every run.
TRIES = 5
_REDUCIBLE = CRASH_KINDS | {Kind.ENZYME_ERROR, Kind.TIMEOUT}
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

    def command(self, ir: Path, output: Path) -> Command:
        return llvm.opt_command(self.toolchain, replace(self.module, path=ir), output)

    def run(self, ir: bytes, *, cold: bool = False) -> Failure | None:
        """A `cold` run is a new process, as a reader's will be, with a new layout of memory."""
        self.module.path.write_bytes(ir)
        command = self.command(self.module.path, self.module.path.with_name("output.ll"))
        command = replace(command, warm_prefix=0) if cold else command
        command = command if self.needs_symbols else replace(command, env=_NO_SYMBOLS)
        outcome = process.run(command, self.timeout)
        source = ir.decode(errors="replace")
        return None if outcome.ok else classify(outcome, "enzyme", source=source)

    def holds(self, ir: bytes, times: int = 1, *, cold: bool = False) -> bool:
        # Each sighting of a hang costs a whole timeout.
        for _ in range(1 if self.failure.kind is Kind.TIMEOUT else times):
            failure = self.run(ir, cold=cold)
            if failure is None or failure.signature != self.failure.signature:
                return False
        return True


class NoReplay(Exception):
    """The failure cannot be had from a module alone. The message says why."""


class BeforeEnzyme(NoReplay):
    """No module could reproduce it."""


def catch(tests: runner.Runner, cases: Sequence[Case]) -> Crash:
    """The first of `cases` in which a compiler fails. Raises UsageError if there is none."""
    found: dict[str, str] = {}
    for _ in range(TRIES):
        for case in cases:
            outcome = _attempt(tests, case)
            if isinstance(outcome, Crash):
                return outcome
            found[case.id] = outcome
    what = "".join(f"\n  {name}: {outcome}" for name, outcome in found.items())
    raise UsageError(
        f"nothing to reduce: no crash, hang or Enzyme error on `{tests.toolchain.name}`{what}"
    )


def _attempt(tests: runner.Runner, case: Case) -> Crash | str:
    if case.error:
        raise case.error
    channel = case.place.config.channel or "nightly"
    if reason := Conditions(tests.toolchain).reason_to_skip(case, channel):
        return f"skipped, {reason}"
    job = tests.job(case)
    try:
        failure = runner.judge(job).failure
    except Unsupported as error:
        return f"skipped, {error}"
    if build := next((build for build in job.builds if not build.ok), None):
        if failure is None or failure.kind not in _REDUCIBLE:
            failure = job.explain(build)
        if failure.kind in _REDUCIBLE:
            return Crash(job, build, failure)
    return f"{failure.kind}: {failure.summary}" if failure else "it compiles"


def replay(crash: Crash) -> tuple[Replay, bytes]:
    """The replay, and the module as Enzyme saw it, as text. Raises NoReplay."""
    job, wanted = crash.job, crash.failure
    try:
        module = _module(crash)
        (folder := job.folder / "replay").mkdir()
        ir = as_text(job.toolchain, module.path, folder, job.timeout)
        seen = "compiles"
        for passes in _pipelines(crash, module):
            scratch = Module(folder / "module.ll", passes, module.flags)
            trial = Replay(job.toolchain, scratch, wanted, job.timeout)
            for _ in range(TRIES):
                if failure := trial.run(ir):
                    # Only a backtrace adds the caller, and rustc may have left none.
                    if f"{failure.signature}, under ".startswith(f"{wanted.signature}, under "):
                        return _tuned(replace(trial, failure=failure), ir), ir
                    seen = f"fails in another way: {failure.signature}"
    except Unsupported as error:
        raise NoReplay(str(error)) from None
    raise NoReplay(f"the module did not fail so in {TRIES} runs outside rustc; it {seen}")


def _module(crash: Crash) -> Module:
    toolchain = crash.job.toolchain
    if module := rust.enzyme_input(toolchain, crash.build, crash.job.timeout):
        return module
    if toolchain.kind is ToolchainKind.NATIVE and toolchain.opt is None and toolchain.enzyme:
        raise NoReplay(f"`{toolchain.name}` cannot run Enzyme apart from rustc")
    raise BeforeEnzyme("rustc fails before Enzyme is given a module")


def _pipelines(crash: Crash, module: Module) -> Iterator[str]:
    yield module.passes
    if crash.build.call:
        # The optimiser that follows Enzyme may be what fails.
        yield f"{module.passes},lto<O{rustc_flags.opt_level(crash.build.call.arguments)}>"


def _tuned(replay: Replay, ir: bytes) -> Replay:
    """With probes as cheap as they can be."""
    if replay.failure.kind is Kind.TIMEOUT:
        return replay
    started = time.monotonic()
    if (plain := replace(replay, needs_symbols=False)).holds(ir):
        replay = plain
    # A smaller module may hang where the whole one did not.
    return replace(replay, timeout=min(replay.timeout, 10 + 10 * (time.monotonic() - started)))


def as_text(toolchain: Toolchain, ir: Path, folder: Path, timeout: float, *options: str) -> bytes:
    """`ir` as the toolchain's LLVM prints it, after the passes and with the flags in `options`."""
    passes, *flags = options or ("verify",)
    output = folder / "text.ll"
    command = llvm.opt_command(toolchain, Module(ir, passes, tuple(flags)), output)
    if not (outcome := process.run(command, timeout)).ok:
        raise NoReplay(f"the module cannot be read back: {classify(outcome, 'opt').summary}")
    if toolchain.kind is ToolchainKind.HANDOFF:
        respell.for_llvm_22(output)
    return output.read_bytes()
