"""From finished IR to an executable, without compiling it again.

rustc's IR holds one crate. What it calls in std comes from an empty staticlib, built once for each
compiler and panic strategy: the bare rlibs and libstd.so both lack the allocator's symbols.
"""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.base import files, memo
from harness.base.command import Command
from harness.base.errors import Unsupported
from harness.base.text import one_line
from harness.pipelines import llvm, llvmlite_llc, rust, rustc_flags
from harness.pipelines.build import Build, Call, Stage
from harness.toolchains import store
from harness.toolchains.model import Tool, Toolchain

_MACOS = sys.platform == "darwin"
_MAIN = re.compile(rb'^define [^@\n]*@(?:main|"main")\(', re.M)
_TRIPLE = re.compile(rb'^target triple = "([^-"]+)', re.M)
_ENZYME_CALL = re.compile(rb'^[^;\n]*\b(?:call|invoke) [^;\n]*?@"?(\w*__enzyme_[a-z]+)', re.M)
# Enzyme writes some functions of its own under such names, as `__enzyme_memcpy_double_64`.
_ENZYME_HELPER = re.compile(
    rb'^define internal [^@\n]*@"?(__enzyme_(?!autodiff|fwddiff)[a-z]+)', re.M
)
_SAME_ARCHITECTURE = {"arm64": "aarch64", "amd64": "x86_64", "powerpc64le": "ppc64le"}


def has_main(ir: bytes) -> bool:
    return bool(_MAIN.search(ir))


def surviving_enzyme_call(ir: bytes) -> str | None:
    if b"__enzyme_" not in ir:
        return None
    helpers = {*_ENZYME_HELPER.findall(ir)}
    return next((name.decode() for name in _ENZYME_CALL.findall(ir) if name not in helpers), None)


def link(
    toolchain: Toolchain,
    ir: Path,
    output: Path,
    timeout: float,
    *,
    call: Call | None = None,
    level: str | None = None,
    inputs: Sequence[str] = (),
) -> Build:
    """`call` is the rustc call that made `ir`, if one did. `inputs` are more words for the linker.

    Raises Unsupported where this toolchain or machine cannot make a program of it.
    """
    if toolchain.cc is None:
        raise Unsupported("there is no C compiler on PATH to link with")
    text = ir.read_bytes()
    _refuse_what_cannot_run(toolchain, text, call)
    level = rustc_flags.opt_level(call.arguments) if call else level or "0"
    object_file = output.with_name(f"{output.name}.o")
    emitted = _emit(toolchain, ir, object_file, timeout, int(level) if level.isdigit() else 2)
    if not emitted.outcome.ok:
        return Build((emitted,), output)
    argv = [str(toolchain.cc), str(object_file), "-o", str(output), *inputs]
    argv += _rust_libraries(toolchain, call, timeout) if call else ["-lm"]
    argv.append("-Wl,-dead_strip" if _MACOS else "-Wl,--gc-sections")
    if b"!llvm.dbg.cu" not in text:
        argv.append("-Wl,-S")  # copying std's debug information is half of the link's time
    command = Command(tuple(argv), cwd=output.parent)
    return Build((emitted, Stage.run("cc", command, timeout, [object_file], [output])), output)


def link_whole(linker: Command, output: Path, timeout: float, inputs: Sequence[str] = ()) -> Build:
    """Runs the link that rustc would have, with `inputs` too."""
    argv = list(linker.argv)
    argv[argv.index("-o") + 1] = str(output)
    # A no_std program is linked without the C library, which the inputs may need.
    argv = [argv[0], *inputs, *argv[1:], "-lc"]
    return Build(
        (Stage.run("cc", replace(linker, argv=tuple(argv)), timeout, [], [output]),), output
    )


def crate_libraries(folders: Sequence[Path]) -> list[str]:
    """Linker inputs for the auxiliary crates in `folders`."""
    archives = [str(path) for folder in folders for path in sorted(folder.glob("*.rlib"))]
    pattern = "*.dylib" if _MACOS else "*.so"
    shared = [str(path) for folder in folders for path in sorted(folder.glob(pattern))]
    if _MACOS:
        return [*archives, *shared, "-Wl,-dead_strip_dylibs"]
    # A group, since the order of their dependence is unknown. No program needs a proc-macro.
    group = ["-Wl,--start-group", *archives, "-Wl,--end-group"]
    return [*group, "-Wl,--as-needed,--allow-shlib-undefined", *shared] if folders else []


def refuse_other_targets(toolchain: Toolchain, call: Call) -> None:
    host = rust.require_rustc(toolchain).host
    if (target := [host, *rustc_flags.values(call.arguments, "--target")][-1]) != host:
        raise Unsupported(f"it is built for {target}, and this machine is {host}")


def _refuse_what_cannot_run(toolchain: Toolchain, ir: bytes, call: Call | None) -> None:
    if call:
        refuse_other_targets(toolchain, call)
        for flag, name in (("-Z", "sanitizer"), ("-C", "instrument-coverage")):
            if rustc_flags.is_on(call.arguments, flag, name):
                raise Unsupported(f"{flag}{name} needs a runtime that only rustc can link")
    elif triple := _TRIPLE.search(ir):
        wanted, here = triple[1].decode(errors="replace"), os.uname().machine
        if _SAME_ARCHITECTURE.get(wanted, wanted) != _SAME_ARCHITECTURE.get(here, here):
            raise Unsupported(f"it is built for {wanted}, and this machine is {here}")


def _emit(toolchain: Toolchain, ir: Path, output: Path, timeout: float, level: int) -> Stage:
    if toolchain.backend:
        return llvm.emit_object(toolchain, ir, output, timeout, level)
    fallback = replace(toolchain, backend=Tool((sys.executable, "-P", llvmlite_llc.__file__)))
    stage = llvm.emit_object(fallback, ir, output, timeout, level)
    if stage.outcome.exit_code == llvmlite_llc.UNREADABLE:
        raise Unsupported(
            f"`{toolchain.name}` has no shared libLLVM and no llc, and llvmlite cannot read its IR "
            f"({one_line(stage.outcome.stderr, 120)})"
        )
    return stage


def _rust_libraries(toolchain: Toolchain, call: Call, timeout: float) -> list[str]:
    arguments = call.arguments
    words = [f"-L{path.split('=', 1)[-1]}" for path in rustc_flags.values(arguments, "-L")]
    words += [f"-l{name.split('=', 1)[-1]}" for name in rustc_flags.values(arguments, "-l")]
    words += rustc_flags.settings(arguments, "-C", "link-arg")
    words += " ".join(rustc_flags.settings(arguments, "-C", "link-args")).split()
    strategy = ["unwind", *rustc_flags.settings(arguments, "-C", "panic")][-1]
    runtime = _runtime(toolchain, strategy, timeout)
    return [*words, str(runtime / "runtime.a"), *files.read_text(runtime / "libraries").split()]


def _runtime(toolchain: Toolchain, panic_strategy: str, timeout: float) -> Path:
    compiler = rust.require_rustc(toolchain)

    def fill(draft: Path) -> None:
        (draft / "runtime.rs").touch()
        arguments = (
            *("runtime.rs", "--crate-type=staticlib", "--crate-name=harness_runtime"),
            *(f"-Cpanic={panic_strategy}", "-o", "runtime.a"),
            "--print=native-static-libs=libraries",
        )
        outcome = rust.run_rustc(toolchain, Call(arguments, draft), timeout).outcome
        if not outcome.ok:
            cause = one_line(f"rustc {outcome.describe()}. {outcome.stderr}")
            raise Unsupported(f"cannot build std into a static library: {cause}")

    # A compiler built from a checkout keeps its version while its std changes.
    std = [memo.hash_file(path) for path in sorted(compiler.target_libraries.glob("libstd-*.rlib"))]
    key = memo.digest(compiler.version, std, panic_strategy)
    return store.ensure(f"_runtime-{key[:12]}", fill)
