"""Finding out what a toolchain can do by making it do it."""

import re
import tempfile
from pathlib import Path

from harness.base import limits
from harness.base.errors import ToolchainError
from harness.base.process import Ending
from harness.base.text import head_and_tail
from harness.pipelines import llvm, rust
from harness.pipelines.build import Build
from harness.toolchains import rustc
from harness.toolchains.model import Feature, Toolchain, ToolchainKind

_RUST = """\
#![feature(autodiff)]
#[std::autodiff::autodiff_reverse(d_cube, Active, Active)]
#[inline(never)]
fn cube(x: f64) -> f64 { x * x * x }
use std::hint::black_box;
fn main() { black_box(d_cube(black_box(2.0), black_box(3.0))); }
"""
_LLVM = """\
declare double @__enzyme_autodiff(...)
define double @square(double %x) {
  %y = fmul double %x, %x
  ret double %y
}
define double @slope(double %x) {
  %d = call double (...) @__enzyme_autodiff(double (double)* @square, double %x)
  ret double %d
}
"""
# A function's full signature is in the library only as the text of one of its assertions.
_ASSERTION_TEXT = b"GradientUtils::invertPointerM("
_HANGS = "one small derivative should take a second; on a very slow machine, raise --timeout"
# Given no seed, Enzyme uses 1.
_SEED_DROPPED = re.compile(r"call .*@diffe.*, double 1\.0+e\+00\)")
# Only a rustc that was built with Enzyme describes a function's types to it.
_TYPE_TREE = re.compile(r'(?m)^define (?!.*@diffe).*"enzyme_type"=')


def features(toolchain: Toolchain, timeout: float = limits.TIMEOUT_SECONDS) -> tuple[Feature, ...]:
    """Raises ToolchainError, with the remedy, where the toolchain cannot differentiate."""
    found = [Feature.ENZYME]
    with tempfile.TemporaryDirectory(prefix="harness-probe-") as name:
        folder = Path(name)
        if toolchain.rustc is None:
            (source := folder / "probe.ll").write_text(_LLVM)
            module = llvm.Module(source)
            build = llvm.differentiate(toolchain, module, folder / "out.ll", timeout)
            _derivative(toolchain, build)
            optimises = True  # a test's own `passes` decide
        else:
            optimised = _derivative(toolchain, _compile(toolchain, folder, "Enable", timeout))
            plain = _derivative(toolchain, _compile(toolchain, folder, "Enable,NoPostopt", timeout))
            if not _SEED_DROPPED.search(plain):
                found.append(Feature.RETURN_SEED)
            if _TYPE_TREE.search(plain):
                found.append(Feature.TYPE_TREES)
            optimises = optimised.count("\n") != plain.count("\n")
    if toolchain.enzyme and has_assertions(toolchain.enzyme):
        found.append(Feature.ENZYME_ASSERTIONS)
    return (*found, Feature.POST_ENZYME_OPT) if optimises else tuple(found)


def _compile(toolchain: Toolchain, folder: Path, autodiff: str, timeout: float) -> Build:
    (source := folder / "probe.rs").write_text(_RUST)
    output = folder / "probe.ll"
    flags = (str(source), f"-Zautodiff={autodiff}", "-Clto=fat", "-O", "--edition=2021")
    call = rust.Call((*flags, "--emit=llvm-ir", "-o", str(output)), folder, output)
    return rust.compile(toolchain, call, timeout)


def _derivative(toolchain: Toolchain, build: Build) -> str:
    if not build.ok:
        stage = build.stages[-1]
        said = head_and_tail(stage.outcome.stderr, 6, 6)
        if stage.outcome.ending is Ending.TIMED_OUT:
            said = f"{said}\n{_HANGS}".strip()
        raise _unusable(toolchain, f"{stage.program} {stage.outcome.describe()}:\n{said}")
    text = build.output.read_text(errors="replace") if build.output else ""
    if not text or re.search(r"call .*@\"?__enzyme_autodiff", text):
        raise _unusable(toolchain, "its Enzyme loads, but left a test function undifferentiated")
    return text


def _unusable(toolchain: Toolchain, cause: str) -> ToolchainError:
    if toolchain.kind is ToolchainKind.NATIVE and toolchain.rustc and not toolchain.enzyme:
        cause = f"there is no {toolchain.rustc.enzyme_path}"
        remedy = (
            f"Get Rust's Enzyme component (`{rustc.GET_THE_COMPONENT}`), "
            "or use `--toolchain bundled`. "
        )
    else:
        remedy = ""
    return ToolchainError(
        f"toolchain `{toolchain.name}` cannot differentiate: {cause.rstrip()}\n"
        f"{remedy}`harness doctor` examines it."
    )


def cause_of(toolchain: Toolchain) -> str:
    """Its `problem`, without the name before the cause and the advice after it."""
    return toolchain.problem.partition(" cannot differentiate: ")[2].rpartition("\n")[0]


def hung(toolchain: Toolchain) -> bool:
    return _HANGS in toolchain.problem


def has_assertions(library: Path) -> bool:
    with library.open("rb") as file:
        seen = b""
        while _ASSERTION_TEXT not in seen:
            if not (more := file.read(limits.MIB)):
                return False
            seen = seen[-len(_ASSERTION_TEXT) :] + more
    return True
