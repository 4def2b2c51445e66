"""What a language, a test format and a check must provide (docs/extending.md).

A plug-in is a module with these functions, and a row in `model.registry`. It may also have
`DIRECTIVES`, a mapping from names to `directive_table.Spec`. Any of the functions may raise
FileError for a bad test, Unsupported for a skip, and Failed for a failure.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from harness.base.command import Command
    from harness.cases import Case, Place
    from harness.job import Findings, Job
    from harness.model.drafts import Draft, Edit, Showing
    from harness.model.signatures import Function, Undriven
    from harness.pipelines.build import Build, Module
    from harness.toolchains.model import Toolchain


class Goal(Enum):
    # Differentiated, as text: what FileCheck and the checks see.
    IR = auto()
    # As far as the compiler goes by itself, which is where a crash may be.
    PROGRAM = auto()


@dataclass(frozen=True, slots=True)
class Intent:
    """What a source asks of Enzyme, to explain IR that holds no derivative."""

    # Where it declares a derivative that leaves no call to Enzyme behind when it is not made.
    line: int | None = None
    # Why Enzyme does not run in this build.
    obstacle: str = ""


class Source(Protocol):
    """The derivatives that a test declares."""

    @property
    def functions(self) -> "Sequence[Function]": ...

    @property
    def undriven(self) -> "Sequence[Undriven]": ...

    def build_driver(
        self,
        job: "Job",
        build: "Build",
        functions: "Sequence[Function]",
        folder: Path,
        *,
        lines: bool = False,
    ) -> "Build":
        """IR with the entries that `model.signatures` describes, and no `main`.

        It is compiled as the test was for `build`; with `lines`, with line tables too, and
        then nothing but its `enzyme_input` is used.
        """


class Language(Protocol):
    """How a source becomes IR or a program. Each build goes through `Job.record`."""

    def tools(self, toolchain: "Toolchain") -> Sequence[Path]:
        """The programs that it needs beyond the toolchain's own, for the cache's key."""

    def inputs(self, case: "Case") -> Sequence[Path] | None:
        """The other files that belong to the test. With None, the case is never cached."""

    def build(self, job: "Job", goal: Goal, source: Path | None = None) -> "Build":
        """`source`, in a folder of its own, stands in for the test's file under the same flags."""

    def enzyme_input(self, job: "Job", build: "Build") -> "Module | None":
        """None if the build never got that far. It leaves the build's output alone."""

    def link(
        self, job: "Job", build: "Build", output: Path, objects: Sequence[Path] = ()
    ) -> "Command":
        """Makes a program of a build's IR, and gives the command that runs it."""

    def derivatives(self, job: "Job", build: "Build") -> Source: ...

    def intent(self, job: "Job", build: "Build") -> Intent: ...

    def recipe(self, job: "Job", build: "Build") -> str:
        """The command that a bug report gives for compiling the test, without the harness."""


class Drafter(Protocol):
    """What `reduce` starts from."""

    def drafts(self, job: "Job", derivative: str) -> "Iterator[Draft]":
        """Of a job that has been judged, the smallest first. None of them need fail as it did.

        `derivative` is the one at fault, where that is known.
        """


class Editor(Drafter, Protocol):
    """For the language of a draft."""

    def edits(self, draft: "Draft") -> "Sequence[Iterator[Edit]]":
        """In phases, the boldest first. The first only clears away what nothing uses."""

    def tidied(self, draft: "Draft") -> Sequence[str]:
        """Its code, laid out for reading. The first form that still fails is taken."""

    def outline(self, job: "Job") -> "Build | None":
        """The least build that `Language.derivatives` can read. None if the source is refused."""

    def complaints(self, job: "Job") -> frozenset[str]:
        """The kinds of invalid or undefined code in the test, which a crash could hide."""

    def with_main(self, job: "Job", build: "Build", draft: "Draft", showing: "Showing") -> "Draft":
        """The job's draft, with a `main` that fails by making that call. Raises Unsupported."""

    def command(self, job: "Job") -> str:
        """For a shell: builds such a program without the harness, and runs it."""


class Format(Protocol):
    """A mode: when a test passes."""

    def judge(self, job: "Job") -> "Findings": ...


class CaseMaker(Protocol):
    """A language or format that makes the cases of its files, in place of `cases.of_file`."""

    def cases(self, path: Path, place: "Place") -> "list[Case]":
        """Each id is `cases.id_of(path, place)`, perhaps with `#label`. It runs before any tool."""


class Claimant(CaseMaker, Protocol):
    """A format that knows its tests by their text."""

    def claims(self, path: Path, named: bool) -> bool:
        """For a file that holds its row's `mark`. `named` is false for one that a walk came to."""


class Checker(Protocol):
    """A further judge of a build of `Goal.IR` that succeeded. It never asks for the language."""

    def check(self, job: "Job", build: "Build") -> "Findings": ...
