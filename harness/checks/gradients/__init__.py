"""Checking each derivative's numbers against finite differences (docs/numbers.md).

Discovery imports `request` to validate directives, so nothing heavy is imported here.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.job import Findings, Job
    from harness.pipelines.build import Build


def check(job: "Job", build: "Build") -> "Findings":
    """`build` succeeded. Raises FileError where a `gradcheck` directive asks for the impossible."""
    from harness.checks.gradients import checker

    return checker.check(job, build)
