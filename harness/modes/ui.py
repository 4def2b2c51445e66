"""Ui mode: how the compiler ends and what it says, and for some tests how the program does."""

from collections.abc import Iterator
from dataclasses import replace

from harness.base.command import Command
from harness.job import Findings, Job
from harness.languages.rust import auxiliary, invocation
from harness.languages.rust.auxiliary import Crates
from harness.model.results import Check
from harness.modes import ui_status
from harness.modes.ui_output import Expected
from harness.modes.ui_status import Demand
from harness.pipelines import rust
from harness.pipelines.build import Build, Stage

_JSON_FLAGS = ("--error-format=json", "--json=future-incompat")
# After a failure in one of these, the output is not the one that the test is about.
_STATUS, _RUN = "status", "run"


def judge(job: Job) -> Findings:
    demand, expected = Demand.of(job.case), Expected(job)
    checks = []
    for check in filter(None, _checks(job, demand, expected)):
        checks.append(check)
        if check.failure:
            break
    if checks[-1].failure and checks[-1].name in (_STATUS, _RUN):
        return Findings(tuple(checks))
    blessed, failure = expected.recorder.commit()
    return Findings(tuple(checks), failure, blessed=blessed)


def _checks(job: Job, demand: Demand, expected: Expected) -> Iterator[Check | None]:
    """In compiletest's order. The caller stops at the first that fails."""
    crates = auxiliary.build(job)
    if demand is Demand.BUILD_FAIL:
        analysis = _compile(job, Demand.CHECK_PASS, expected, crates)
        if not analysis.ok:
            failure = job.explain(analysis)
            summary = f"a `build-fail` test must pass a check build: {failure.summary}"
            yield Check.of(_STATUS, replace(failure, summary=summary))
    build = _compile(job, demand, expected, crates)
    yield Check.of(_STATUS, ui_status.of_compiler(job, demand, build))

    compiler = last = build.outcome
    if compiler.exit_code not in (0, 1, ui_status.wanted_status(job.case)):
        expected.recorder.refusal = f"the compiler {compiler.describe()}"
    yield expected.compiler_snapshots(compiler)
    if demand.runs:
        run = _run(job, build, crates)
        yield Check.of(_RUN, ui_status.of_program(job, demand, run))
        last = run.outcome
        if job.case.directives.has("check-run-results"):
            yield expected.program_snapshots(last)
    yield expected.annotations(compiler)
    yield expected.patterns(last)


def _compile(job: Job, demand: Demand, expected: Expected, crates: Crates) -> Build:
    own = invocation.test_flags(job, job.case)
    has_level = any(flag == "-O" or "opt-level" in flag for flag in own)
    call = invocation.rustc_call(
        job,
        output=job.folder / "a" if demand.runs else None,
        optimise=demand is Demand.RUN_PASS and not has_level,
        mode_flags=(
            *(() if expected.picks_error_format else _JSON_FLAGS),
            *invocation.UI_FLAGS,
            *(["--emit=metadata"] if demand.only_checks else []),
        ),
        allow_unused=demand is not Demand.RUN_PASS,
        auxiliary_flags=crates.flags,
    )
    return job.compile(call)


def _run(job: Job, build: Build, crates: Crates) -> Stage:
    rustc = rust.require_rustc(job.toolchain)
    env = {
        "RUSTC": str(rustc.binary),
        "RUSTC_BOOTSTRAP": "1",
        "RUST_TEST_TMPDIR": str(job.folder),
        # A panic's text must not depend on whose shell runs the test.
        "RUST_BACKTRACE": None,
        "RUST_LIB_BACKTRACE": None,
        **invocation.loader_path(job, crates.folders),
        **job.environment("exec-env"),
        **{item.value: None for item in job.case.directives.all("unset-exec-env")},
    }
    argv = (str(build.output), *job.case.directives.flags("run-flags", job.expand))
    job.reads.append(None)  # it may read anything
    return Stage.run("the test program", Command(argv, env, job.folder), job.timeout)
