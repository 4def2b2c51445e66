"""From Rust: one rustc command line, carried out on whichever toolchain."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.base.errors import ToolchainError, Unsupported
from harness.base.process import Command
from harness.pipelines import rustc_flags
from harness.pipelines.build import Build, Stage
from harness.pipelines.llvm import Module
from harness.toolchains.model import Rustc, Toolchain, ToolchainKind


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


def require_rustc(toolchain: Toolchain) -> Rustc:
    if toolchain.rustc is None:
        raise Unsupported(f"`{toolchain.name}` has no rustc; it runs .ll tests only")
    return toolchain.rustc


def command(toolchain: Toolchain, call: Call, *added: str) -> Command:
    rustc = require_rustc(toolchain)
    argv = [str(rustc.binary)]
    if not any(rustc_flags.values(call.arguments, "--sysroot")):
        argv += ["--sysroot", str(rustc.sysroot)]
    if toolchain.cc and toolchain.cc.name != "cc":
        argv.append(f"-Clinker={toolchain.cc}")
    env = {"RUSTC_BOOTSTRAP": "1", "RUSTC_ICE": "0", **call.env}
    return Command((*argv, *call.arguments, *added), env, call.folder, call.stdin)


def run_rustc(toolchain: Toolchain, call: Call, timeout: float, *added: str) -> Stage:
    sources = [Path(word) for word in call.arguments if word.endswith(".rs")][:1]
    outputs = [call.output] if call.output else []
    return Stage.run("rustc", command(toolchain, call, *added), timeout, sources, outputs)


def compile(toolchain: Toolchain, call: Call, timeout: float) -> Build:
    """Raises Unsupported where a hand-off could not do as rustc with Enzyme would."""
    if toolchain.kind is ToolchainKind.HANDOFF:
        from harness.pipelines import handoff

        if handoff.may_reach_enzyme(call):
            return replace(handoff.compile(toolchain, call, timeout), call=call)
    return Build((run_rustc(toolchain, call, timeout),), call.output, call=call)


def enzyme_input(toolchain: Toolchain, build: Build, timeout: float) -> Module | None:
    """The module as Enzyme saw it, or None if the build never got that far.

    With Enzyme inside rustc, this compiles once more, with the hand-off library in its place.
    """
    if build.enzyme_input or build.call is None or toolchain.kind is not ToolchainKind.NATIVE:
        return build.enzyme_input
    from harness.pipelines import handoff
    from harness.toolchains import rustc, workers

    if toolchain.cc and handoff.may_reach_enzyme(build.call):
        with contextlib.suppress(ToolchainError):
            stand_in = rustc.with_enzyme(
                require_rustc(toolchain), workers.handoff_library(toolchain.cc)
            )
            return handoff.stop_before_enzyme(
                replace(toolchain, rustc=stand_in), build.call, timeout
            )[1]
    return None
