"""Matching a test's CHECK lines against IR, with LLVM's FileCheck or with PyPI's."""

from collections.abc import Sequence
from pathlib import Path

from harness.base.errors import FileError, Unsupported
from harness.filecheck.locate import Matcher, choose
from harness.model.results import Check

__all__ = ["NAME", "Matcher", "check", "choose"]

NAME = "filecheck"


def check(
    matcher: Matcher,
    test: Path,
    text: str,
    ir: Path,
    *,
    prefixes: Sequence[str],
    flags: Sequence[str],
    folder: Path,
    timeout: float,
) -> Check:
    """Judges `ir` by the checks in `text`, the contents of `test`. Safe in any thread."""
    selected = (f"--check-prefix={prefix}" for prefix in dict.fromkeys(prefixes))
    arguments = (*selected, "--allow-unused-prefixes", *flags)
    return run(matcher, test, text, ir, arguments, folder, timeout)


def run(
    matcher: Matcher,
    test: Path,
    text: str,
    ir: Path,
    arguments: Sequence[str],
    folder: Path,
    timeout: float,
) -> Check:
    """As `check`, with FileCheck's `arguments` and no others."""
    from harness.filecheck.mismatch import Job, malformed

    # LLVM misreads a directive that ends at the last byte of the file.
    job = Job(test, text + "\n", ir.absolute(), tuple(arguments), timeout)
    try:
        if matcher.binary:
            from harness.filecheck import llvm

            return Check.of(NAME, llvm.judge(matcher.binary, job, folder))
        from harness.filecheck import python

        return Check.of(NAME, python.judge(job))
    except FileError as error:
        return Check.of(NAME, malformed(error, job))
    except Unsupported as cause:
        reason = f"the Python FileCheck cannot judge this test: {cause}"
        return Check.unchecked(NAME, f"{reason}; use LLVM's, with --filecheck llvm")
