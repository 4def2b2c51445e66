"""What `reduce` and `fuzz` owe a small test: its `xfail`, and a trial in a real linked build."""

from dataclasses import dataclass

from harness.base import limits, process
from harness.base.command import Command
from harness.base.errors import Unsupported
from harness.base.text import one_line
from harness.job import Failed, Job
from harness.model.directive_values import KnownFailure
from harness.model.results import Failure, Kind
from harness.seams import Goal

# With it, glibc fills fresh memory, so that a read of what was never written shows.
POISON = {"MALLOC_PERTURB_": "165"}
_NEVER_THE_BUG = (Kind.COMPILE_ERROR, Kind.TOOLCHAIN, Kind.UNRECOGNISED)


def xfail(failure: Failure) -> KnownFailure:
    text = failure.signature.removeprefix(f"{failure.kind}: ")
    # Which entry is the first to be wrong may vary, as memory that was never written does.
    is_number = failure.kind is Kind.WRONG_GRADIENT
    return KnownFailure(failure.kind, text.partition(", ")[0] if is_number else text)


@dataclass(frozen=True, slots=True)
class Linked:
    """How a plain program fared, built as a user would build it."""

    fails: bool
    # A whole sentence.
    remark: str
    # The run in which it failed, and what it printed there.
    command: Command | None = None
    output: str = ""


def try_linked(job: Job, *, in_compiler: bool) -> Linked:
    """`in_compiler` says where the failure belongs: in the build, or in the run."""
    try:
        build = job.language.build(job, Goal.PROGRAM)
        program = build.output or job.folder / job.case.path.stem
        if build.ok and not in_compiler and program.suffix == ".ll":
            job.language.link(job, build, program := program.with_suffix(".run"))
    except (Unsupported, Failed) as error:
        why = error.failure.summary if isinstance(error, Failed) else error
        return Linked(False, one_line(f"A linked build could not be tried: {why}."))
    if not build.ok:
        failure = job.explain(build)
        if in_compiler and failure.kind not in _NEVER_THE_BUG:
            return Linked(True, "A linked build fails too.")
        return Linked(False, one_line(f"A linked build fails in another way: {failure.summary}."))
    if in_compiler:
        return Linked(False, "A linked build does NOT fail.")
    for poison in ({}, POISON):
        env = {"RUST_BACKTRACE": "0", **job.environment("exec-env"), **poison}
        command = Command((str(program),), env, job.folder)
        outcome = process.run(command, min(job.timeout, limits.HANG_SAMPLE_SECONDS))
        if outcome.ending is process.Ending.NOT_STARTED:
            return Linked(False, one_line(f"A linked build {outcome.describe()}."))
        if not outcome.ok:
            under = "".join(f", under {name}={value}" for name, value in poison.items())
            said = (outcome.stdout + outcome.stderr).strip() or f"(it {outcome.describe()})"
            return Linked(True, f"Its `main` fails in a linked build{under}.", command, said)
    return Linked(False, "Its `main` does NOT fail in a linked build.")
