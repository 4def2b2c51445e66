"""Damages each derivative in the suite, one instruction at a time, and sees which checks notice.

The fault goes into Enzyme's output, in the test's module and in its driver's alike, and the rest of
the pipeline then runs as usual. A mutant that optimises to the same machine code as the original,
or as an earlier mutant, is left out. So is one that survives and is found to change no derivative:
it gives what the original gives at several hundred points, drawn far more widely than the check's.
"""

import math
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from benchmarks import mutations, subjects
from benchmarks.mutations import Mutation
from benchmarks.subjects import Subject
from harness import filecheck
from harness.base import process
from harness.checks import execute
from harness.checks.gradients import checker
from harness.checks.gradients.driver import Death, Driver
from harness.checks.gradients.orders import for_function
from harness.checks.gradients.points import Point, Sampler
from harness.checks.gradients.probes import Probes
from harness.checks.gradients.values import Role
from harness.languages import linking
from harness.model.results import CheckState
from harness.model.signatures import Derivative, Function
from harness.modes import codegen
from harness.pipelines import llvm, respell
from harness.pipelines.build import Build

CHECKS = ("filecheck", "execute", "gradcheck")
_WIDE_POINTS = 400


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


def wide_points(sampler: Sampler, random: Random) -> Iterator[Point]:
    for _ in range(_WIDE_POINTS):
        size, scale = random.choice((*range(10), 17, 20, 40)), 10 ** random.uniform(-2, 3)
        first = sampler.draw()
        sized = {first.taken[at].label: size for at in first.positions(Role.LENGTH)}
        point = sampler.like(first, sized) or first
        numbers: dict[str, float] = {}
        for leaf in point.taken:
            if leaf.role is Role.FLOAT:
                numbers[leaf.label] = random.gauss(0, scale)
            elif leaf.role is Role.INTEGER:
                numbers[leaf.label] = random.choice((size, random.randrange(-3, 9)))
        yield sampler.like(point, numbers) or point


@dataclass(frozen=True)
class Recording:
    """What an undamaged derivative gives."""

    function: Function
    derivative: Derivative
    calls: Sequence[Sequence[float]]
    answers: Sequence[Sequence[float] | Death]

    @staticmethod
    def all(built: Driver, subject: Subject) -> Iterator["Recording"]:
        for function in built.functions:
            samplers = (
                Sampler(function, o.request) for o in for_function(function, subject.orders)
            )
            drawn = list({p: None for s in samplers for p in wide_points(s, Random(0))})
            answers = built.answers(function, None, [point.call for point in drawn])
            inside = [p for p, answer in zip(drawn, answers, strict=True) if _is_finite(answer)]
            for derivative in function.derivatives:
                probes = (Probes(derivative, point) for point in inside)
                # Among the last calls is the one with every seed at once.
                calls = [own.call(lanes) for own in probes for lanes in own.plan(1.0)[-4:]]
                given = list(built.answers(function, derivative, calls))
                yield Recording(function, derivative, calls, given)

    def differs_in(self, built: Driver) -> bool:
        share = 1e4 * self.function.epsilon
        answers = built.answers(self.function, self.derivative, self.calls)
        for old, new in zip(self.answers, answers, strict=True):
            if not isinstance(old, Death) and _is_finite(old):
                allowed = share * max([1.0, *map(abs, old)])
                if isinstance(new, Death) or not math.dist(old, new) <= allowed:
                    return True
        return False


def _is_finite(answer: Sequence[float] | Death) -> bool:
    return not isinstance(answer, Death) and all(map(math.isfinite, answer))


def linked(subject: Subject) -> Driver:
    return Driver.link(subject.job, linking.as_driver(subject.compiled), subject.functions)


def failing(subject: Subject, built: Driver) -> set[str]:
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
    numbers = checker.examine(job, [built], subject.orders)
    checks = [*execute.check(job, build).checks, *numbers.checks]
    checks += [] if codegen.leaves_it_to_gradcheck(job.case) else [matched]
    return {check.name for check in checks if check.state is CheckState.FAILED}


def trials(
    subject: Subject, left_out: Counter[str], share: float
) -> Iterator[tuple[str, Mutation, set[str]]]:
    checked, driven = Module.of(subject.build), Module.of(subject.compiled)
    if already := failing(subject, built := linked(subject)):
        raise SystemExit(f"{subject.job.case.id} fails {', '.join(already)} without any damage")
    recordings, random = list(Recording.all(built, subject)), Random(subject.job.case.id)
    seen = {machine_code(subject, driven, None)}
    twins = mutations.by_function(driven.text)
    for name, own in mutations.by_function(checked.text).items():
        if [m.kind for m in own] != [m.kind for m in twins.get(name, ())]:
            print(f"left out: {subject.job.case.id}, {name}, which differs in the driver")
            left_out["in functions that differ in the driver"] += len(own)
            continue
        for mutation, twin in zip(own, twins[name], strict=True):
            if random.random() >= share and mutation.kind not in (mutations.BRANCH, mutations.LONG):
                continue
            if (code := machine_code(subject, driven, twin)) in seen:
                left_out["with the same machine code as the original or another"] += 1
                continue
            seen.add(code)
            checked.rebuild(mutation)
            driven.rebuild(twin)
            caught = failing(subject, built := linked(subject))
            if "gradcheck" in caught or any(each.differs_in(built) for each in recordings):
                yield name, mutation, caught
            else:
                left_out["that change no derivative"] += 1


def main() -> int:
    os.environ["HARNESS_DEBUGGER"] = "none"
    parser = subjects.parser(__doc__)
    parser.add_argument(
        "--share", type=float, default=1.0, help="of the commoner kinds, for a sample"
    )
    args = parser.parse_args()
    table: dict[str, Counter[str]] = {kind: Counter() for kind in (*mutations.KINDS, "all")}
    left_out: Counter[str] = Counter()
    done = set()
    for subject in subjects.subjects(args.paths, args.toolchain):
        case = subject.job.case
        # One opt level of each test is enough: the others have much the same derivative.
        if (case.path, case.revision) in done:
            continue
        done.add((case.path, case.revision))
        for name, mutation, caught in trials(subject, left_out, args.share):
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
    return int(table["all"]["gradcheck"] < table["all"]["mutants"])


if __name__ == "__main__":
    sys.exit(main())
