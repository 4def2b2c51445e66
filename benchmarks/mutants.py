"""Damages each derivative in the suite, one instruction at a time, and sees which checks notice.

The fault goes into Enzyme's output, in the test's module and in its driver's alike, and the rest of
the pipeline then runs as usual. A mutant that optimises to the same machine code as the original,
or as an earlier mutant, is left out.
"""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks import mutations, subjects
from benchmarks.mutations import Mutation
from benchmarks.subjects import Subject
from harness import filecheck
from harness.base import process
from harness.checks import execute
from harness.checks.gradients import checker
from harness.checks.gradients.driver import Driver
from harness.languages import linking
from harness.model.results import CheckState
from harness.modes import codegen
from harness.pipelines import llvm, respell
from harness.pipelines.build import Build

CHECKS = ("filecheck", "execute", "gradcheck")
TARGET = 0.95


@dataclass(frozen=True)
class Module:
    build: Build
    # Enzyme's output, and its text before any damage.
    path: Path
    text: str

    @staticmethod
    def of(build: Build) -> "Module":
        (stage,) = (stage for stage in build.stages if stage.program in ("enzyme", "opt"))
        return Module(build, stage.outputs[0], stage.outputs[0].read_text())

    def rebuild(self, mutation: Mutation | None) -> None:
        self.path.write_text(mutation.applied(self.text) if mutation else self.text)
        for stage in self.build.stages:
            if stage.program == "llvm" and not (outcome := process.run(stage.command)).ok:
                raise SystemExit(f"{mutation} is not valid IR:\n{outcome.stderr}")
        assert self.build.output and self.build.enzyme_input
        if self.build.output != self.path:
            respell.carry_comments(self.build.enzyme_input.path, self.build.output)


def machine_code(subject: Subject, module: Module, mutation: Mutation | None) -> bytes:
    job = subject.job
    source, output = job.folder / "candidate.ll", job.folder / "candidate.o"
    source.write_text(mutation.applied(module.text) if mutation else module.text)
    stage = llvm.emit_object(
        job.toolchain, source, output, job.timeout, passes=["-passes=default<O3>"]
    )
    if not stage.outcome.ok:
        raise SystemExit(f"{mutation} is not valid IR:\n{stage.outcome.stderr}")
    return output.read_bytes()


def failing(subject: Subject) -> set[str]:
    """The checks that fail on the modules as they now stand. Unchecked does not count."""
    job, build = subject.job, subject.build
    assert build.output
    matched = filecheck.check(
        job.matcher(),
        job.case.path,
        job.case.text,
        build.output,
        prefixes=codegen.prefixes(job.case),
        flags=job.case.directives.flags("filecheck-flags", job.expand),
        folder=job.folder,
        timeout=job.timeout,
    )
    built = Driver.link(job, linking.as_driver(subject.compiled), subject.functions)
    numbers = checker.examine(job, [built], subject.orders)
    checks = (matched, *execute.check(job, build).checks, *numbers.checks)
    return {check.name for check in checks if check.state is CheckState.FAILED}


def trials(subject: Subject, left_out: Counter[str]) -> Iterator[tuple[str, Mutation, set[str]]]:
    checked, driven = Module.of(subject.build), Module.of(subject.compiled)
    if already := failing(subject):
        raise SystemExit(f"{subject.job.case.id} fails {', '.join(already)} without any damage")
    seen = {machine_code(subject, driven, None)}
    twins = mutations.by_function(driven.text)
    for name, own in mutations.by_function(checked.text).items():
        if [m.kind for m in own] != [m.kind for m in twins.get(name, ())]:
            print(f"left out: {subject.job.case.id}, {name}, which differs in the driver")
            left_out["in functions that differ in the driver"] += len(own)
            continue
        for mutation, twin in zip(own, twins[name], strict=True):
            if (code := machine_code(subject, driven, twin)) in seen:
                left_out["with the same machine code as the original or another"] += 1
                continue
            seen.add(code)
            checked.rebuild(mutation)
            driven.rebuild(twin)
            yield name, mutation, failing(subject)


def main() -> int:
    os.environ["HARNESS_DEBUGGER"] = "none"
    args = subjects.parser(__doc__).parse_args()
    table: dict[str, Counter[str]] = {kind: Counter() for kind in (*mutations.KINDS, "all")}
    left_out: Counter[str] = Counter()
    done = set()
    for subject in subjects.subjects(args.paths, args.toolchain):
        case = subject.job.case
        # One opt level of each test is enough: the others have much the same derivative.
        if (case.path, case.revision) in done:
            continue
        done.add((case.path, case.revision))
        for name, mutation, caught in trials(subject, left_out):
            for row in (mutation.kind, "all"):
                table[row].update(["mutants", *caught])
            if "gradcheck" not in caught:
                line = mutation.old.strip()
                print(f"survived: {case.id}, {name}, {mutation.kind}: {line}", flush=True)
    print(f"\n{'':28} {'mutants':>8}", *(f"{check:>14}" for check in CHECKS))
    for kind, counts in table.items():
        total = counts["mutants"]
        cells = (f"{counts[check]:6} {counts[check] / max(total, 1):7.1%}" for check in CHECKS)
        print(f"{kind:28} {total:8}", *cells)
    for why, number in left_out.items():
        print(f"left out: {number} {why}")
    return int(table["all"]["gradcheck"] < TARGET * table["all"]["mutants"])


if __name__ == "__main__":
    sys.exit(main())
