"""Finding a FileCheck."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.base import memo, process
from harness.base.errors import ToolchainError, UsageError
from harness.base.text import one_line

# Pinned in pyproject.toml. Asking importlib.metadata would cost more than a cached run does.
PYTHON_VERSION = "1.0.6"
# The first release with --allow-unused-prefixes and the {LITERAL} modifier.
_OLDEST_LLVM = 12
_LLVM_MAJORS = range(30, _OLDEST_LLVM - 1, -1)
_VARIABLE = "HARNESS_FILECHECK_BINARY"
_SYSTEM_FOLDERS = (
    *(f"/usr/lib/llvm-{major}/bin" for major in _LLVM_MAJORS),
    "/opt/homebrew/opt/llvm/bin",
    "/usr/local/opt/llvm/bin",
    "/home/linuxbrew/.linuxbrew/opt/llvm/bin",
)


@dataclass(frozen=True, slots=True)
class Matcher:
    name: str  # "llvm" or "python"
    version: str
    binary: Path | None = None

    @property
    def label(self) -> str:
        if self.name == "llvm":
            return f"LLVM FileCheck {self.version}"
        return f"filecheck {self.version} (Python)"


def choose(preference: str | None, folders: Sequence[Path]) -> Matcher:
    """The preferred matcher; with no preference, LLVM's where there is one."""
    if preference not in (None, "llvm", "python"):
        raise UsageError(f"unknown FileCheck `{preference}`; choose `llvm` or `python`")
    if preference == "python":
        return Matcher("python", PYTHON_VERSION)
    if named := os.environ.get(_VARIABLE):
        return _insist(Path(named).absolute(), f"correct or unset {_VARIABLE}")
    for candidate in _candidates(folders):
        if os.access(candidate, os.X_OK):
            binary = Path(candidate).absolute()
            try:
                return Matcher("llvm", _version(binary), binary)
            except ToolchainError:
                continue
    if preference is None:
        return Matcher("python", PYTHON_VERSION)
    remedy = f"install LLVM {_OLDEST_LLVM} or later, set {_VARIABLE}, or use --filecheck python"
    if sys.platform != "linux":
        raise ToolchainError(f"LLVM's FileCheck was not found; {remedy}")
    from harness.toolchains import conda

    return _insist(conda.llvm_tool("FileCheck"), remedy)


def _candidates(folders: Sequence[Path]) -> Iterator[str | Path]:
    yield from (folder / "FileCheck" for folder in folders)
    from harness.toolchains import conda

    if installed := conda.installed_llvm_tool("FileCheck"):
        yield installed
    searched = [folder for folder in os.get_exec_path() if os.path.isdir(folder)]
    for name in ("FileCheck", *(f"FileCheck-{major}" for major in _LLVM_MAJORS)):
        yield from (f"{folder}/{name}" for folder in searched)
    yield from (f"{folder}/FileCheck" for folder in _SYSTEM_FOLDERS)


def _insist(binary: Path, remedy: str) -> Matcher:
    try:
        return Matcher("llvm", _version(binary), binary)
    except ToolchainError as error:
        raise ToolchainError(f"{error}; {remedy}") from None


def _version(binary: Path) -> str:
    def ask() -> str:
        command = process.Command((str(binary), "--version"), {"FILECHECK_OPTS": None})
        outcome = process.run(command, timeout=20)
        if not outcome.ok:
            raise ToolchainError(one_line(f"{binary} {outcome.describe()}"))
        # On a file system that ignores case, `FileCheck` also names PyPI's script.
        found = re.search(r"LLVM version (\d+(?:\.\d+)*)", outcome.stdout)
        return found[1] if found else ""

    version = memo.remember("filecheck-version", [binary], str, ask)
    if not version:
        raise ToolchainError(f"{binary} is not LLVM's FileCheck")
    if int(version.partition(".")[0]) < _OLDEST_LLVM:
        raise ToolchainError(f"{binary} is from LLVM {version}, older than {_OLDEST_LLVM}")
    return version
