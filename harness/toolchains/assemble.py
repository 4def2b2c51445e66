"""Putting each kind of toolchain together from its parts, before any probe."""

import contextlib
import re
import shutil
from pathlib import Path

from harness.base import memo, process
from harness.base.errors import ToolchainError
from harness.toolchains import bundled, clang, rustc, workers
from harness.toolchains.model import Rustc, Tool, Toolchain, ToolchainKind


def native(name: str, compiler: Rustc) -> Toolchain:
    enzyme = compiler.enzyme_path if compiler.enzyme_path.is_file() else None
    cc, libllvm = workers.system_cc(), compiler.libllvm
    opt = backend = None
    # Only .ll tests, execution and replays need these, and they say so when one is missing.
    with contextlib.suppress(ToolchainError):
        if cc and libllvm:
            backend = workers.backend(libllvm, cc)
            opt = workers.opt((libllvm, enzyme), cc) if enzyme else None
    built_here = compiler.release.endswith("-dev") or compiler.commit == "unknown"
    return Toolchain(
        name,
        ToolchainKind.NATIVE,
        compiler,
        enzyme,
        opt,
        backend,
        cc,
        tool_folders=_tool_folders(compiler),
        llvm_version=compiler.llvm_version,
        versions={"rustc": compiler.version.removeprefix("rustc "), "llvm": compiler.llvm_version},
        origin="local" if built_here else "dist",
    )


def handoff(name: str, compiler: Rustc, enzyme: Path, enzyme_version: str) -> Toolchain:
    if not compiler.libllvm:
        raise ToolchainError(
            f"{compiler.binary} has no shared libLLVM, which the bundled Enzyme needs beside it"
        )
    cc = workers.system_cc() or bundled.fallback_cc()
    return Toolchain(
        name,
        ToolchainKind.HANDOFF,
        rustc.with_enzyme(compiler, workers.handoff_library(cc)),
        enzyme,
        workers.opt((enzyme,), cc),
        workers.backend(compiler.libllvm, cc),
        cc,
        tool_folders=_tool_folders(compiler),
        llvm_version=compiler.llvm_version,
        versions={
            "rustc": compiler.version.removeprefix("rustc "),
            "llvm": compiler.llvm_version,
            "enzyme-ad": enzyme_version,
        },
        origin="package",
    )


def plugin(name: str, library: Path, opt: Path) -> Toolchain:
    version = _llvm_version(opt)
    folder = opt.resolve().parent
    llc = opt.with_name(opt.name.replace("opt", "llc", 1))
    loaded = clang.for_opt(library, opt)
    return Toolchain(
        name,
        ToolchainKind.PLUGIN,
        enzyme=library,
        # -load as well, or the plugin's options are unknown when the command line is read.
        opt=Tool(
            (str(opt), f"-load-pass-plugin={loaded[-1]}", *(f"-load={one}" for one in loaded)),
            preload=workers.fork_server(),
        ),
        backend=Tool((str(llc), "-relocation-model=pic")) if llc.exists() else None,
        cc=workers.system_cc(),
        tool_folders=(folder, folder.parent / "libexec/llvm"),
        llvm_version=version,
        versions={"llvm": version, "plugin": library.name},
        origin="local",
    )


def find_opt(library: Path, llvm_bin: Path | None) -> Path:
    """The `opt` of the LLVM that a plugin's name says it was built for."""
    named = re.search(r"-(\d+)\.", library.name)
    major = named[1] if named else ""
    if llvm_bin:
        candidates = [f"{llvm_bin}/opt", f"{llvm_bin}/opt-{major}"]
    else:
        homes = clang.llvm_homes(major)
        # A plugin is often linked to the very LLVM beside it, and two in one process abort.
        beside = (library.parent.parent / "bin", library.parent)
        candidates = [f"{folder}/{name}" for folder in beside for name in (f"opt-{major}", "opt")]
        candidates += [f"opt-{major}", *(f"{home}/bin/opt" for home in homes), "opt"]
    if found := [Path(path).absolute() for path in map(shutil.which, candidates) if path]:
        fitting = (opt for opt in found if _major_of(opt) == major)
        return next(fitting, found[0])
    raise ToolchainError(
        f"no `opt` for {library.name} in {llvm_bin or 'PATH'}. Install LLVM {major}, and give its "
        "folder of programs as `llvm-bin` in harness.yaml."
    )


def _major_of(opt: Path) -> str:
    def ask() -> str:
        return _llvm_version(opt).partition(".")[0]

    try:
        return memo.remember("opt's major version", [opt], str, ask)
    except ToolchainError:
        return ""


def _llvm_version(opt: Path) -> str:
    outcome = process.run(process.Command((str(opt), "--version")))
    if not (version := re.search(r"LLVM version (\d[\d.]*)", outcome.stdout)):
        raise ToolchainError(f"`{opt} --version` {outcome.describe()}, and named no LLVM")
    return version[1]


def _tool_folders(compiler: Rustc) -> tuple[Path, ...]:
    # A stage1 compiler has its LLVM beside it in the build folder.
    build = compiler.home.parent
    beside = compiler.home / "lib/rustlib" / compiler.host / "bin"
    return (beside, build / "llvm/bin", build / "ci-llvm/bin")
