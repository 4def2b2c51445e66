"""Exit statuses, and the errors that a user sees as a message and never as a traceback."""

from collections.abc import Iterable
from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    TOOLCHAIN = 3
    NO_TEST_RAN = 4
    INTERRUPTED = 130


class HarnessError(Exception):
    """Ends a command with its message and `status`."""

    status = Exit.USAGE


class UsageError(HarnessError):
    """A bad command line, configuration or input file."""


class ToolchainError(HarnessError):
    """A toolchain that cannot be found, installed or used. The message carries the remedy."""

    status = Exit.TOOLCHAIN


class FileError(UsageError):
    """A fault at a place in a file. In a test file it fails that test alone, as `bad-test`."""

    def __init__(self, path: object, line: int | None, cause: str) -> None:
        super().__init__(str(path), line, cause)
        self.path, self.line, self.cause = str(path), line, cause

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}:{self.line}"
        return f"{place}: {self.cause}"


class Unsupported(Exception):
    """This toolchain cannot do what was asked. It becomes a skip with the message as its reason."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A tail for a message, naming the nearest of `known`; empty when none is near."""
    from difflib import get_close_matches

    near = get_close_matches(word.lower(), sorted(known), n=1, cutoff=0.7)
    return f"; did you mean `{near[0]}`?" if near else ""
