"""From a failed build to a Failure with all its evidence."""

from dataclasses import replace

from harness.job import Job
from harness.pipelines.build import Build
from harness.results import Evidence, Failure, Style
from harness.triage.classify import classify


def failed_build(job: Job, build: Build) -> Failure:
    stage = build.stages[-1]
    failure = classify(stage.outcome, stage.program, source=job.case.text, line_of=job.case.path)
    command = Evidence("the command that failed", stage.command.shell_line(), Style.COMMAND)
    return replace(failure, evidence=(*failure.evidence, command))
