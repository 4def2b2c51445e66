"""Further judges of a finished build. See `seams.Checker`."""

from typing import TYPE_CHECKING

from harness.base.errors import FileError, Unsupported
from harness.job import Failed, Findings, Job
from harness.model import registry
from harness.model.registry import Extra
from harness.model.results import Check, Failure

if TYPE_CHECKING:
    from harness.pipelines.build import Build
    from harness.seams import Checker


def wanted(job: Job) -> list[Extra]:
    """In the order in which they are to run."""
    return sorted(filter(job.wants, Extra), key=lambda extra: extra.row.order)


def run(job: Job, build: "Build", extra: Extra) -> Findings:
    """What stops one check must not hide what the others found."""
    checker: Checker = registry.load(extra.row)
    try:
        return checker.check(job, build)
    except Unsupported as cause:
        return Findings((Check.unchecked(extra.value, str(cause)),))
    except Failed as failed:
        return Findings((Check.of(extra.value, failed.failure),))
    except FileError as error:
        return Findings((Check.of(extra.value, Failure.of_file(error)),))
