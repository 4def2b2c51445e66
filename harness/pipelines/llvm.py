"""From LLVM IR: differentiating a module, optimising it, and emitting its object."""

import re
from collections.abc import Sequence
from pathlib import Path

from harness.base.command import Command
from harness.base.errors import Unsupported
from harness.pipelines import reads, respell
from harness.pipelines.build import Build, Reads, Stage
from harness.pipelines.build import Module as Module
from harness.toolchains.model import Toolchain, ToolchainKind, parse_version

# The first LLVM in which `ptr` is the default.
_OPAQUE_POINTERS = 15
# The first in which no pipeline has the levels s and z.
_SIZE_BY_ATTRIBUTE = 23
_SIZE_LEVEL = re.compile(r"\b(default|(?:thin)?lto(?:-pre-link)?)<O([sz])>")
# The first enzyme-ad whose LLVM wants a flag in each alias-scope domain.
_DOMAIN_FLAGS = (0, 0, 16)


def opt_command(toolchain: Toolchain, module: Module, output: Path) -> Command:
    if toolchain.opt is None:
        raise Unsupported(
            f"`{toolchain.name}` cannot run Enzyme on a module: that needs its libEnzyme, a shared "
            "libLLVM and a C compiler, on Linux"
        )
    source = _as_its_llvm_reads(toolchain, module.path, output)
    arguments = (str(source), "-o", str(output), "-S")
    # The wheel's LLVM is newer than that of the rustc beside it.
    is_new = toolchain.kind is ToolchainKind.HANDOFF or lacks_size_levels(toolchain)
    passes = [f"-passes={module.passes}"]
    flags = (
        *(_sized(passes) if is_new else passes),
        *_pointer_flags(toolchain, module.path),
        *module.flags,
    )
    return toolchain.opt.command(*arguments, *flags, cwd=output.parent)


def differentiate(toolchain: Toolchain, module: Module, output: Path, timeout: float) -> Build:
    program = "opt" if toolchain.kind is ToolchainKind.PLUGIN else "enzyme"
    command = opt_command(toolchain, module, output)
    stage = Stage.run(program, command, timeout, [module.path], [output])
    if stage.outcome.ok and output.exists():
        respell.forget_folder(output)
        if toolchain.kind is ToolchainKind.HANDOFF:
            respell.for_llvm_22(output)
    return Build((stage,), output, module, reads=Reads(reads.named_in(module.flags)))


def optimise(
    toolchain: Toolchain, ir: Path, flags: Sequence[str], output: Path, timeout: float
) -> Stage:
    """With rustc's own LLVM. `flags` name the passes."""
    assert toolchain.backend and toolchain.rustc
    command = toolchain.backend.command(str(ir), "-o", str(output), *flags, cwd=output.parent)
    return Stage.run("llvm", command, timeout, [ir], [output])


def emit_object(
    toolchain: Toolchain,
    ir: Path,
    output: Path,
    timeout: float,
    level: int = 2,
    passes: Sequence[str] = (),
) -> Stage:
    """Compiles `ir` as it stands, unless `passes` has flags as for `optimise`."""
    if toolchain.backend is None:
        raise Unsupported(f"`{toolchain.name}` has no shared libLLVM and no llc to compile IR with")
    # rustc traps on `unreachable` too. Without it, a miscompile runs on into whatever follows.
    flags = ["-filetype=obj", f"-O={level}", "-trap-unreachable", *_pointer_flags(toolchain, ir)]
    flags += passes
    command = toolchain.backend.command(str(ir), "-o", str(output), *flags, cwd=output.parent)
    return Stage.run("llvm", command, timeout, [ir], [output])


def lacks_size_levels(toolchain: Toolchain) -> bool:
    return parse_version(toolchain.llvm_version)[0] >= _SIZE_BY_ATTRIBUTE


def _sized(flags: Sequence[str]) -> list[str]:
    """With each pipeline at Os or Oz spelt as O2 on functions that ask to be small."""
    levels = {found[2] for flag in flags for found in _SIZE_LEVEL.finditer(flag)}
    attributes = ["optsize"] * bool(levels) + ["minsize"] * ("z" in levels)
    respelt = [_SIZE_LEVEL.sub(r"forceattrs,\1<O2>", flag) for flag in flags]
    return [*respelt, *(f"-force-attribute={name}" for name in attributes)]


def _as_its_llvm_reads(toolchain: Toolchain, ir: Path, output: Path) -> Path:
    if parse_version(toolchain.versions.get("enzyme-ad", "")) < _DOMAIN_FLAGS or ir.suffix != ".ll":
        return ir
    original = ir.read_bytes()
    if (flagged := respell.with_domain_flags(original)) == original:
        return ir
    (copy := output.with_suffix(".input.ll")).write_bytes(flagged)
    return copy


def _pointer_flags(toolchain: Toolchain, ir: Path) -> tuple[str, ...]:
    """Older LLVMs guess the kind of pointer from the first one they meet, or need to be told."""
    if parse_version(toolchain.llvm_version)[0] > _OPAQUE_POINTERS:
        return ()
    return ("-opaque-pointers",) if respell.uses_opaque_pointers(ir.read_bytes()) else ()
