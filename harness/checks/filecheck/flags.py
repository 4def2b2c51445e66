"""FileCheck's command line."""

import re
from collections.abc import Iterator, Sequence

from harness.checks.filecheck.scan import COMMENT_PREFIXES

_VALUED = frozenset({
    "check-prefix", "check-prefixes", "comment-prefixes", "implicit-check-not", "D",
    "dump-input", "dump-input-context", "dump-input-filter",
})  # fmt: skip


def split(arguments: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Each option's name and value. What is no option has the name ""."""
    remaining = iter(arguments)
    for argument in remaining:
        if len(argument) > 2 and argument.startswith("-D"):
            yield "D", argument[2:]
        elif option := re.fullmatch(r"--?([^=]+)(?:=(.*))?", argument, re.DOTALL):
            name, value = option.groups()
            yield name, next(remaining, None) if value is None and name in _VALUED else value
        else:
            yield "", argument


def prefixes_in(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The check prefixes that `arguments` name, and the comment prefixes in force."""
    checks: list[str] = []
    comments: list[str] = []
    for name, value in split(arguments):
        if value is not None and name in ("check-prefix", "check-prefixes"):
            checks += value.split(",")
        elif value is not None and name == "comment-prefixes":
            comments += value.split(",")
    return checks, comments or list(COMMENT_PREFIXES)
