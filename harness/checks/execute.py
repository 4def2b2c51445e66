"""Running the very IR that FileCheck saw."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.base import process
from harness.base.command import Command
from harness.base.errors import Unsupported
from harness.base.process import Outcome
from harness.base.text import head_and_tail
from harness.job import Failed, Findings, Job, failed_program
from harness.model.directive_table import CHECK_SWITCH
from harness.model.registry import Extra
from harness.model.results import Check, Evidence, Failure, Style
from harness.pipelines import program
from harness.pipelines.build import Build

_NAME = Extra.EXECUTE.value
DIRECTIVES = {_NAME: CHECK_SWITCH}


def check(job: Job, build: Build) -> Findings:
    """`build` succeeded, and its output is IR. Raises FileError if `execute` finds no `main`."""
    assert build.output
    if not program.has_main(build.output.read_bytes()):
        if asked := job.case.directives.last(_NAME):
            raise job.case.directives.error(asked, "`execute` needs a `main`, and the IR has none")
        return Findings(not_applicable=(_NAME,))
    try:
        command = make_program(job, build, job.folder / f"{job.case.path.stem}.run")
    except Unsupported as error:
        return Findings((Check.unchecked(_NAME, str(error)),))
    except Failed as failed:
        return Findings((Check.of(_NAME, failed.failure),))
    arguments = job.case.directives.flags("run-flags", job.expand)
    command = replace(command, argv=(*command.argv, *arguments))
    outcome = process.run(command, job.timeout)
    return Findings((Check.of(_NAME, None if outcome.ok else died(job, command, outcome)),))


def make_program(job: Job, build: Build, output: Path, objects: Sequence[Path] = ()) -> Command:
    """Links `build`'s IR, and gives the command that runs it. Raises Unsupported or Failed."""
    return job.language.link(job, build, output, objects)


def died(job: Job, command: Command, outcome: Outcome) -> Failure:
    """Why a program made by `make_program` failed."""
    failure = failed_program(job, command, outcome)
    evidence = list(failure.evidence)
    if outcome.stdout.strip():
        evidence.append(Evidence("its standard output", head_and_tail(outcome.stdout, 5, 15, 240)))
    evidence.append(Evidence("the command that failed", command.shell_line(), Style.COMMAND))
    panic = re.search(
        rf"panicked at .*{re.escape(job.case.path.name)}:(\d{{1,9}}):", outcome.stderr
    )
    return replace(failure, evidence=tuple(evidence), line=int(panic[1]) if panic else failure.line)
