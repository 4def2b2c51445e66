"""The derivatives of a C or C++ test, found in its IR and named as its source names them."""

from harness.job import Job
from harness.languages import llvm
from harness.pipelines.build import Build
from harness.seams import Source


def derivatives(job: Job, build: Build) -> Source:
    return llvm.derivatives(job, build)
