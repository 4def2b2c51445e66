"""One row for each language, test format and check. `seams` says what their modules provide.

A row holds only what discovery and --help need, so that a module is imported when a case needs it.
"""

from dataclasses import dataclass
from enum import StrEnum
from importlib import import_module
from pathlib import PurePath
from typing import Any, Self


@dataclass(frozen=True, slots=True)
class FormatRow:
    module: str
    # Other names for a folder of its tests.
    aliases: tuple[str, ...] = ()
    uses_filecheck: bool = False
    # It runs the checks that a flag turns on. In other formats they are not applicable.
    runs_checks: bool = False
    # A file of this name is a test, where nothing gives it another mode, and owns its folder.
    anchor: str = ""
    # A file that holds these bytes, and has no other mode, is put to the module: `seams.Claimant`.
    mark: bytes = b""
    # Ids are counted from the nearest folder that holds one of these.
    roots: tuple[str, ...] = ()

    @property
    def by_folder(self) -> bool:
        """Whether a folder of its name makes tests of the files in it."""
        return not (self.anchor or self.mark)


@dataclass(frozen=True, slots=True)
class CheckerRow:
    module: str
    help: str
    # Lower ones run first, and lead among failures of one kind.
    order: int
    in_strict: bool = True


class Mode(StrEnum):
    """The test formats."""

    row: FormatRow

    def __new__(cls, name: str, *row: FormatRow) -> Self:
        member = str.__new__(cls, name)
        member._value_, (member.row,) = name, row
        return member

    CODEGEN = (
        "codegen",
        FormatRow(
            "harness.modes.codegen", ("codegen-llvm",), uses_filecheck=True, runs_checks=True
        ),
    )
    UI = "ui", FormatRow("harness.modes.ui")
    PRETTY = "pretty", FormatRow("harness.modes.pretty")
    CRASHES = "crashes", FormatRow("harness.modes.crashes")
    CARGO = "cargo", FormatRow("harness.modes.cargo", runs_checks=True, anchor="Cargo.toml")
    RUN_MAKE = (
        "run-make",
        FormatRow("harness.modes.run_make", uses_filecheck=True, anchor="rmake.rs"),
    )
    LIT = (
        "lit",
        FormatRow(
            "harness.modes.lit",
            uses_filecheck=True,
            runs_checks=True,
            mark=b"RUN:",
            roots=("lit.cfg.py", "lit.cfg"),
        ),
    )


class Extra(StrEnum):
    """The checks that go beyond compiletest. Each name is a directive and a flag."""

    row: CheckerRow

    def __new__(cls, name: str, *row: CheckerRow) -> Self:
        member = str.__new__(cls, name)
        member._value_, (member.row,) = name, row
        return member

    EXECUTE = (
        "execute",
        CheckerRow("harness.checks.execute", "also run the IR that FileCheck saw", 2),
    )
    GRADCHECK = (
        "gradcheck",
        CheckerRow("harness.checks.gradients", "check the derivatives' numbers", 3),
    )
    LINT_IR = (
        "lint-ir",
        CheckerRow("harness.checks.ir_lint", "verify the IR, and look for known miscompiles", 1),
    )


@dataclass(frozen=True, slots=True)
class LanguageRow:
    # As Markdown names it after a fence.
    name: str
    module: str
    # What a test's name ends in; or, with no dot in front, its whole name.
    suffixes: tuple[str, ...]
    # `@` after it begins a directive.
    comment: str
    modes: tuple[Mode, ...] = (Mode.CODEGEN, Mode.CRASHES)
    # For a file that is named on the command line, and to which nothing gives a mode.
    default_mode: Mode | None = None
    # Otherwise a test needs Enzyme only where its directives say so.
    implies_enzyme: bool = True
    # The file stands for its folder, and has `default_mode` even where it is not named.
    owns_folder: bool = False
    # Its module is a `seams.CaseMaker`.
    makes_cases: bool = False
    # If it has any, a file that a walk meets is another test's helper, and no test itself, unless
    # it holds one of these and its folder gives it one of `modes`.
    marks: tuple[bytes, ...] = ()
    # A `seams.Editor`, with which `reduce` shrinks its source; or only a `seams.Drafter`.
    editor: str = ""


LANGUAGES = [
    LanguageRow(
        "rust",
        "harness.languages.rust",
        (".rs",),
        "//",
        (Mode.CODEGEN, Mode.UI, Mode.PRETTY, Mode.CRASHES),
        implies_enzyme=False,
        editor="harness.languages.editing.rust",
    ),
    LanguageRow("llvm", "harness.languages.llvm", (".ll",), ";", default_mode=Mode.CODEGEN),
    *(
        LanguageRow(
            name,
            "harness.languages.c",
            suffixes,
            "//",
            default_mode=Mode.CODEGEN,
            marks=(b"//@", b"CHECK:", b"CHECK-", b"__enzyme_"),
            editor="harness.languages.editing.c",
        )
        for name, suffixes in (("c", (".c",)), ("cpp", (".cpp", ".cc", ".cxx")))
    ),
    LanguageRow(
        "toml",
        "harness.languages.cargo",
        ("Cargo.toml",),
        "#",
        (Mode.CARGO,),
        default_mode=Mode.CARGO,
        owns_folder=True,
        editor="harness.languages.editing.cargo",
    ),
]


def language_of(path: PurePath | str) -> LanguageRow | None:
    name = str(path).rpartition("/")[2]
    suffix = name[name.rfind(".") :]
    return next((row for row in LANGUAGES if suffix in row.suffixes or name in row.suffixes), None)


def suffixes() -> list[str]:
    return [suffix for row in LANGUAGES for suffix in row.suffixes]


def load(row: LanguageRow | FormatRow | CheckerRow) -> Any:
    return import_module(row.module)


def load_editor(row: LanguageRow) -> Any:
    return import_module(row.editor)
