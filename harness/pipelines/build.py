"""The record of a build: which programs ran, on what, and how each ended."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base import process
from harness.base.process import Command, Outcome

if TYPE_CHECKING:
    from harness.pipelines.llvm import Module
    from harness.pipelines.rust import Call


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
class Build:
    # It stops at the first that fails.
    stages: tuple[Stage, ...]
    output: Path | None = None
    # What Enzyme was given, where that is a file. `rust.enzyme_input` has it for any toolchain.
    enzyme_input: "Module | None" = None
    # The rustc command line that was asked for, if this is a build of Rust.
    call: "Call | None" = None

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
