"""What `reduce` needs of each language's source: `rust` and `c` fit `seams.Editor`."""

from collections.abc import Iterator

from harness.job import Job
from harness.model.signatures import Scalar

_COMMON = ("compile-flags", "exec-env", "unset-exec-env")


def own_directives(job: Job, *names: str) -> Iterator[str]:
    """Those of the case that bear on its build, for a test that has this one case."""
    if job.case.opt_level:
        yield f"opt-level: {job.case.opt_level}"
    for item in job.case.directives.all(*_COMMON, *names):
        yield f"{item.name}: {job.expand(item.value)}" if item.value else item.name


def compile_flags(*flags: str) -> str:
    return " ".join(["compile-flags:", *(f"'{flag}'" if " " in flag else flag for flag in flags)])


def fresh_name(name: str, taken: set[str]) -> str:
    """It is added to `taken`."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def number(value: float, of: Scalar) -> str:
    """A literal, as both C and Rust spell it."""
    if of.is_float:
        return repr(float(f"{value:.9g}") if of.name == "f32" else float(value))
    return str(bool(value)).lower() if of.name == "bool" else str(int(value))
