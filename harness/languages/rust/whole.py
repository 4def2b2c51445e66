"""Building a whole Rust program, on any toolchain, as far as its link."""

from dataclasses import replace
from pathlib import Path

from harness.base.errors import Unsupported
from harness.pipelines import handoff, link_line, program, rust, rustc_flags
from harness.pipelines.build import Build, Call
from harness.toolchains.model import Toolchain, ToolchainKind


def compile(toolchain: Toolchain, call: Call, folder: Path, timeout: float) -> Build:
    """`call` names no output. The build's own is IR, in `folder`, and it has a `linker`."""
    if toolchain.cc is None:
        raise Unsupported("there is no C compiler on PATH to link with")
    program.refuse_other_targets(toolchain, call)
    folder.mkdir(parents=True, exist_ok=True)
    arguments = (*call.arguments, "--out-dir", str(folder), "--emit=link")
    call = replace(call, arguments=arguments, output=folder / "program")
    added = link_line.flags(call)
    if not _wants_debuginfo(call):
        added.append("-Cstrip=debuginfo")  # std's, which would be most of the work
    if toolchain.kind is ToolchainKind.HANDOFF and handoff.may_reach_enzyme(call):
        ir = folder / handoff.DIFFERENTIATED
    else:
        added.append(f"--emit=llvm-ir={(ir := folder / 'program.ll')}")
        units = rustc_flags.settings(arguments, "-C", "codegen-units")
        if rustc_flags.has_fat_lto(arguments) and not units:
            added.append("-Ccodegen-units=16")  # the default, which asking for IR would change
    build = rust.compile(toolchain, replace(call, arguments=(*arguments, *added)), timeout)
    for temporary in folder.glob("*.rcgu*.bc"):
        temporary.unlink()
    linker = link_line.read(toolchain, call)
    if build.ok and not (linker and ir.exists()):
        raise Unsupported("rustc makes no program of it")
    return replace(build, output=ir, linker=linker)


def _wants_debuginfo(call: Call) -> bool:
    levels = ["0", *rustc_flags.settings(call.arguments, "-C", "debuginfo")]
    return "-g" in call.arguments or levels[-1] not in ("0", "none")
