"""The record of a build: which programs ran, on what, and how each ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.base import process
from harness.base.command import Command
from harness.base.process import Outcome


@dataclass(frozen=True)
class Module:
    """A module with all that is needed to run Enzyme on it again."""

    # Text, or bitcode where rustc was linking.
    path: Path
    passes: str = "enzyme"
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Call:
    """What would be typed after `rustc`, had it Enzyme inside. --sysroot is added if missing."""

    arguments: tuple[str, ...]
    # The working directory. The outputs go in it too, unless `output` is elsewhere.
    folder: Path
    # What `-o` names; or, with --out-dir, a file in that folder. It need not come to exist.
    output: Path | None = None
    env: Mapping[str, str | None] = field(default_factory=dict)
    stdin: Path | None = None

    @property
    def output_folder(self) -> Path:
        return self.output.parent if self.output else self.folder


@dataclass(frozen=True)
class Stage:
    # For messages: rustc, enzyme, opt, llvm, cc.
    program: str
    command: Command
    outcome: Outcome
    inputs: tuple[Path, ...] = ()
    outputs: tuple[Path, ...] = ()

    @staticmethod
    def run(
        program: str,
        command: Command,
        timeout: float,
        inputs: Sequence[Path] = (),
        outputs: Sequence[Path] = (),
    ) -> "Stage":
        return Stage(program, command, process.run(command, timeout), tuple(inputs), tuple(outputs))


@dataclass(frozen=True)
class Reads:
    """What a build took from outside the toolchain, as its own tools tell it."""

    # A folder stands for the names in it, and a path with nothing at it for there being nothing.
    files: tuple[Path, ...] = ()
    variables: tuple[str, ...] = ()


@dataclass(frozen=True)
class Build:
    # It stops at the first that fails.
    stages: tuple[Stage, ...]
    output: Path | None = None
    # What Enzyme was given, where that is a file. `rust.enzyme_input` has it for any toolchain.
    enzyme_input: Module | None = None
    # The rustc command line that was asked for, if this is a build of Rust.
    call: Call | None = None
    # The folders of the libraries that were built for it.
    libraries: tuple[Path, ...] = ()
    # None where that cannot be known. A case with such a build is never cached.
    reads: Reads | None = None
    # Of a build of the whole program, with its libraries merged in: the link that is still to run.
    linker: Command | None = None
    # The test's own module could not be differentiated, and this whole program stands in for it.
    alone: "Build | None" = None
    # The calls that built the Rust crates that it may use, each after those that it uses itself.
    crates: tuple[Call, ...] = ()

    @property
    def ok(self) -> bool:
        return self.stages[-1].outcome.ok

    @property
    def outcome(self) -> Outcome:
        """As one compiler that had done all the stages would have ended."""
        outcomes = [stage.outcome for stage in self.stages]
        return replace(
            outcomes[-1],
            stdout="".join(outcome.stdout for outcome in outcomes),
            stderr="".join(outcome.stderr for outcome in outcomes),
            truncated=any(outcome.truncated for outcome in outcomes),
        )
