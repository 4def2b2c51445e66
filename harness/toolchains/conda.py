"""Programs from conda-forge, installed into the cache on first use."""

import os
import platform
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base.errors import ToolchainError
from harness.toolchains import store

if TYPE_CHECKING:
    from rattler import RepoDataRecord

RUST = "rust-1.95.0"
LLVM = "llvm-22"
LLVM_15 = "llvm-15"
OPENBLAS = "libopenblas"
# For the project's own tests.
GDB = "_gdb"
ACTIONLINT = "_actionlint"
SHELLCHECK = "_shellcheck"
# Any other environment is named for its one package.
_SPECS = {
    RUST: "rust ==1.95.0",
    LLVM: "llvmdev ==22.1.2",
    LLVM_15: "llvm-tools ==15.0.7",
    GDB: "gdb",
    ACTIONLINT: "actionlint ==1.7.12",
    SHELLCHECK: "shellcheck ==0.11.0",
}
_LOCK = Path(__file__).with_name("conda.lock")


def environment(name: str) -> Path:
    return store.ensure(name, lambda draft: _install(name, draft))


def clang(major: int) -> Path:
    """The compiler alone: headers, libraries and the linker are the machine's."""
    name = f"clang-{major}"

    def fill(draft: Path) -> None:
        _install(name, draft)
        for driver in ("clang", "clang++"):
            (draft / "bin" / driver).symlink_to(name)

    return store.ensure(name, fill) / "bin/clang"


def llvm_tool(name: str) -> Path:
    environment(LLVM)
    if not (tool := installed_llvm_tool(name)):
        raise ToolchainError(f"conda-forge's LLVM has no {name}")
    return tool


def installed_llvm_tool(name: str) -> Path | None:
    if prefix := store.find(LLVM):
        for tool in (prefix / "bin" / name, prefix / "libexec/llvm" / name):
            if tool.exists():
                return tool
    return None


def _install(name: str, draft: Path) -> None:
    import asyncio

    import rattler

    async def install() -> None:
        await rattler.install(
            _locked(name, channel) or await solve(),
            draft,
            cache_dir=draft / ".packages",
            alternative_target_prefix=store.root() / name,
            show_progress=sys.stderr.isatty(),
        )

    async def solve() -> "list[RepoDataRecord]":
        system = rattler.VirtualPackage.detect()
        return await rattler.solve([channel], [_SPECS.get(name, name)], virtual_packages=system)

    channel = os.environ.get("HARNESS_CONDA_CHANNEL") or "conda-forge"
    store.announce(f"installing {name} from {channel} (once)")
    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class
        raise ToolchainError(
            f"cannot install {name} from {channel}: {error}\n"
            "Check the network and the free disk space; HARNESS_CONDA_CHANNEL names a mirror."
        ) from None
    shutil.rmtree(draft / ".packages")


def _locked(name: str, channel: str) -> "list[RepoDataRecord]":
    """The pinned packages, or none on a platform that the lock file does not cover."""
    import rattler

    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return []
    base = str(rattler.Channel(channel).base_url)
    records = []
    for line in _LOCK.read_text().splitlines():
        if line.startswith(f"{name} "):
            _, path, sha256 = line.split()
            subdir, file_name = path.split("/")
            package, version, build = file_name.removesuffix(".conda").rsplit("-", 2)
            record = rattler.PackageRecord(
                package,
                version,
                rattler.BuildString(build),
                0,
                subdir,
                sha256=bytes.fromhex(sha256),
            )
            records.append(rattler.RepoDataRecord(record, file_name, base + path, base))
    return records
