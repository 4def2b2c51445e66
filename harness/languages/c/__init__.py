"""C and C++: clang's IR, handed to Enzyme (docs/c.md). It fits `seams.Language`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base.command import Command
from harness.cases import Case
from harness.job import Job
from harness.languages import llvm, mentions
from harness.languages.c import compiling, headers
from harness.languages.llvm import enzyme_input as enzyme_input
from harness.languages.llvm import intent as intent
from harness.model.directive_table import Form, Spec
from harness.pipelines.build import Build
from harness.seams import Goal
from harness.toolchains import clang
from harness.toolchains.model import Toolchain

if TYPE_CHECKING:
    from harness.seams import Source

DIRECTIVES = dict.fromkeys(("compile-flags", "enzyme-flags", "passes"), Spec(Form.VALUE))


def tools(toolchain: Toolchain) -> Sequence[Path]:
    found = clang.find(toolchain)
    return [found.c, *filter(None, [found.plugin])]


def inputs(case: Case) -> Sequence[Path] | None:
    return mentions.closure(case, headers.beside)


def build(job: Job, goal: Goal, source: Path | None = None) -> Build:
    output = llvm.output_of(job, source)
    front = compiling.front_end(job, source or job.case.path, output.with_suffix(".clang.ll"))
    if not (front.ok and front.output):
        return front
    return compiling.differentiate(job, compiling.module(job, front.output), output)


def link(job: Job, build: Build, output: Path, objects: Sequence[Path] = ()) -> Command:
    return llvm.link(job, build, output, [*objects, *compiling.link_flags(job)])


def derivatives(job: Job, build: Build) -> "Source":
    from harness.languages.c import describing

    return describing.derivatives(job, build)


def recipe(job: Job, build: Build) -> str:
    name, found = job.case.path.name, clang.find(job.toolchain)
    driver = "clang" if name.endswith(".c") else "clang++"
    words = [driver, name, *compiling.flags(job), "-S", "-emit-llvm"]
    if not (module := build.enzyme_input):
        return shlex.join(words)
    if compiling.runs_inside_clang(job, module):
        return shlex.join([*words, *compiling.plugin_flags(found, module)])
    words += [*compiling.front_end_flags(found), "-o", "-"]
    return f"{shlex.join(words)} | {llvm.recipe(job, build).replace(shlex.quote(name), '-', 1)}"
