"""The modes and the checks that there are."""

from enum import StrEnum


class Mode(StrEnum):
    CODEGEN = "codegen"
    UI = "ui"
    PRETTY = "pretty"
    CRASHES = "crashes"


class Extra(StrEnum):
    """The checks that go beyond compiletest."""

    EXECUTE = "execute"
    GRADCHECK = "gradcheck"
    LINT_IR = "lint-ir"
