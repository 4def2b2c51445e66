"""Finding a clang whose IR a toolchain's Enzyme reads (docs/c.md)."""

import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from harness.base import memo, process
from harness.base.command import Command
from harness.base.errors import Unsupported
from harness.toolchains import conda, store
from harness.toolchains.model import Toolchain, parse_version

# A later LLVM reads its IR.
_NEWEST_LOCKED = 22


@dataclass(frozen=True)
class Clang:
    c: Path
    major: int
    # ClangEnzyme-N, which gives clang Enzyme's attributes and runs Enzyme inside it.
    plugin: Path | None = None

    @property
    def cxx(self) -> tuple[str, ...]:
        """The start of a command for C++. Not every clang has a clang++ beside it."""
        return str(self.c), "--driver-mode=g++"


def find(toolchain: Toolchain) -> Clang:
    """The toolchain's own, the machine's, or else conda-forge's, installed now.

    Raises Unsupported where there is none to be had, and ToolchainError if the install fails.
    """
    major = parse_version(toolchain.llvm_version)[0]
    plugin = _plugin(toolchain)
    # A plugin loads into the clang that it was built for, and no other.
    oldest = major if plugin else min(major, _NEWEST_LOCKED)
    own = [f"{folder}/clang" for folder in toolchain.tool_folders]
    usual = [
        name
        for number in range(major, oldest - 1, -1)
        for name in (f"clang-{number}", *(f"{home}/bin/clang" for home in llvm_homes(number)))
    ]
    for name in (*own, *usual, "clang"):
        if path := shutil.which(name):
            found = _major(Path(path))
            # One that the user put beside the toolchain may be older: LLVM reads old IR.
            if (1 if name in own and not plugin else oldest) <= found <= major:
                return Clang(Path(path).absolute(), found, plugin)
    if sys.platform != "linux":
        raise Unsupported(f"there is no clang {oldest} on PATH or in the toolchain's `llvm-bin`")
    installed = conda.clang(oldest)
    return Clang(_on_llvm_of(toolchain, installed) if plugin else installed, oldest, plugin)


def for_opt(library: Path, opt: Path) -> list[Path]:
    """What `opt` is to load for a plugin, Enzyme last. ClangEnzyme-N calls into clang."""
    if not library.name.startswith("ClangEnzyme"):
        return [library]
    if (beside := library.with_name(library.name.replace("Clang", "LLVM", 1))).is_file():
        return [beside]
    return [*sorted(opt.resolve().parent.parent.glob("lib/libclang-cpp.*"))[:1], library]


def _on_llvm_of(toolchain: Toolchain, clang: Path) -> Path:
    """That clang, loading the libLLVM that the plugin does. Two in one process would clash."""
    pattern = f"lib/libLLVM*{parse_version(toolchain.llvm_version)[0]}*"
    found = [path for folder in toolchain.tool_folders for path in folder.parent.glob(pattern)]
    if not (shared := sorted(path.resolve() for path in found if ".so" in path.name)):
        return clang

    def fill(draft: Path) -> None:
        for folder in ("bin", "lib"):
            (draft / folder).mkdir()
        shutil.copy(clang, draft / "bin/clang")  # it looks for its libraries beside its real self
        for library in (clang.parent.parent / "lib").iterdir():
            is_llvm = library.name.startswith("libLLVM")
            (draft / "lib" / library.name).symlink_to(shared[0] if is_llvm else library)

    return store.ensure(f"_clang-{memo.digest(clang, shared[0])[:12]}", fill) / "bin/clang"


def llvm_homes(major: int | str) -> tuple[str, ...]:
    """Where Debian and Homebrew install an LLVM."""
    return f"/usr/lib/llvm-{major}", f"/opt/homebrew/opt/llvm@{major}"


def _plugin(toolchain: Toolchain) -> Path | None:
    """Enzyme's build leaves it beside LLVMEnzyme-N."""
    if not (library := toolchain.enzyme):
        return None
    beside = library.with_name(library.name.replace("LLVMEnzyme", "ClangEnzyme", 1))
    return beside if beside.name.startswith("ClangEnzyme") and beside.is_file() else None


def _major(clang: Path) -> int:
    """0 for one that does not run, and for Apple's, whose number is not LLVM's."""

    def ask() -> int:
        said = process.run(Command((str(clang), "--version"))).stdout
        version = re.search(r"(?<!Apple )clang version (\d+)", said)
        return int(version[1]) if version else 0

    return memo.remember("clang", [clang], int, ask)
