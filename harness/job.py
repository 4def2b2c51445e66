"""What a plug-in is given to judge one case, and what it gives back."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness import cases
from harness.base import limits
from harness.base.command import Command
from harness.cases import Case
from harness.model import registry
from harness.model.options import Options
from harness.model.registry import Extra
from harness.model.results import Check, Evidence, Failure, Judged, Style
from harness.toolchains.model import Toolchain

if TYPE_CHECKING:
    from harness.base.process import Outcome
    from harness.filecheck import Matcher
    from harness.pipelines.build import Build, Call, Module, Reads
    from harness.seams import Language
    from harness.triage.backtrace import Tracer


@dataclass(frozen=True)
class Findings:
    """With no failure, an unchecked check makes the case a skip, with that check's reason."""

    checks: tuple[Check, ...] = ()
    # One that belongs to no check, such as a failed build. Otherwise the first failed check's.
    failure: Failure | None = None
    not_applicable: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    blessed: tuple[Path, ...] = ()
    derivative_ir: str | None = None
    # Every one that was found, whether it was checked or not.
    derivatives: tuple[Judged, ...] = ()
    # The mark, with its place, by which the test's format says that it fails in whatever way.
    marked_to_fail: str = ""


@dataclass
class Failed(Exception):
    """Ends a case before its own build, as an auxiliary crate's failure does."""

    failure: Failure


def new_tracer() -> "Tracer":
    from harness.triage.backtrace import Tracer

    return Tracer()


@dataclass(frozen=True)
class Job:
    """Modes raise FileError for a bad test, and Unsupported for a skip."""

    case: Case
    toolchain: Toolchain
    options: Options
    # The case's own, empty at the start.
    folder: Path
    # The run's, for what cases share.
    shared_folder: Path
    matcher: "Callable[[], Matcher]"
    # Every build made for the case so far, in order.
    builds: "list[Build]" = field(default_factory=list)
    # The run's, so that a debugger looks at each distinct crash once.
    tracer: "Callable[[], Tracer]" = new_tracer
    # What each build or program read. With None among them, or with none, it is never cached.
    reads: "list[Reads | None]" = field(default_factory=list)

    @property
    def timeout(self) -> float:
        """For each process."""
        if own := self.case.directives.last("timeout"):
            return float(own.value)
        return self.options.timeout or self.case.place.config.timeout or limits.TIMEOUT_SECONDS

    def wants(self, extra: Extra) -> bool:
        return self.case.directives.has(extra) or extra in wanted_for_all(self.case, self.options)

    def expand(self, value: str) -> str:
        """Fills in compiletest's `{{src-base}}` and the like."""
        if "{{" not in value:
            return value
        rustc = self.toolchain.rustc
        known = {
            "cwd": Path.cwd(),
            "src-base": self.case.suite,
            "build-base": self.folder,
            "sysroot-base": rustc and rustc.sysroot,
            "rust-src-base": rustc and rustc.sysroot / "lib/rustlib/src/rust",
            "target": rustc and rustc.host,
            "target-linker": self.toolchain.cc,
        }
        return re.sub(r"\{\{([a-z-]+)\}\}", lambda name: str(known.get(name[1]) or name[0]), value)

    def environment(self, setter: str, case: Case | None = None) -> dict[str, str | None]:
        """From `rustc-env` or `exec-env`, and its `unset-` counterpart."""
        found = (case or self.case).directives
        env: dict[str, str | None] = {item.value: None for item in found.all(f"unset-{setter}")}
        for item in found.all(setter):
            name, _, value = self.expand(item.value).partition("=")
            env[name.strip()] = value
        return env

    @property
    def language(self) -> "Language":
        language: Language = registry.load(self.case.language)
        return language

    def record(self, build: "Build") -> "Build":
        """Every build of the case comes through here, for the cache and for `reduce`."""
        self.builds.append(build)
        self.reads.append(build.reads)
        return build

    def compile(self, call: "Call") -> "Build":
        from harness.pipelines import rust

        return self.record(rust.compile(self.toolchain, call, self.timeout))

    def differentiate(self, module: "Module", output: Path) -> "Build":
        from harness.pipelines import llvm

        return self.record(llvm.differentiate(self.toolchain, module, output, self.timeout))

    def explain(self, build: "Build") -> Failure:
        """Why a build failed."""
        return failed_build(self, build)

    def command_line(self, *added: str) -> str:
        """The `harness run` that runs this case alone."""
        words = ["harness", "run", str(cases.shown(self.case.path)), *self.options.as_flags()]
        if self.case.label:
            words += ["--filter", f"#{self.case.label}$"]
        return shlex.join([*words, *added])


def wanted_for_all(case: Case, options: Options) -> tuple[Extra, ...]:
    """The extra checks that a flag or `checks:` turns on."""
    asked = (*options.extras, *case.place.config.checks)
    return tuple(
        extra for extra in Extra if extra in asked or (options.strict and extra.row.in_strict)
    )


def failed_build(job: Job, build: "Build") -> Failure:
    stage, case = build.stages[-1], job.case
    failure = job.tracer().compiler(
        stage.command, stage.outcome, stage.program, source=case.text, line_of=case.path
    )
    command = Evidence("the command that failed", stage.command.shell_line(), Style.COMMAND)
    return replace(failure, evidence=(*failure.evidence, command))


def failed_program(job: Job, command: Command, outcome: "Outcome") -> Failure:
    """For a compiled test that `command` ran. If it died or hung, it runs again in a debugger."""
    return job.tracer().program(command, outcome, source=job.case.text)
