"""What the report and the script say of a shrunk source."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from harness.checks.gradients.compare import Fault, Wrong
from harness.checks.gradients.exact.opinion import Blame
from harness.pipelines import shims
from harness.reduce import pinning, report
from harness.reduce.numbers import NumberBug, Sighting
from harness.reduce.plain import Plain
from harness.reduce.probing import Pinned

PLAIN = "plain"
_AT_FAULT = {
    Blame.COMPILER: "The compiler is at fault",
    Blame.SOURCE: "The source is at fault, and not the compiler",
    Blame.TEST: "The activities are at fault, and not the compiler",
}
_WHAT = {
    Wrong.PRIMAL: "{}, as the derivative computes it",
    Wrong.WRITE: "{} or its shadow, which the derivative may only read",
    Wrong.SUM: "the shadow of {}, with every seed at once or with none",
    Wrong.DRET: "the shadow of {}, with a `dret` other than 1",
}


def blame(pinned: Pinned) -> str:
    """In a sentence, where it is known."""
    bug = pinned.step.bug
    nature = bug.nature if isinstance(bug, NumberBug) else None
    return f"{_AT_FAULT[nature.blame]}: {nature.reason}." if nature and nature.blame else ""


def sections(pinned: Pinned, plain: Plain | None) -> Iterator[str]:
    bug, case = pinned.step.bug, pinned.job.case
    if plain:
        yield report.section("To reproduce", plain.command, "sh")
        yield report.listing(plain.job.case.path.name, plain.code, case.language.name)
        yield report.section("What it prints", report.without_paths(plain.linked.output, plain.job))
    elif case.path.name != report.TEST:
        yield report.listing(case.path.name, pinned.text, case.language.name)
    if isinstance(bug, NumberBug) and bug.seen:
        yield report.section("Right and wrong", "\n".join(_numbers(bug.seen)))


def _numbers(seen: Sighting) -> Iterator[str]:
    function, fault = seen.point.function.name, seen.problem
    yield f"point:  {function}({seen.point.briefly(2000)})"
    if not isinstance(fault, Fault):
        yield f"right:  {seen.derivative.name} returns, as {function} does"
        death = fault.death
        yield f"got:    it {'never returns' if death.hung else death.outcome.describe()}"
    elif found := seen.mismatch:
        labels = [leaf.label for leaf in found.entry]
        digits = 7 if fault.reference.epsilon > 1e-10 else 10
        yield f"number: {_WHAT.get(fault.wrong, 'd({})/d({})').format(*labels)}"
        yield f"right:  {found.expected:.{digits}g}"
        yield f"got:    {found.found:.{digits}g}"


def script(plain: Plain) -> str:
    """It builds the plain program with the toolchain at hand, and runs it."""
    job, copy = plain.job, f"{PLAIN}/{plain.job.case.path.name}"
    if not any(build.call for build in job.builds):
        return report.replayed(job, job.builds, copy, *filter(None, [plain.linked.command]))
    # Where Enzyme is not inside rustc, the stages of a build are not all commands.
    own = shlex.quote(str(Path(shims.environment(job.toolchain)["RUSTC"]).parent))
    lines = [
        "# To try another build: RUSTC=/path/to/rustc ./reproduce.sh",
        f'PATH=${{RUSTC:+$(dirname "$RUSTC"):}}{own}:$PATH',
        *(f"export {name}={value}" for name, value in pinning.POISON.items()),
        f'cp "$here"/{copy} "$out" && cd "$out" && {plain.command}',
    ]
    return "\n".join(lines) + "\n"
