"""The last word: compiling a derivative, running it, and checking its number."""

import math
import tempfile
from pathlib import Path

from harness.base import limits
from harness.base.errors import Unsupported
from harness.base.process import Command
from harness.base.text import head_and_tail, one_line
from harness.doctor.report import Finding, Status, Topic
from harness.pipelines import llvm, probe, program, rust
from harness.pipelines.build import Build, Stage
from harness.toolchains.model import Toolchain

_REPLACE = "use another Enzyme, and report this one to whoever built it"
# Both print the slope of x^3 + 5x at 2, which is neither the function's value nor its argument.
_SLOPE = 17.0
_RUST = """\
#![feature(autodiff)]
#[std::autodiff::autodiff_reverse(d_cubic, Active, Active)]
#[inline(never)]
fn cubic(x: f64) -> f64 { x * x * x + 5.0 * x }
fn main() { println!("{}", d_cubic(std::hint::black_box(2.0), 1.0).1); }
"""
_LLVM = """\
@format = constant [4 x i8] c"%g\\0A\\00"
declare i32 @printf(i8*, ...)
declare double @__enzyme_autodiff(...)
define double @cubic(double %x) {
  %square = fmul double %x, %x
  %factor = fadd double %square, 5.0
  %y = fmul double %factor, %x
  ret double %y
}
define i32 @main() {
  %slope = call double (...) @__enzyme_autodiff(double (double)* @cubic, double 2.0)
  %text = bitcast [4 x i8]* @format to i8*
  call i32 (i8*, ...) @printf(i8* %text, double %slope)
  ret i32 0
}
"""


def derivative(toolchain: Toolchain) -> Finding:
    if toolchain.problem:
        return Finding(Topic.DERIVATIVE, Status.FAULT, probe.cause_of(toolchain), _REPLACE)
    with tempfile.TemporaryDirectory(prefix="harness-doctor-") as name:
        try:
            build = _build(toolchain, Path(name))
        except Unsupported as cause:
            return Finding(Topic.DERIVATIVE, Status.UNCHECKED, str(cause))
        last = build.stages[-1]
        if build.ok:
            last = Stage.run("the program", Command((str(build.output),)), limits.TIMEOUT_SECONDS)
    if not last.outcome.ok:
        said = head_and_tail(last.outcome.stderr, 6, 6)
        summary = f"{last.program} {last.outcome.describe()}\n{said}".rstrip()
        return Finding(Topic.DERIVATIVE, Status.FAULT, summary)
    claim = f"compiled and ran: the slope of x^3 + 5x at 2 is {one_line(last.outcome.stdout, 60)}"
    if _is_right(last.outcome.stdout):
        return Finding(Topic.DERIVATIVE, Status.OK, claim)
    return Finding(Topic.DERIVATIVE, Status.FAULT, f"{claim}, and should be {_SLOPE:g}", _REPLACE)


def _is_right(printed: str) -> bool:
    try:
        return math.isclose(float(printed), _SLOPE)
    except ValueError:
        return False


def _build(toolchain: Toolchain, folder: Path) -> Build:
    ir, executable, timeout = folder / "out.ll", folder / "trial", limits.TIMEOUT_SECONDS

    def rustc(emit: str, output: Path) -> Build:
        (source := folder / "trial.rs").write_text(_RUST)
        flags = (str(source), "-Zautodiff=Enable", "-Clto=fat", "-O", "--edition=2021")
        call = rust.Call((*flags, f"--emit={emit}", "-o", str(output)), folder, output)
        return rust.compile(toolchain, call, timeout)

    if toolchain.rustc:
        build = rustc("llvm-ir", ir)
    else:
        (source := folder / "trial.ll").write_text(_LLVM)
        build = llvm.differentiate(toolchain, llvm.Module(source), ir, timeout)
    if not build.ok:
        return build
    try:
        return program.link(toolchain, ir, executable, timeout, call=build.call)
    except Unsupported:
        if toolchain.rustc is None:
            raise
        return rustc("link", executable)  # ten times slower, but it needs nothing beside rustc
