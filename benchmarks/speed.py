"""The harness against what people would run without it. docs/performance.md has the method.

`python -m benchmarks.speed [NAME...]` runs only the comparisons named.
"""

import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks import fuzzing, linking, packages, sizes
from benchmarks.measure import cpu_seconds, race, succeed
from harness import discovery, enzyme_env, scheduler
from harness.base import files
from harness.base.command import Command
from harness.job import Job
from harness.model import config
from harness.model.options import Options
from harness.model.registry import Extra
from harness.model.results import CheckState
from harness.modes import codegen
from harness.pipelines import handoff, llvm
from harness.runner import Runner, judge
from harness.tests.support import plugin15
from harness.toolchains import conda
from harness.toolchains.bundled import find_rustc as bundled_rustc
from harness.toolchains.model import ToolchainKind

SUITE = Path(__file__).parent.parent / "suites/codegen"
PROGRAMS = Path(sys.executable).parent
HARNESS = str(PROGRAMS / "harness")
JOBS = scheduler.default_jobs()
ROUNDS = 3
_BARE = "the same commands, bare"
_PLAIN = """\
#[inline(never)]
fn wave(x: &[f64]) -> f64 { x.iter().map(|x| (x * N.5).sin()).sum() }
fn main() { println!("{}", wave(std::hint::black_box(&[0.5, 1.5]))); }
// CHECK: call {{.*}}@llvm.sin.f64
"""
# getrusage would count what the process's parent held when it forked.
_WITH_PEAK_MEMORY = """\
import sys, harness.cli
status = harness.cli.main()
print(open("/proc/self/status").read(), file=sys.stderr)
sys.exit(status)
"""


@dataclass(frozen=True)
class Row:
    work: str
    against: str
    ours: float
    theirs: float
    # The most that ours / theirs may be, where there is a target.
    target: float | None
    unit: str = "s"

    @property
    def met(self) -> bool:
        return self.target is None or self.ours / self.theirs <= self.target

    def __str__(self) -> str:
        def ratio(value: float) -> str:
            return f"{value:.2f}x" if (self.target or 1) > 0.5 else f"{1 / value:.1f}x less"

        figures = f"{self.ours:.3g} / {self.theirs:.3g} {self.unit}"
        outcome = ratio(self.ours / self.theirs) + ("" if self.met else ", missed")
        target = ratio(self.target) if self.target else "none"
        return f"| {self.work} | {self.against} | {figures} | {outcome} | {target} |"


def harness(folder: Path, *flags: str, warm: bool = True) -> Callable[[], str]:
    argv = [HARNESS, "run", "codegen", "-j", str(JOBS), *flags]
    return partial(succeed, argv, folder, {} if warm else {"HARNESS_WARM": "0"})


def rust_suite(folder: Path) -> None:
    """The suite's Rust cases, with FileCheck as their only check."""
    (folder / "codegen").mkdir()
    for path in SUITE.rglob("*.rs"):
        text = path.read_text()
        is_alone = "auxiliary" not in path.parts and "aux-" not in text
        if (
            "xfail" not in text
            and re.search(r"(?m)^// *CHECK", text)
            and is_alone
            and "known" not in path.parts
        ):
            name = "_".join(path.relative_to(SUITE).parts)
            plain = re.sub(r"(?m)^//@ *(\[.*?\] *)?(execute|gradcheck|lint-ir).*", "", text)
            # The crate's name is in the IR, so the file keeps its own.
            files.write_atomically(folder / "codegen" / name.removesuffix(".rs") / path.name, plain)


def llvm_suite(folder: Path, size: int, opt: Command | None = None) -> None:
    """Tests that differ in their arithmetic. With `opt`, they are stock lit tests too."""
    run_line = ""
    if opt:
        words = ["%s" if word == "IN" else word for word in opt.argv]
        line = shlex.join(words).replace("OUT", "%t")
        run_line = f"; RUN: {line} && {conda.llvm_tool('FileCheck')} %s < %t\n"
        if (
            opt.preload or not opt.warm_prefix
        ):  # the real opt can write to a pipe, as Enzyme's tests have it
            run_line = run_line.replace("-o %t ", "").replace("&&", "|").replace(" < %t", "")
    for number in range(size):
        call, slope = (("sin", "cos"), ("cos", "sin"))[number % 2]
        text = f"""{run_line}\
declare double @__enzyme_autodiff(...)
declare double @llvm.{call}.f64(double)
define double @f{number}(double %x) {{
  %scaled = fmul double %x, {number + 2}.0
  %y = call double @llvm.{call}.f64(double %scaled)
  ret double %y
}}
define double @slope(double %x) {{
  %d = call double (...) @__enzyme_autodiff(double (double)* @f{number}, double %x)
  ret double %d
}}
; CHECK-LABEL: define internal {{{{.*}}}}@diffef{number}(
; CHECK: call fast double @llvm.{slope}.f64(double %scaled)
"""
        (path := folder / f"codegen/t{number}.ll").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (folder / "lit.cfg.py").write_text(
        "import lit.formats\n"
        "config.name, config.suffixes = 'stock', ['.ll']\n"
        "config.test_format = lit.formats.ShTest()\n"
        f"config.test_exec_root = {str(folder / 'out')!r}\n"
    )


def recorded_commands(job: Job) -> list[Command]:
    """What the harness runs for one case, each reading the file that it read then."""
    judge(job)
    build = job.builds[0]
    assert build.ok and build.output
    commands = []
    for stage in build.stages:
        # The harness edits a stage's output before the next reads it; here it must stay as it is.
        elsewhere = {str(path): f"{path}.again" for path in stage.outputs}
        argv = tuple(elsewhere.get(word, word) for word in stage.command.argv)
        commands.append(replace(stage.command, argv=argv))
    case = job.case
    prefixes = [f"--check-prefix={p}" for p in codegen.prefixes(case)]
    check = (str(job.matcher().binary), "--input-file", str(build.output), str(case.path))
    flags = ("--allow-unused-prefixes", *case.directives.flags("filecheck-flags"))
    return [*commands, Command((*check, *prefixes, *flags))]


def against_bare(folder: Path, toolchain: str) -> tuple[int, Callable[[], None]]:
    """The number of cases, and their commands to run with no harness."""
    cases = discovery.discover([folder / "codegen"])
    options = Options(toolchain=toolchain, build_dir=folder / "bare")
    with Runner.for_cases(cases, options) as runner:
        jobs = [runner.job(case) for case in cases if not runner.reason_to_skip(case)]
        scripts = list(map(recorded_commands, jobs))

    def run_script(commands: list[Command]) -> None:
        for command in commands:
            succeed(command.argv, command.cwd, {k: v for k, v in command.env.items() if v})

    def bare() -> None:
        with ThreadPoolExecutor(JOBS) as pool:
            list(pool.map(run_script, scripts))

    return len(scripts), bare


def rust_cases(folder: Path) -> Iterator[Row]:
    rust_suite(folder)
    size, bare = against_bare(folder, "bundled")
    flags = ("--no-cache", "--toolchain", "bundled")
    warm_run, cold_run = harness(folder, *flags), harness(folder, *flags, warm=False)
    ours, cold, theirs = race(ROUNDS, warm_run, cold_run, bare)
    yield Row(f"{size} `.rs` cases, FileCheck only", _BARE, ours, theirs, 1.05)
    yield Row("the same, with every process started cold", _BARE, cold, theirs, None)


def inside_rustc(folder: Path) -> Iterator[Row]:
    """On HARNESS_TOOLCHAIN, if that has Enzyme inside rustc; else on stock rustc, without any."""
    toolchain = enzyme_env.resolve(name := os.environ.get("HARNESS_TOOLCHAIN", "bundled"))
    if toolchain.kind is ToolchainKind.NATIVE and not toolchain.problem:
        rust_suite(folder)
        what = "with Enzyme inside rustc"
    else:
        name, what = str(bundled_rustc().home), "without autodiff, on stock rustc"
        for number in range(480):
            files.write_atomically(
                folder / f"codegen/t{number}.rs", _PLAIN.replace("N", str(number))
            )
    size, bare = against_bare(folder, name)
    ours, theirs = race(ROUNDS, harness(folder, "--no-cache", "--toolchain", name), bare)
    yield Row(f"{size} `.rs` cases {what}", _BARE, ours, theirs, 0.95)


def against_lit(folder: Path, name: str, title: str, target: float) -> Iterator[Row]:
    toolchain = enzyme_env.resolve(name, config.Config())
    (probe := folder / "IN").touch()
    opt = llvm.opt_command(toolchain, llvm.Module(probe), Path("OUT"))
    llvm_suite(
        folder, 1000, replace(opt, argv=tuple("IN" if w == str(probe) else w for w in opt.argv))
    )
    lit = partial(succeed, [PROGRAMS / "lit", "-j", str(JOBS), "codegen"], folder)
    ours, theirs = race(ROUNDS, harness(folder, "--no-cache", "--toolchain", name), lit)
    yield Row(f"1,000 `.ll` tests on {title}", "stock lit", ours, theirs, target)


def plugin(folder: Path) -> Iterator[Row]:
    return against_lit(folder, str(plugin15.install()), "the LLVM 15 plugin", 1)


def bundled(folder: Path) -> Iterator[Row]:
    return against_lit(folder, "bundled", "`bundled`", 1 / 3)


def execution(folder: Path) -> Iterator[Row]:
    rust_suite(folder)
    cases = [c for c in discovery.discover([folder / "codegen"]) if "fn main" in c.text]
    cases = cases[:: len(cases) // 6][:6]
    with Runner.for_cases(cases, Options(extras=(Extra.EXECUTE,), cache=False)) as runner:
        jobs = [runner.job(case, attempt=1) for case in cases]
        for job in jobs:
            judge(job)

        def execute() -> None:
            for case in cases:
                assert runner.run(case).checks[Extra.EXECUTE] is CheckState.PASSED

        def fat_lto() -> None:
            # rustc's share alone: Enzyme, the link and the run would come on top of it.
            for job in jobs:
                call = job.builds[0].call
                assert call
                linking = replace(
                    call, arguments=tuple(w for w in call.arguments if "--emit" not in w)
                )
                stage, merged = handoff.stop_before_enzyme(job.toolchain, linking, job.timeout)
                assert merged, (job.case.id, stage.outcome)

        ours, theirs = race(2, execute, fat_lto, clock=cpu_seconds)
    work = f"compiling, checking and executing {len(cases)} cases"
    yield Row(work, "their fat-LTO builds", ours, theirs, 1 / 8, "s of CPU")


def linked(folder: Path) -> Iterator[Row]:
    ours, theirs = linking.ours_and_rustcs(folder, ROUNDS)
    yield Row("a linked build", "rustc's own fat-LTO build", ours, theirs, 1.5, "s of CPU")


def package(folder: Path) -> Iterator[Row]:
    ours, theirs = packages.twenty_and_one(folder, ROUNDS)
    yield Row("a package of 20 derivatives", "a package of one", ours, theirs, 1.5)
    ours, theirs = packages.twenty_and_one(folder, ROUNDS, heap=False)
    yield Row("the same, with no use of the heap", "a package of one", ours, theirs, 1.5)


def inputs(folder: Path) -> Iterator[Row]:
    four, thousands, most = sizes.costs(folder, (4, 4096, 100_000), ROUNDS)
    yield Row("a gradient check of 4,096 inputs", "one of 4", thousands, four, 3, "s of CPU")
    yield Row("a gradient check of 100,000 inputs", "one of 4", most, four, None, "s of CPU")


def fuzz(folder: Path) -> Iterator[Row]:
    each = 1000 / fuzzing.programs_for_each_cpu_second(folder)
    yield Row("one program of `fuzz`, in both modes", "the limit", each, 100, 1, "ms of CPU")


def rerun(folder: Path) -> Iterator[Row]:
    shutil.copytree(SUITE, folder / "codegen")
    harness(folder)()
    (ours,) = race(10, harness(folder))
    (theirs,) = race(2, harness(folder, "--no-cache"))
    yield Row("`suites/codegen` with nothing changed", "the uncached run", ours, theirs, 1 / 20)


def start_up(folder: Path) -> Iterator[Row]:
    succeed([HARNESS, "init"], folder)
    one = [HARNESS, "run", "--filter", "O3"]
    commands = ([HARNESS, "--help"], one, [sys.executable, "-c", "pass"])
    helping, cached, python = race(40, *(partial(succeed, argv, folder) for argv in commands))
    yield Row("`harness --help`", "`python -c pass`", helping, python, 5)
    yield Row("one cached test", "`python -c pass`", cached, python, 15)


def scale(folder: Path) -> Iterator[Row]:
    llvm_suite(folder / "large", 10_000)
    llvm_suite(folder / "small", 1000)
    argv = [sys.executable, "-c", _WITH_PEAK_MEMORY, "run", "--no-cache", "--json", "r.json"]
    peaks: list[int] = []

    def large() -> None:
        peaks.extend(map(int, re.findall(r"VmHWM:\s*(\d+) kB", succeed(argv, folder / "large"))))

    ours, theirs = race(2, large, partial(succeed, argv, folder / "small"))
    yield Row("10,000 cases", "1,000 cases", ours, theirs, 11)
    yield Row("the harness's memory at 10,000", "the limit", max(peaks) * 1024 / 1e6, 300, 1, "MB")


COMPARISONS = {
    compare.__name__: compare
    for compare in (
        *(rust_cases, inside_rustc, plugin, bundled, execution, linked, package, inputs),
        *(fuzz, rerun, start_up, scale),
    )
}


def main() -> int:
    names = sys.argv[1:] or list(COMPARISONS)
    if not set(names) <= COMPARISONS.keys():
        sys.exit(f"choose from {', '.join(COMPARISONS)}")
    conda.llvm_tool("FileCheck")
    # As in an installed package, modules are compiled once.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print("| Work | Against | Ours / theirs | Ratio | Target |\n|---|---|---|---|---|")
    missed = False
    for name in names:
        with tempfile.TemporaryDirectory(prefix="harness-bench-") as folder:
            for row in COMPARISONS[name](Path(folder)):
                print(row, flush=True)
                missed |= not row.met
    return missed


if __name__ == "__main__":
    sys.exit(main())
