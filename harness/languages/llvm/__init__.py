"""LLVM IR: a module that is handed to Enzyme as it stands. It fits `seams.Language`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base.command import Command
from harness.cases import Case
from harness.job import Job
from harness.languages import mentions
from harness.languages.llvm import libraries
from harness.languages.llvm.libraries import cxx_library as cxx_library
from harness.pipelines.build import Build, Module
from harness.seams import Goal, Intent
from harness.toolchains.model import Toolchain

if TYPE_CHECKING:
    from harness.seams import Source


def tools(toolchain: Toolchain) -> Sequence[Path]:
    return ()


def inputs(case: Case) -> Sequence[Path] | None:
    return mentions.closure(case)


def module(job: Job, source: Path | None = None) -> Module:
    case = job.case
    passes = item.value if (item := case.directives.last("passes")) else "enzyme"
    if case.level_name:
        passes += f",default<{case.level_name}>"
    path, clean = source or case.path, case.text.encode()
    if not source and path.stat().st_size != len(clean):  # LLVM refuses a BOM
        (path := job.folder / "source" / path.name).parent.mkdir(exist_ok=True)
        path.write_bytes(clean)
    return Module(path, passes, tuple(case.directives.flags("enzyme-flags", job.expand)))


def output_of(job: Job, source: Path | None) -> Path:
    return source.with_suffix(".out.ll") if source else job.folder / f"{job.case.path.stem}.ll"


def build(job: Job, goal: Goal, source: Path | None = None) -> Build:
    return job.differentiate(module(job, source), output_of(job, source))


def enzyme_input(job: Job, build: Build) -> Module | None:
    return build.enzyme_input


def link(job: Job, build: Build, output: Path, objects: Sequence[str | Path] = ()) -> Command:
    from harness.languages import linking

    assert build.output
    ir = build.output.read_bytes()
    needed = [*cxx_library(ir), *libraries.blas(job.toolchain, ir, objects)]
    needed += libraries.position_flags(ir)
    return linking.link(job, build, output, [*objects, *needed])


def derivatives(job: Job, build: Build) -> "Source":
    from harness.languages.llvm import source

    assert build.enzyme_input
    return source.read(source.text_of(build.enzyme_input), source.requests_of(job))


def intent(job: Job, build: Build) -> Intent:
    passes = build.enzyme_input.passes if build.enzyme_input else ""
    return Intent(obstacle="" if "enzyme" in passes else "`passes` leaves out `enzyme`")


def recipe(job: Job, build: Build) -> str:
    argv = build.stages[-1].command.argv
    return shlex.join(["opt", job.case.path.name, *argv[argv.index("-o") + 2 :]])
