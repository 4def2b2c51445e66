"""What harness.yaml can set."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.model.registry import Extra, Mode

CHANNELS = ("nightly", "beta", "stable")
MATCHERS = ("llvm", "python")


@dataclass(frozen=True)
class ToolchainEntry:
    """Paths are absolute."""

    rustc: str = ""
    sysroot: Path | None = None
    enzyme: str = ""
    llvm_bin: Path | None = None


@dataclass(frozen=True)
class LitSuite:
    """What a lit.cfg.py set, where lit itself runs the tests."""

    # Each pattern is a regular expression.
    substitutions: tuple[tuple[str, str], ...] = ()
    features: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    pipefail: bool = True
    recursion_limit: int | None = None


@dataclass(frozen=True)
class Config:
    default_toolchain: str = ""
    # The folder from which `default_toolchain` is read, if it is a path.
    default_toolchain_base: Path = Path()
    toolchains: Mapping[str, ToolchainEntry] = field(default_factory=dict)
    checks: tuple[Extra, ...] = ()
    mode: Mode | None = None
    timeout: float | None = None
    filecheck: str | None = None
    channel: str | None = None
    # For RUN lines: from `%name` to text, and what REQUIRES may ask for.
    substitutions: Mapping[str, str] = field(default_factory=dict)
    features: tuple[str, ...] = ()
    lit: LitSuite | None = None

    def under(self, outer: "Config") -> "Config":
        chooser = self if self.default_toolchain else outer
        return Config(
            chooser.default_toolchain,
            chooser.default_toolchain_base,
            {**outer.toolchains, **self.toolchains},
            tuple(dict.fromkeys(outer.checks + self.checks)),
            self.mode or outer.mode,
            self.timeout or outer.timeout,
            self.filecheck or outer.filecheck,
            self.channel or outer.channel,
            {**outer.substitutions, **self.substitutions},
            tuple(dict.fromkeys(outer.features + self.features)),
            self.lit or outer.lit,
        )
