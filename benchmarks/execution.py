"""The CPU time of running a test's checked IR, against that of a fat-LTO build and run."""

from dataclasses import replace

from benchmarks import measure, subjects
from harness import discovery, process
from harness.checks import execute
from harness.job import Job
from harness.modes import codegen, invocation
from harness.options import Options
from harness.results import CheckState
from harness.runner import Runner

ROUNDS = 3


def compare(job: Job) -> list[float]:
    def from_ir() -> None:
        (found,) = execute.check(job, build).checks
        if found.state is not CheckState.PASSED:
            raise SystemExit(f"{job.case.id} does not run: {found}")

    def with_fat_lto() -> None:
        (folder := job.folder / "linked").mkdir(exist_ok=True)
        call = invocation.rustc_call(replace(job, folder=folder), output=folder / "program")
        if not (job.compile(call).ok and process.run(process.Command((str(call.output),))).ok):
            raise SystemExit(f"{job.case.id} does not build and run with fat LTO")

    build = codegen.build_ir(job)
    return measure.race(ROUNDS, from_ir, with_fat_lto, clock=measure.cpu_seconds)


def main() -> None:
    parser = subjects.parser(__doc__)
    parser.set_defaults(paths=[subjects.SUITE / "kernels" / "rosenbrock.rs"])
    args = parser.parse_args()
    cases = discovery.discover(args.paths)
    with Runner.for_cases(cases, Options(toolchain=args.toolchain)) as runner:
        for case in cases:
            ours, theirs = compare(runner.job(case))
            print(f"{case.id}: {ours:.2f} s against {theirs:.2f} s, {theirs / ours:.1f}x less")


if __name__ == "__main__":
    main()
