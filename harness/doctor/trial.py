"""The last word: linking a program, and compiling a derivative and checking its number."""

import contextlib
import math
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness.base import limits
from harness.base.errors import Unsupported, UsageError
from harness.base.process import Command, Ending
from harness.base.text import head_and_tail, one_line
from harness.doctor import binaries, linking
from harness.doctor.report import Finding, Status, Topic
from harness.pipelines import llvm, probe, program, rust
from harness.pipelines.build import Build, Stage
from harness.toolchains.model import Toolchain
from harness.triage.backtrace import Tracer
from harness.triage.classify import classify

_REPLACE = "use another Enzyme, and report this one to whoever built it"
# Both print the slope of x^3 + 5x at 2, which is neither the function's value nor its argument.
_SLOPE = 17.0
_PLAIN = 'fn main() { print!("linked"); }'
# A probe has hung for longer already, so this need only be time enough to get there.
_SAMPLE_SECONDS = 3.0
_FRAMES_SHOWN = 8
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


def linker(toolchain: Toolchain, timeout: float) -> Iterator[Finding]:
    """The harness links most programs itself, but ui tests and Cargo leave it to rustc."""
    with tempfile.TemporaryDirectory(prefix="harness-doctor-") as name:
        (source := Path(name, "plain.rs")).write_text(_PLAIN)
        output = source.with_suffix("")
        call = rust.Call((str(source), "-o", str(output)), source.parent, output)
        last = rust.run_rustc(toolchain, call, timeout)
        if last.outcome.ok:
            last = Stage.run("the program", Command((str(output),)), timeout)
    if last.outcome.ok and last.outcome.stdout == "linked":
        yield Finding(Topic.LINKER, Status.OK, "rustc links a program, and it runs")
        return
    what = "cannot build a plain program" if last.program == "rustc" else "builds one that fails"
    cause = classify(last.outcome, last.program).summary
    remedy = "rustc needs a C compiler as `cc`, and its own rust-lld whole: install them again"
    yield Finding(Topic.LINKER, Status.FAULT, f"rustc {what}: {cause}", remedy)
    lld = rust.require_rustc(toolchain).target_libraries.parent / "bin/rust-lld"
    with contextlib.suppress(binaries.Unreadable):
        loaded = linking.start(lld)
        for missing in loaded.missing:
            yield replace(linking.unresolved(missing, loaded.images), topic=Topic.LINKER)


def derivative(toolchain: Toolchain, timeout: float = limits.PROBE_SECONDS) -> Finding:
    with tempfile.TemporaryDirectory(prefix="harness-doctor-") as name:
        if toolchain.problem:
            summary = probe.cause_of(toolchain) + _where_it_hangs(toolchain, Path(name), timeout)
            return Finding(Topic.DERIVATIVE, Status.FAULT, summary, _REPLACE)
        try:
            build = _build(toolchain, Path(name), timeout)
        except Unsupported as cause:
            return Finding(Topic.DERIVATIVE, Status.UNCHECKED, str(cause))
        last = build.stages[-1]
        if build.ok:
            last = Stage.run("the program", Command((str(build.output),)), timeout)
        if not last.outcome.ok:
            said = head_and_tail(last.outcome.stderr, 6, 6)
            summary = f"{last.program} {last.outcome.describe()}\n{said}".rstrip()
            return Finding(Topic.DERIVATIVE, Status.FAULT, summary + _frames_of_hang(last))
    claim = f"compiled and ran: the slope of x^3 + 5x at 2 is {one_line(last.outcome.stdout, 60)}"
    if _is_right(last.outcome.stdout):
        return Finding(Topic.DERIVATIVE, Status.OK, claim)
    return Finding(Topic.DERIVATIVE, Status.FAULT, f"{claim}, and should be {_SLOPE:g}", _REPLACE)


def _where_it_hangs(toolchain: Toolchain, folder: Path, timeout: float) -> str:
    if not probe.hung(toolchain):
        return ""
    return _frames_of_hang(_build(toolchain, folder, min(timeout, _SAMPLE_SECONDS)).stages[-1])


def _frames_of_hang(stage: Stage) -> str:
    if stage.outcome.ending is not Ending.TIMED_OUT:
        return ""
    try:
        failure = Tracer().compiler(stage.command, stage.outcome, stage.program)
    except UsageError as error:
        return f"\nno backtrace: {error}"
    if not failure.frames:
        return f"\nbacktrace: {failure.evidence[-1].text}"
    frames = (f"\n#{at} {frame}" for at, frame in enumerate(failure.frames[:_FRAMES_SHOWN]))
    return f"\nit hangs in {failure.summary.rpartition(', in ')[2]}:{''.join(frames)}"


def _is_right(printed: str) -> bool:
    try:
        return math.isclose(float(printed), _SLOPE)
    except ValueError:
        return False


def _build(toolchain: Toolchain, folder: Path, timeout: float) -> Build:
    ir, executable = folder / "out.ll", folder / "trial"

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
