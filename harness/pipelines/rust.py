"""From Rust: one rustc command line, carried out on whichever toolchain."""

import contextlib
from dataclasses import replace

from harness.base.errors import ToolchainError, Unsupported
from harness.pipelines import reads
from harness.pipelines.build import Build, Call, Module
from harness.pipelines.rustc import command, require_rustc, run_rustc
from harness.toolchains.model import Toolchain, ToolchainKind

__all__ = ["Call", "command", "compile", "enzyme_input", "require_rustc", "run_rustc"]


def compile(toolchain: Toolchain, call: Call, timeout: float) -> Build:
    """Raises Unsupported where a hand-off could not do as rustc with Enzyme would."""
    asking, listing = reads.asking_rustc(call)
    build = _compile(toolchain, asking, timeout)
    sysroot = require_rustc(toolchain).sysroot
    read = reads.of_rustc(call, listing, build, sysroot) if listing else None
    return replace(build, call=call, reads=read)


def _compile(toolchain: Toolchain, call: Call, timeout: float) -> Build:
    if toolchain.kind is ToolchainKind.HANDOFF:
        from harness.pipelines import handoff

        if handoff.may_reach_enzyme(call):
            # The hand-off replaces its output, and builds beside it.
            if call.output and call.output.exists() and not call.output.is_file():
                raise Unsupported(
                    f"`{toolchain.name}` cannot write to {call.output}, which is no file"
                )
            return handoff.compile(toolchain, call, timeout)
    return Build((run_rustc(toolchain, call, timeout),), call.output)


def enzyme_input(toolchain: Toolchain, build: Build, timeout: float) -> Module | None:
    """The module as Enzyme saw it, or None if the build never got that far.

    With Enzyme inside rustc, this compiles once more, with the hand-off library in its place.
    """
    if build.enzyme_input or build.call is None or toolchain.kind is not ToolchainKind.NATIVE:
        return build.enzyme_input
    return before_enzyme(toolchain, build.call, timeout)


def before_enzyme(toolchain: Toolchain, call: Call, timeout: float) -> Module | None:
    """Compiles only as far as the module that Enzyme would be given, if there is one."""
    from harness.pipelines import handoff
    from harness.toolchains import rustc, workers

    if toolchain.cc and handoff.may_reach_enzyme(call):
        with contextlib.suppress(ToolchainError):
            if toolchain.kind is ToolchainKind.NATIVE:
                library = workers.handoff_library(toolchain.cc)
                stand_in = rustc.with_enzyme(require_rustc(toolchain), library)
                toolchain = replace(toolchain, rustc=stand_in)
            return handoff.stop_before_enzyme(toolchain, call, timeout)[1]
    return None
