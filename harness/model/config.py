"""harness.yaml: the settings for the tests below it. The nearest file wins; `checks` add up."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from harness.base import memo

FILE_NAME = "harness.yaml"


class Mode(StrEnum):
    CODEGEN = "codegen"
    UI = "ui"
    PRETTY = "pretty"
    CRASHES = "crashes"


class Extra(StrEnum):
    """The checks that go beyond compiletest."""

    EXECUTE = "execute"
    GRADCHECK = "gradcheck"
    LINT_IR = "lint-ir"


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
        )


def read(folder: Path) -> Config | None:
    """The harness.yaml in `folder` itself. Raises FileError for a bad one."""
    path = folder / FILE_NAME
    if not os.path.lexists(path):
        return None

    def parse() -> Config:
        from harness.model import config_file

        return config_file.parse(path)

    # Importing the YAML parser takes longer than the rest of a cached run.
    topic = f"config for {Path.home()} by {memo.harness_fingerprint()}"
    return memo.remember(topic, [path], Config, parse)


def load(*folders: Path) -> Config:
    """The settings that hold in the first of `folders`, with the others' to fall back on."""
    config = Config()
    for start in folders or (Path(),):
        start = Path(os.path.abspath(start))
        for folder in (start, *start.parents):
            if outer := read(folder):
                config = config.under(outer)
    return config
