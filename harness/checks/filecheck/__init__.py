"""Matching a test's CHECK lines against IR, with LLVM's FileCheck or with PyPI's."""

from collections.abc import Sequence
from pathlib import Path

from harness.checks.filecheck.locate import Matcher, choose
from harness.errors import FileError, Unsupported
from harness.results import Check, Failure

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
    from harness.checks.filecheck.mismatch import Job

    selected = (f"--check-prefix={prefix}" for prefix in dict.fromkeys(prefixes))
    job = Job(test, text, ir, (*selected, "--allow-unused-prefixes", *flags), timeout)
    try:
        if matcher.binary:
            from harness.checks.filecheck import llvm

            return Check.of(NAME, llvm.judge(matcher.binary, job, folder))
        raise Unsupported("it is not in this build")
    except FileError as error:
        return Check.of(NAME, Failure.of_file(error))
    except Unsupported as cause:
        reason = f"the Python FileCheck cannot judge this test: {cause}"
        return Check.unchecked(NAME, f"{reason}; use LLVM's, with --filecheck llvm")
