"""From a failed build or test program to a Failure with all its evidence."""

from dataclasses import replace
from pathlib import Path

from harness.base.process import Command, Outcome
from harness.job import Job
from harness.model.results import Evidence, Failure, Style
from harness.pipelines.build import Build
from harness.triage.backtrace import Tracer

# One for each run, by the run's folder.
_tracers: dict[Path, Tracer] = {}


def failed_build(job: Job, build: Build) -> Failure:
    stage, case = build.stages[-1], job.case
    failure = _tracer(job).compiler(
        stage.command, stage.outcome, stage.program, source=case.text, line_of=case.path
    )
    command = Evidence("the command that failed", stage.command.shell_line(), Style.COMMAND)
    return replace(failure, evidence=(*failure.evidence, command))


def failed_program(job: Job, command: Command, outcome: Outcome) -> Failure:
    """For a compiled test that `command` ran. If it died or hung, it runs again in a debugger."""
    return _tracer(job).program(command, outcome, source=job.case.text)


def _tracer(job: Job) -> Tracer:
    return _tracers.setdefault(job.shared_folder, Tracer())
