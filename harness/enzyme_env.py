"""From a name or a path to a Toolchain whose features have been probed."""

import contextlib
import os
import shutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base import limits, memo
from harness.base.errors import ToolchainError, UsageError, did_you_mean
from harness.model.config import load
from harness.model.settings import Config, ToolchainEntry
from harness.toolchains import bundled, dist, rustc, store
from harness.toolchains.model import Feature, Rustc, Toolchain, ToolchainKind

__all__ = ["BUNDLED", "Feature", "Toolchain", "ToolchainKind", "choose", "resolve"]

BUNDLED = "bundled"
# The toolchain names the worker, the C compiler, and the harness's own parts in the store.
_OWN_PARTS = ("toolchains/*.py", "toolchains/support/*.c", "worker/opt.py", "*/probe.py")


def resolve(
    name: str | None,
    config: Config | None = None,
    *,
    borrow_enzyme: bool = True,
    timeout: float = limits.PROBE_SECONDS,
) -> Toolchain:
    """The toolchain that `name` or the defaults give, installed if need be.

    One that exists but cannot differentiate is returned with its `problem`, since some tests need
    no Enzyme. Without `borrow_enzyme`, a rustc that lacks Enzyme is not lent the bundled one.
    `timeout` is for each process of the probe.
    """
    config = config or load()
    if not (chosen := choose(name, config)):
        return _own_enzyme_on_path(timeout) or _from_entry(
            BUNDLED, _BUNDLED_ENTRY, borrow_enzyme, timeout
        )
    name, entry = chosen
    return _from_entry(name, entry, borrow_enzyme and name in config.toolchains, timeout)


def choose(name: str | None, config: Config) -> tuple[str, ToolchainEntry] | None:
    """The toolchain's name, with `nightly` dated, and its parts. None where nothing names one."""
    base = Path()
    if not (name := name or os.environ.get("HARNESS_TOOLCHAIN")):
        name, base = config.default_toolchain, config.default_toolchain_base
    if not name:
        return None
    if entry := config.toolchains.get(name):
        return name, entry
    name = dist.resolve_name(name)
    return name, _entry_for(name, base, config)


_BUNDLED_ENTRY = ToolchainEntry(enzyme=BUNDLED)


def _entry_for(name: str, base: Path, config: Config) -> ToolchainEntry:
    if name == BUNDLED or name.startswith(bundled.ENZYME_PREFIX):
        return ToolchainEntry(enzyme=name)
    if name.startswith("+") or dist.is_name(name) or name == "rustc":
        return ToolchainEntry(rustc=name)
    path = base / os.path.expanduser(name)
    if path.is_file() and path.suffix in (".so", ".dylib"):
        return ToolchainEntry(enzyme=str(path.absolute()))
    if path.exists():
        return ToolchainEntry(rustc=str(path.absolute()))
    if installed := store.find(name) if "/" not in name else None:
        return ToolchainEntry(rustc=str(installed))
    if "/" in name or "." in name:
        raise ToolchainError(f"no toolchain at {path}: no such file or folder")
    raise UsageError(
        f"unknown toolchain `{name}`{did_you_mean(name, [BUNDLED, *config.toolchains])}\n"
        "Give `bundled`, `+NAME` for rustup's, `nightly-YYYY-MM-DD`, `ci-COMMIT`, a sysroot, a "
        "folder of tarballs, an LLVMEnzyme-N.so, or a name from harness.yaml."
    )


def _own_enzyme_on_path(timeout: float) -> Toolchain | None:
    with contextlib.suppress(ToolchainError):
        if (compiler := rustc.find("rustc")).enzyme_path.exists():
            if not (toolchain := _native("rustc", compiler, timeout)).problem:
                return toolchain
            store.announce(f"the rustc on PATH cannot use {compiler.enzyme_path}; using bundled")
    return None


def _from_entry(name: str, entry: ToolchainEntry, borrow_enzyme: bool, timeout: float) -> Toolchain:
    enzyme = entry.enzyme
    from_wheel = enzyme == BUNDLED or enzyme.startswith(bundled.ENZYME_PREFIX)
    if enzyme and not from_wheel:
        if not Path(enzyme).is_file():
            raise ToolchainError(f"toolchain `{name}`: no Enzyme library at {enzyme}")
        if not Path(enzyme).name.startswith("libEnzyme"):
            return _plugin(name, Path(enzyme), entry, timeout)

    compiler = _find_rustc(entry.rustc or ("rustc" if entry.sysroot else BUNDLED))
    if entry.sysroot:
        compiler = replace(compiler, sysroot=entry.sysroot)
    if enzyme and not from_wheel:
        compiler = rustc.with_enzyme(compiler, Path(enzyme))
    elif not (enzyme or entry.sysroot or compiler.enzyme_path.exists()) and borrow_enzyme:
        store.announce(f"`{name}` has no {compiler.enzyme_path}; using the bundled Enzyme with it")
        enzyme, from_wheel = BUNDLED, True
    toolchain = (
        _handoff(name, compiler, enzyme, timeout)
        if from_wheel
        else _native(name, compiler, timeout)
    )
    own_folders = (entry.llvm_bin,) if entry.llvm_bin else ()
    return replace(toolchain, tool_folders=own_folders + toolchain.tool_folders)


def _find_rustc(spec: str) -> Rustc:
    if spec == BUNDLED:
        return bundled.find_rustc()
    return rustc.find(str(dist.install(spec)) if dist.accepts(spec) else spec)


def _native(name: str, compiler: Rustc, timeout: float) -> Toolchain:
    def assemble() -> Toolchain:
        from harness.toolchains import assemble

        return assemble.native(name, compiler)

    return _probed(f"{name} {compiler}", _files_of(compiler), assemble, timeout)


def _handoff(name: str, compiler: Rustc, requirement: str, timeout: float) -> Toolchain:
    version = requirement.partition("==")[2] or bundled.DEFAULT_ENZYME
    library = bundled.enzyme_library(version)

    def assemble() -> Toolchain:
        from harness.toolchains import assemble

        return assemble.handoff(name, compiler, library, version)

    parts = [path for path in _files_of(compiler) if path != compiler.enzyme_path]
    return _probed(f"{name} {compiler}", [*parts, library], assemble, timeout)


def _plugin(name: str, library: Path, entry: ToolchainEntry, timeout: float) -> Toolchain:
    from harness.toolchains import assemble, clang

    if entry.rustc or entry.sysroot:
        raise UsageError(
            f"toolchain `{name}`: an opt plugin serves .ll tests and takes no `rustc`; "
            "the library that rustc loads is named libEnzyme-N"
        )
    opt = assemble.find_opt(library, entry.llvm_bin)
    parts = [*dict.fromkeys([library, *clang.for_opt(library, opt)]), opt]
    parts += sorted(opt.resolve().parent.parent.glob("lib/libLLVM*.so*"))
    return _probed(name, parts, lambda: assemble.plugin(name, library, opt), timeout)


def _files_of(compiler: Rustc) -> list[Path]:
    libraries = sorted(compiler.target_libraries.glob("lib*"))
    linked = [path for path in libraries if path.suffix in (".rlib", ".rmeta", ".so", ".dylib")]
    return [compiler.binary, *rustc.own_files(compiler.home), *linked]


@dataclass
class _Unusable(Exception):
    toolchain: Toolchain


def _probed(
    topic: str, parts: list[Path], assemble: Callable[[], Toolchain], timeout: float
) -> Toolchain:
    """Assembles and probes, unless that succeeded before with these very files."""

    def compute() -> Toolchain:
        from harness.base import children
        from harness.pipelines import probe

        children.close_idle_servers()  # one may hold an earlier build of these files
        contents = [memo.hash_file(part) for part in parts if part.is_file()]
        toolchain = replace(assemble(), fingerprint=memo.digest(contents)[:16])
        try:
            return replace(toolchain, features=probe.features(toolchain, timeout))
        except ToolchainError as error:
            raise _Unusable(replace(toolchain, problem=str(error))) from None

    about = [*parts, *(path for pattern in _OWN_PARTS for path in memo.PACKAGE.glob(pattern))]
    topic = f"toolchain {topic} {sys.executable} {shutil.which('cc')}"
    try:
        toolchain = memo.remember(topic, sorted(about), Toolchain, compute)
        return toolchain if all(map(os.path.exists, _stored_paths(toolchain))) else compute()
    except _Unusable as unusable:
        return unusable.toolchain


def _stored_paths(toolchain: Toolchain) -> Iterable[str | Path]:
    """What someone may have cleared from the cache since the toolchain was remembered."""
    yield from (tool.argv[-1] for tool in (toolchain.opt, toolchain.backend) if tool and tool.warm)
    if toolchain.opt and toolchain.opt.preload:
        yield toolchain.opt.preload
    if toolchain.rustc:
        yield toolchain.rustc.enzyme_path
    if toolchain.cc:
        yield toolchain.cc
