"""Checking each derivative's numbers against finite differences (docs/gradients.md).

Discovery imports this to validate directives, so nothing heavy is imported here.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from harness.checks.gradients import request
from harness.model.directive_table import CHECK_SWITCH, Form

if TYPE_CHECKING:
    from harness.job import Findings, Job
    from harness.pipelines.build import Build

DIRECTIVES = {"gradcheck": replace(CHECK_SWITCH, form=Form.EITHER, validate=request.parse)}


def check(job: "Job", build: "Build") -> "Findings":
    """`build` succeeded. Raises FileError where a `gradcheck` directive asks for the impossible."""
    from harness.checks.gradients import checker

    return checker.check(job, build)
