"""What the rest of the harness knows of a toolchain."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from harness.base.command import Command
from harness.model.results import ToolchainInfo

Version = tuple[int, ...]


def parse_version(text: str) -> Version:
    """`1.97.0-nightly` is (1, 97, 0). Missing parts are zero."""
    numbers = text[: len(text) - len(text.lstrip("0123456789."))].split(".")
    return (*(int(number[:9] or 0) for number in numbers), 0, 0)[:3]


class ToolchainKind(StrEnum):
    NATIVE = "native"  # Enzyme inside rustc
    HANDOFF = "hand-off"  # rustc, and then Enzyme beside it
    PLUGIN = "plugin"  # opt with LLVMEnzyme-N, and no rustc


class Feature(StrEnum):
    """What a probe found. A test asks for one with `needs-`."""

    ENZYME = "enzyme"
    ENZYME_ASSERTIONS = "enzyme-assertions"
    POST_ENZYME_OPT = "post-enzyme-opt"
    RETURN_SEED = "return-seed"
    TYPE_TREES = "type-trees"


@dataclass(frozen=True)
class Tool:
    """The start of a command line, to which `INPUT -o OUTPUT` and options are added."""

    argv: tuple[str, ...]
    # It is the harness's worker, which serves by itself.
    warm: bool = False
    # Or it is another's program, which serves with this library in it.
    preload: Path | None = None

    def command(self, *arguments: str, cwd: Path | None = None) -> Command:
        prefix = len(self.argv) if self.warm or self.preload else 0
        return Command((*self.argv, *arguments), cwd=cwd, warm_prefix=prefix, preload=self.preload)


@dataclass(frozen=True)
class Rustc:
    # The compiler itself, never rustup's proxy.
    binary: Path
    # The folder that it was installed in.
    home: Path
    # What it is given as --sysroot.
    sysroot: Path
    # As `rustc -V` prints it.
    version: str
    release: str
    commit: str
    host: str
    llvm_version: str
    # The lines of `--print cfg`.
    cfg: tuple[str, ...]

    @property
    def target_libraries(self) -> Path:
        return self.sysroot / "lib/rustlib" / self.host / "lib"

    @property
    def enzyme_path(self) -> Path:
        """Where it looks for Enzyme."""
        suffix = "dylib" if "apple" in self.host else "so"
        return self.target_libraries / f"libEnzyme-{parse_version(self.llvm_version)[0]}.{suffix}"

    @property
    def libllvm(self) -> Path | None:
        """None where LLVM is linked statically."""
        for pattern in ("libLLVM.so.*", "libLLVM*.dylib", "libLLVM-*.so"):
            if found := sorted((self.home / "lib").glob(pattern)):
                return found[0]
        return None


@dataclass(frozen=True)
class Toolchain:
    name: str
    kind: ToolchainKind
    rustc: Rustc | None = None
    # The file that holds Enzyme. A native toolchain may lack it.
    enzyme: Path | None = None
    # Runs passes, `enzyme` among them, on a module.
    opt: Tool | None = None
    # Optimises a module and emits an object, with the LLVM that will have printed it.
    backend: Tool | None = None
    # The C compiler that links programs.
    cc: Path | None = None
    # Where its own FileCheck or llvm-reduce may be.
    tool_folders: tuple[Path, ...] = ()
    # Of the LLVM whose IR the tests see.
    llvm_version: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)
    origin: str = ""
    fingerprint: str = ""
    features: tuple[Feature, ...] = ()
    # Why it cannot differentiate, and the remedy. Empty when it can.
    problem: str = ""

    @property
    def info(self) -> ToolchainInfo:
        features = tuple(feature.value for feature in self.features)
        return ToolchainInfo(
            self.name, self.fingerprint, self.kind.value, self.origin, self.versions, features
        )
