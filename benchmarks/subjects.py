"""The codegen cases whose gradients the benchmarks work on, each built with its driver."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness import discovery
from harness.checks.gradients import checker, driver
from harness.checks.gradients.checker import Order
from harness.job import Job
from harness.model.options import Options
from harness.model.registry import Extra
from harness.model.signatures import Function
from harness.modes import codegen
from harness.pipelines.build import Build
from harness.runner import Runner

SUITES = [Path(__file__).parent.parent / "suites" / name for name in ("codegen", "programs")]
# A mutant may loop for ever.
_TIMEOUT_SECONDS = 15.0


@dataclass(frozen=True)
class Subject:
    job: Job
    # The test's own IR, and its driver's.
    build: Build
    compiled: Build
    functions: Sequence[Function]
    orders: Sequence[Order]


def parser(description: str | None) -> argparse.ArgumentParser:
    found = argparse.ArgumentParser(description=description)
    found.add_argument("paths", nargs="*", type=Path, default=SUITES)
    found.add_argument("--toolchain", default="bundled")
    return found


def subjects(paths: Sequence[Path], toolchain: str) -> Iterator[Subject]:
    """Each case that asks for `gradcheck` and is no known failure, as under --gradcheck."""
    cases = [
        case
        for case in discovery.discover(paths)
        if case.directives.has(Extra.GRADCHECK) and not case.directives.has("xfail")
    ]
    options = Options(toolchain=toolchain, timeout=_TIMEOUT_SECONDS, extras=(Extra.GRADCHECK,))
    with Runner.for_cases(cases, options) as runner:
        for case in cases:
            job = runner.job(case)
            build = codegen.build_ir(job)
            source, orders = driver.read(job, build), checker.orders_of(job)
            functions = checker.chosen(job, source, orders)
            compiled = driver.compile(job, build, source, functions, job.folder / "driver")
            if not (build.ok and compiled.ok):
                raise SystemExit(f"{case.id} or its driver does not compile")
            yield Subject(job, build, compiled, functions, orders)


def reseeded(orders: Sequence[Order], seed: int, points: int) -> list[Order]:
    return [replace(o, request=replace(o.request, seed=seed, points=points)) for o in orders]
