"""Crashes mode: the compiler must crash. With `xfail`, it must fail in just that way."""

from dataclasses import replace

from harness.base.process import Ending
from harness.job import Findings, Job
from harness.model.results import Check, Failure, Kind
from harness.pipelines.build import Build
from harness.seams import Goal

_CHECK = "crash"


def judge(job: Job) -> Findings:
    build = job.language.build(job, Goal.PROGRAM)
    failure = None if build.ok else job.explain(build)
    if job.case.directives.has("xfail"):
        return Findings(failure=failure)
    if failure is None:
        summary = "it no longer crashes; make it a ui or codegen test"
        failure = Failure(Kind.UNEXPECTED_SUCCESS, "unexpected-success: no crash", summary)
    elif _crashed(build) and failure.kind is not Kind.TOOLCHAIN:
        return Findings((Check.of(_CHECK, None),), notes=(f"crashed: {failure.signature}",))
    elif build.outcome.exit_code == 1:
        failure = replace(failure, summary=f"an error, not a crash: {failure.summary}")
    return Findings((Check.of(_CHECK, failure),))


def _crashed(build: Build) -> bool:
    outcome = build.outcome
    if outcome.ending is Ending.SIGNALLED:
        return not outcome.killed_from_outside
    return outcome.ending is Ending.EXITED and outcome.exit_code not in (0, 1)
