"""The two halves of `bundled`: stock rustc 1.95.0, and the Enzyme authors' `enzyme-ad` wheel."""

import contextlib
import os
import sys
from pathlib import Path

from harness.base.errors import ToolchainError, did_you_mean
from harness.toolchains import conda, rustc, store
from harness.toolchains.model import Rustc

ENZYME_PREFIX = "enzyme-ad=="
DEFAULT_ENZYME = "0.0.14"
_RUST_RELEASE = "1.95.0"
_RUST_COMMIT = "59807616e1fa2540724bfbac14d7976d7e4a3860"
_LIBRARY = "enzyme_ad/jax/enzyme_call.so"
_LOCK = Path(__file__).with_name("enzyme-ad.lock")


def require_linux() -> None:
    if sys.platform != "linux":
        raise ToolchainError(
            "the bundled toolchain runs on Linux only. Get Rust's own Enzyme with\n"
            f"  {rustc.GET_THE_COMPONENT}\nand pass `--toolchain +nightly`."
        )


def find_rustc() -> Rustc:
    """The machine's, if it is that very build. conda-forge packages the same one."""
    require_linux()
    by_rustup = (rustc.rustup_home() / "toolchains").glob(f"{_RUST_RELEASE}-*")
    for candidate in ("rustc", *map(str, by_rustup)):
        with contextlib.suppress(ToolchainError):
            found = rustc.find(candidate)
            # A distribution's build of the same commit has the distribution's LLVM.
            if found.commit == _RUST_COMMIT and found.libllvm:
                return found
    return rustc.find(str(conda.environment(conda.RUST)))


def fallback_cc() -> Path:
    """For a machine with no C compiler: conda-forge's rustc comes with one."""
    return next(conda.environment(conda.RUST).glob("bin/*-conda-linux-gnu-cc"))


def enzyme_library(version: str) -> Path:
    require_linux()
    python, machine = "{}.{}".format(*sys.version_info), os.uname().machine

    def fill(draft: Path) -> None:
        from harness.toolchains import wheels

        wheels.extract(ENZYME_PREFIX + version, sha256, _LIBRARY, draft)

    rows = [line.split() for line in _LOCK.read_text().splitlines() if not line.startswith("#")]
    if version not in (known := sorted({row[0] for row in rows})):
        raise ToolchainError(
            f"enzyme-ad {version} is not a version that the harness can drive "
            f"({', '.join(known)}){did_you_mean(version, known)}"
        )
    sha256 = next((row[3] for row in rows if row[:3] == [version, python, machine]), "")
    if not sha256:
        raise ToolchainError(
            f"enzyme-ad {version} has no wheel for Python {python} on {machine}. Use Python 3.11 "
            f"to 3.14 on x86_64 or aarch64, or Rust's own Enzyme:\n  {rustc.GET_THE_COMPONENT}"
        )
    return store.ensure(f"enzyme-ad-{version}-py{python}", fill) / Path(_LIBRARY).name
