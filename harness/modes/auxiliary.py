"""Building the crates that a test names with `aux-build`, `aux-crate` and `proc-macro`."""

from dataclasses import dataclass
from pathlib import Path

from harness.errors import Unsupported
from harness.job import Job

DIRECTIVES = ("aux-build", "aux-crate", "aux-bin", "proc-macro")


@dataclass(frozen=True)
class Crates:
    # -L and --extern, for the test's own command line.
    flags: tuple[str, ...] = ()
    # Where a program finds them when it runs.
    folders: tuple[Path, ...] = ()


def build(job: Job) -> Crates:
    """Raises job.Failed if one of them does not build."""
    if job.case.directives.has(*DIRECTIVES):
        raise Unsupported("auxiliary crates are not implemented")
    return Crates()
