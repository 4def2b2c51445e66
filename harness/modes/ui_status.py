"""What a ui test demands of the compiler's exit status, and of its program's."""

from dataclasses import replace
from enum import StrEnum

from harness.base.process import Ending, Outcome
from harness.cases import Case
from harness.job import Job, failed_program
from harness.model.results import Evidence, Failure, Kind, Style
from harness.pipelines.build import Build, Stage
from harness.triage.classify import classify


class Demand(StrEnum):
    CHECK_FAIL = "check-fail"
    CHECK_PASS = "check-pass"
    BUILD_FAIL = "build-fail"
    BUILD_PASS = "build-pass"
    RUN_PASS = "run-pass"
    RUN_FAIL = "run-fail"
    RUN_CRASH = "run-crash"
    RUN_FAIL_OR_CRASH = "run-fail-or-crash"

    @staticmethod
    def of(case: Case) -> "Demand":
        given = case.directives.all(*Demand)
        if len(given) > 1:
            cause = f"`{given[1].name}` follows `{given[0].name}`; a test may have only one of them"
            raise case.directives.error(given[1], cause)
        return Demand(given[0].name) if given else Demand.CHECK_FAIL

    @property
    def only_checks(self) -> bool:
        return self in (Demand.CHECK_FAIL, Demand.CHECK_PASS)

    @property
    def compiles(self) -> bool:
        return self not in (Demand.CHECK_FAIL, Demand.BUILD_FAIL)

    @property
    def runs(self) -> bool:
        return self.startswith("run-")


def of_compiler(job: Job, demand: Demand, build: Build) -> Failure | None:
    if demand.compiles:
        return None if build.ok else job.explain(build)
    if build.ok:
        summary = f"it compiles, but is marked `{demand}`"
        if not job.case.directives.has(demand):
            summary = "it compiles; a ui test must fail unless it has check-, build- or run-pass"
        return _unexpected_success("it compiles", summary, build.stages[0])
    outcome = build.outcome
    if not _ended_by_itself(outcome) or _toolchain_failed(build.stages[-1]):
        return job.explain(build)
    wanted = wanted_status(job.case)
    if outcome.exit_code == wanted or job.case.directives.has("dont-check-failure-status"):
        return None
    failure = job.explain(build)
    ending = f"{build.stages[-1].program} {outcome.describe()}; the test wants status {wanted}"
    return replace(failure, evidence=(Evidence("status", ending), *failure.evidence))


def wanted_status(case: Case) -> int:
    """Of a compile that is to fail."""
    return int(item.value) if (item := case.directives.last("failure-status")) else 1


def of_program(job: Job, demand: Demand, run: Stage) -> Failure | None:
    outcome = run.outcome
    if outcome.ok:
        summary = f"the test program succeeds, but is marked `{demand}`"
        passes = demand is Demand.RUN_PASS
        return None if passes else _unexpected_success("the test program succeeds", summary, run)
    remark = ""
    # A test may mean to lack a library of its own, but never std.
    never_loaded = "libstd-" in outcome.stderr and _toolchain_failed(run)
    if demand is not Demand.RUN_PASS and _ended_by_itself(outcome) and not never_loaded:
        crashed = outcome.exit_code is None or outcome.exit_code > 127
        fitting = Demand.RUN_CRASH if crashed else Demand.RUN_FAIL
        if demand in (fitting, Demand.RUN_FAIL_OR_CRASH) or (crashed and _always_aborts(job)):
            return None
        remark = f"; that is `{fitting}`, not `{demand}`"
    failure = failed_program(job, run.command, outcome)
    evidence = (*failure.evidence, _command(run))
    return replace(failure, summary=failure.summary + remark, evidence=evidence)


def _always_aborts(job: Job) -> bool:
    return bool(job.toolchain.rustc and 'panic="unwind"' not in job.toolchain.rustc.cfg)


def _ended_by_itself(outcome: Outcome) -> bool:
    return outcome.ending in (Ending.EXITED, Ending.SIGNALLED) and not outcome.killed_from_outside


def _toolchain_failed(stage: Stage) -> bool:
    return classify(stage.outcome, stage.program).kind is Kind.TOOLCHAIN


def _unexpected_success(what: str, summary: str, stage: Stage) -> Failure:
    kind = Kind.UNEXPECTED_SUCCESS
    return Failure(kind, f"{kind}: {what}", summary, evidence=(_command(stage),))


def _command(stage: Stage) -> Evidence:
    return Evidence("the command", stage.command.shell_line(), Style.COMMAND)
