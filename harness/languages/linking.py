"""What linking a build's IR has in common in every language."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.base.command import Command
from harness.job import Failed, Job
from harness.languages import program_reads
from harness.model.results import Failure, Kind
from harness.pipelines import program
from harness.pipelines.build import Build

# In the words of GNU ld, lld and Apple's ld.
_UNDEFINED = re.compile(
    r"undefined (?:reference to [`'‘]|symbol: )([^'’\n]+)"  # noqa: RUF001
    r'|^ +"_?([^"\n]+)", referenced from:',
    re.M,
)
# On a fresh heap, memory that was never written reads as zero, which hides the bug.
_POISONED_HEAP = {
    "MALLOC_PERTURB_": "165",
    # glibc does not fill the chunks that it serves from this cache.
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",
    "MallocPreScribble": "1",
    "MallocScribble": "1",
}


def link(job: Job, build: Build, output: Path, inputs: Sequence[str | Path] = ()) -> Command:
    """`inputs` are more words for the linker. Raises Unsupported or Failed."""
    assert build.output
    if marker := program.surviving_enzyme_call(build.output.read_bytes()):
        raise Failed(_not_differentiated(marker))
    words = [*map(str, inputs), program_reads.TRACE]
    if build.linker:
        linked = program.link_whole(build.linker, output, job.timeout, words)
    else:
        linked = program.link(
            job.toolchain,
            build.output,
            output,
            job.timeout,
            call=build.call,
            level=job.case.opt_level,
            inputs=words,
        )
    if not job.record(replace(linked, reads=program_reads.of_program(build.output, linked))).ok:
        raise Failed(not_linked(job, linked))
    return Command((str(output),), {**_POISONED_HEAP, **job.environment("exec-env")}, job.folder)


def without_main(ir: bytes) -> bytes:
    """For a driver, whose host has the `main`."""
    return re.sub(rb'@(?:main(?![-\w.$])|"main")', b"@gradcheck_test_main", ir)


def as_driver(build: Build) -> Build:
    if build.ok and build.output:
        build.output.write_bytes(without_main(build.output.read_bytes()))
    return build


def undefined_symbols(said: str) -> list[str]:
    return list(dict.fromkeys(gnu or apple for gnu, apple in _UNDEFINED.findall(said)))


def _not_differentiated(marker: str) -> Failure:
    summary = f"a call to {marker} is still in the IR, so there is no derivative to run"
    return Failure(Kind.NOT_DIFFERENTIATED, f"{Kind.NOT_DIFFERENTIATED}: {marker}", summary)


def not_linked(job: Job, linked: Build) -> Failure:
    failure = job.explain(linked)
    if not (missing := undefined_symbols(linked.outcome.stderr)):
        return failure
    return replace(
        failure,
        kind=Kind.COMPILE_ERROR,
        signature=f"{Kind.COMPILE_ERROR}: undefined symbol {missing[0]}",
        summary=f"the IR does not link: nothing defines {', '.join(missing[:5])}",
    )
