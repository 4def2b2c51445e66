"""Auditing a sysroot from its files, so that its rustc need not start, or be for this system."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from harness.doctor import binaries, linking, tools
from harness.doctor.binaries import Format
from harness.doctor.loader import Loaded
from harness.doctor.report import Finding, Status, Topic
from harness.pipelines import probe
from harness.toolchains import dist, rustc
from harness.toolchains.model import Rustc, parse_version

# What rustc 1.95 to 1.97 look up. Each is asked of Enzyme only if this rustc still holds its name.
LOOKED_UP = (
    "registerEnzymeAndPassPipeline",
    *("EnzymeNewTypeTree", "EnzymeNewTypeTreeCT", "EnzymeNewTypeTreeTR", "EnzymeFreeTypeTree"),
    *("EnzymeMergeTypeTree", "EnzymeTypeTreeOnlyEq", "EnzymeTypeTreeData0Eq"),
    *("EnzymeTypeTreeShiftIndiciesEq", "EnzymeTypeTreeInsertEq", "EnzymeTypeTreeToString"),
    *("EnzymeTypeTreeToStringFree", "EnzymeSetCLBool", "EnzymeSetCLString"),
    *("EnzymePrint", "EnzymePrintPerf", "EnzymePrintActivity", "EnzymePrintType"),
    *("EnzymeFunctionToAnalyze", "EnzymeStrictAliasing", "EnzymeInline", "EnzymeMaxTypeDepth"),
    *("RustTypeRules", "looseTypeAnalysis"),
)
# The last is where bootstrap builds it, seen from a stage1.
_WRONG_FOLDERS = ("lib", "bin", "lib/rustlib", "lib/rustlib/*", "lib/rustlib/*/*", "../enzyme/lib")


@dataclass(frozen=True)
class Sysroot:
    folder: Path
    rustc: Path
    # Where these are not known, the files are asked.
    target: str = ""
    llvm_major: int = 0
    # One that harness.yaml puts in the place of its own.
    enzyme: Path | None = None

    @staticmethod
    def of(compiler: Rustc) -> "Sysroot":
        # rustc falls back on the sysroot that it was installed in.
        at_home = replace(compiler, sysroot=compiler.home).enzyme_path
        enzyme = at_home if at_home.exists() and not compiler.enzyme_path.exists() else None
        major = parse_version(compiler.llvm_version)[0]
        return Sysroot(compiler.sysroot, compiler.binary, compiler.host, major, enzyme)


def audit(sysroot: Sysroot) -> Iterator[Finding]:
    """Raises Unreadable for a rustc that is no ELF or Mach-O file."""
    loaded = linking.start(sysroot.rustc)
    yield from (linking.unresolved(missing, loaded.images) for missing in loaded.missing)
    host = linking.Host("rustc", loaded, sysroot.llvm_major or _llvm_major(loaded), _wants(loaded))
    suffix = "dylib" if host.program.binary.format is Format.MACHO else "so"
    folder = sysroot.folder / "lib/rustlib" / (sysroot.target or _target(sysroot, loaded)) / "lib"
    if not any(folder.glob("libstd-*")):
        summary = f"there is no standard library in {folder}"
        yield Finding(Topic.RUSTC, Status.FAULT, summary, "install the component rust-std")

    name = f"libEnzyme-{host.llvm_major or '*'}.{suffix}"
    library = sysroot.enzyme or next(iter(sorted(folder.glob(name))), folder / name)
    if not library.exists():
        yield _absent(sysroot, library, host.llvm_major)
        return
    if not host.llvm_major:
        summary = f"the files do not say which LLVM rustc has, so {library.name} may be for another"
        yield Finding(Topic.LLVM, Status.UNCHECKED, summary)
    yield from linking.audit(host, library)
    if library.is_file() and os.access(library, os.R_OK) and library.stat().st_size:
        yield tools.assertions(probe.has_assertions(library), linking.llvm_assertions(host))


def _absent(sysroot: Sysroot, wanted: Path, llvm_major: int) -> Finding:
    summary = f"there is no {wanted.name} in {wanted.parent}, the folder where rustc looks"
    remedy = f"get the component (`{rustc.GET_THE_COMPONENT}`), or use `--toolchain bundled`"
    strays = sorted(
        Path(os.path.normpath(path))
        for folder in _WRONG_FOLDERS
        for pattern in ("libEnzyme*", "LLVMEnzyme*")
        for path in sysroot.folder.glob(f"{folder}/{pattern}")
        if path.suffix in (".so", ".dylib") and path.is_file()
    )
    fitting = [path for path in strays if _named_llvm(path) in (0, llvm_major)]
    if wanted.is_symlink():
        summary += f"\nit is a link to {wanted.readlink()}, which is gone"
    elif fitting:
        stray = min(fitting, key=lambda path: path.name != wanted.name)
        fault = "has the wrong name" if stray.parent == wanted.parent else "is in the wrong folder"
        summary += f"\n{stray} {fault}"
        remedy = f"copy it to {wanted}"
    elif strays:
        summary += f"\n{strays[0]} is for LLVM {_named_llvm(strays[0])}, but rustc has {llvm_major}"
        remedy = f"renaming it will not do: build Enzyme on LLVM {llvm_major}, or {remedy}"
    else:
        summary += f"\n(rustc's own message names {sysroot.folder / 'lib'}, where it does not look)"
    return Finding(Topic.ENZYME, Status.FAULT, summary, remedy)


def _named_llvm(library: Path) -> int:
    found = re.search(r"-(\d{1,9})\.", library.name)
    return int(found[1]) if found else 0


def _target(sysroot: Sysroot, loaded: Loaded) -> str:
    if receipt := dist.receipt(sysroot.folder):
        return receipt.target
    binary = loaded.images[0].binary
    usual = "apple-darwin" if binary.format is Format.MACHO else "unknown-linux-gnu"
    present = sorted(sysroot.folder.glob(f"lib/rustlib/{binary.machines[0]}-*"))
    # Of the targets, only rustc's own has programs.
    present.sort(key=lambda path: (not (path / "bin").is_dir(), not path.name.endswith(usual)))
    return present[0].name if present else f"{binary.machines[0]}-{usual}"


def _llvm_major(loaded: Loaded) -> int:
    names = (name for image in loaded.images for name in image.binary.needed)
    if major := next(filter(None, (linking.llvm_major(Path(name).name) for name in names)), 0):
        return major
    # Static, or plain libLLVM.dylib. Rust's LLVM calls itself the like of 22.1.2-rust-1.95.0.
    for image in sorted(loaded.images, key=lambda image: "LLVM" not in image.path.name):
        text = binaries.around(image.path, b"-rust-1.", before=12) or b""
        if found := re.search(rb"(\d+)\.\d+\.\d+-rust-", text):
            return int(found[1])
    return 0


def _wants(loaded: Loaded) -> tuple[str, ...]:
    drivers = [image for image in loaded.images if image.path.name.startswith("librustc_driver")]
    holder = (drivers or loaded.images)[0].path
    return tuple(name for name in LOOKED_UP if binaries.around(holder, name.encode()))
