"""Rust: one file, compiled as compiletest would. It fits `seams.Language`.

A cached case needs `tools` and `inputs` alone, so the others import what they need late.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base.command import Command
from harness.cases import Case
from harness.job import Job
from harness.languages import mentions
from harness.languages.rust import named_files
from harness.pipelines.build import Build, Module
from harness.pipelines.rustc import require_rustc
from harness.seams import Goal, Intent
from harness.toolchains.model import Toolchain

if TYPE_CHECKING:
    from harness.seams import Source


def tools(toolchain: Toolchain) -> Sequence[Path]:
    require_rustc(toolchain)
    return ()


def inputs(case: Case) -> Sequence[Path] | None:
    return mentions.closure(case, named_files.in_code)


def build(job: Job, goal: Goal, source: Path | None = None) -> Build:
    from harness.languages.rust import building

    return building.to_ir(job, source) if goal is Goal.IR else building.to_program(job, source)


def enzyme_input(job: Job, build: Build) -> Module | None:
    from harness.languages.rust import building

    return building.enzyme_input(job, build)


def link(job: Job, build: Build, output: Path, objects: Sequence[Path] = ()) -> Command:
    from harness.languages.rust import building

    return building.link(job, build, output, objects)


def derivatives(job: Job, build: Build) -> "Source":
    from harness.languages.rust import source

    return source.of_build(job, build)


def intent(job: Job, build: Build) -> Intent:
    from harness.languages.rust import describing

    return describing.intent(job, build)


def recipe(job: Job, build: Build) -> str:
    from harness.languages.rust import describing

    return describing.recipe(job, build)
