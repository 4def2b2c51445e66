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
from harness.languages.rust import auxiliary, invocation
from harness.model.registry import Extra
from harness.model.results import Check, Evidence, Failure, Kind, Style
from harness.pipelines import program
from harness.pipelines.build import Build

_NAME = Extra.EXECUTE.value
_LINK_ATTRIBUTE = re.compile(r'^\s*#\[link\(\s*name\s*=\s*"([\w.+-]+)"', re.M)
_ALLOCATOR = re.compile(r"^\s*#\[global_allocator\]", re.M)
_UNDEFINED = re.compile(r"undefined (?:reference to [`'‘]|symbol: )([^'’\n]+)")  # noqa: RUF001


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
    assert build.output
    if marker := program.surviving_enzyme_call(build.output.read_bytes()):
        raise Failed(_not_differentiated(marker))
    if _ALLOCATOR.search(job.case.text):
        raise Unsupported("the test's #[global_allocator] cannot replace that of a prebuilt std")
    folders = auxiliary.build(job).folders if job.case.is_rust else ()
    inputs = [*map(str, objects), *program.crate_libraries(folders)]
    inputs += [f"-l{name}" for name in _LINK_ATTRIBUTE.findall(job.case.text)]
    linked = program.link(
        job.toolchain,
        build.output,
        output,
        job.timeout,
        call=build.call,
        level=job.case.opt_level,
        inputs=inputs,
    )
    if not linked.ok:
        raise Failed(_not_linked(job, linked))
    loader = invocation.loader_path(job, folders) if folders else {}
    return Command((str(output),), {**loader, **job.environment("exec-env")}, job.folder)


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


def _not_differentiated(marker: str) -> Failure:
    summary = f"a call to {marker} is still in the IR, so there is no derivative to run"
    return Failure(Kind.NOT_DIFFERENTIATED, f"{Kind.NOT_DIFFERENTIATED}: {marker}", summary)


def _not_linked(job: Job, linked: Build) -> Failure:
    failure = job.explain(linked)
    if not (missing := list(dict.fromkeys(_UNDEFINED.findall(linked.outcome.stderr)))):
        return failure
    return replace(
        failure,
        kind=Kind.COMPILE_ERROR,
        signature=f"{Kind.COMPILE_ERROR}: undefined symbol {missing[0]}",
        summary=f"the IR does not link: nothing defines {', '.join(missing[:5])}",
    )
