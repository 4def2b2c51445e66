"""A Cargo package, whose anchor is its manifest. It fits `seams.Language`.

Cargo says how each crate is compiled. From there on a crate is Rust, and `modes.cargo` judges it.
"""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from harness.base import limits
from harness.base.errors import ToolchainError
from harness.cases import Case
from harness.job import Job
from harness.languages.rust import derivatives, enzyme_input, intent, link
from harness.pipelines.build import Build
from harness.pipelines.rustc import require_rustc
from harness.seams import Goal
from harness.toolchains.model import Toolchain

__all__ = ["build", "derivatives", "enzyme_input", "inputs", "intent", "link", "recipe", "tools"]

_SETTINGS = ("Cargo.toml", "Cargo.lock", "config.toml")


def tools(toolchain: Toolchain) -> Sequence[Path]:
    """The `cargo` that goes with the rustc. One built from a checkout has none of its own."""
    if (own := require_rustc(toolchain).home / "bin/cargo").exists():
        return (own,)
    from harness.toolchains import bundled, rustc

    with contextlib.suppress(ToolchainError):
        if (on_path := rustc.find("rustc").home / "bin/cargo").exists():
            return (on_path,)
    return (bundled.find_rustc().home / "bin/cargo",)


def inputs(case: Case) -> Sequence[Path] | None:
    found: list[Path] = []
    for folder, folders, names in os.walk(case.path.parent):
        if "CACHEDIR.TAG" in names or "pyvenv.cfg" in names:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name == ".cargo" or name[0] != ".")
        found += [Path(folder, n) for n in sorted(names) if n.endswith(".rs") or n in _SETTINGS]
        if len(found) > limits.PACKAGE_FILES:
            return None
    return found


def build(job: Job, goal: Goal, source: Path | None = None) -> Build:
    """As far as Enzyme, whatever the goal: only a crate's drivers go further."""
    from harness.languages.cargo import building

    with building.session(job, source or job.case.path) as cargo:
        return cargo.build(cargo.as_asked).build


def recipe(job: Job, build: Build) -> str:
    import shlex

    flags = [*job.options.package_flags, *([] if job.options.profile else ["--release"])]
    profile = (job.options.profile or "release").upper().replace("-", "_")
    settings = f"RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zautodiff=Enable CARGO_PROFILE_{profile}_LTO=fat"
    return f"{settings} {shlex.join(['cargo', 'build', *flags])}"
