"""A Cargo package for `reduce`: each of its crates as one Rust test. It fits `seams.Drafter`."""

from collections.abc import Iterator

from harness.job import Job
from harness.languages import editing
from harness.languages.cargo import building, crates
from harness.languages.editing import rust
from harness.model.drafts import Draft, last_name
from harness.pipelines import rustc_flags
from harness.pipelines.build import Call

_CHANGE_THE_CODE = ("debug-assertions", "overflow-checks", "panic", "target-cpu", "target-feature")


def drafts(job: Job, derivative: str) -> Iterator[Draft]:
    with building.session(job, job.case.path) as cargo:
        found = crates.build(cargo).crates
    name = last_name(derivative).encode() or b"autodiff"
    holders = [crate for crate in found if any(name in path.read_bytes() for path in crate.files)]
    for crate in sorted(holders or found, key=lambda one: not derivative.startswith(one.prefix)):
        call = crate.build.call
        assert call
        directives = [*editing.own_directives(job), *_directives(call)]
        yield from rust.drafts_of(job, call, crate.build.crates, directives, derivative)
        if linked := list(_dependencies(call)):
            yield from rust.drafts_of(job, call, (), [*directives, *linked], derivative)


def _directives(call: Call) -> Iterator[str]:
    arguments = call.arguments
    yield from (f"edition: {edition}" for edition in rustc_flags.values(arguments, "--edition"))
    yield f"autodiff: {','.join(dict.fromkeys(('Enable', *rustc_flags.autodiff(arguments))))}"
    yield f"opt-level: {(level := rustc_flags.opt_level(arguments))}"
    flags = ["-Cdebug-assertions=yes"] * (level == "0")
    for name in _CHANGE_THE_CODE:
        flags += [f"-C{name}={value}" for value in rustc_flags.settings(arguments, "-C", name)]
    flags += [f"--cfg={value}" for value in rustc_flags.values(arguments, "--cfg")]
    yield from map(editing.compile_flags, flags)


def _dependencies(call: Call) -> Iterator[str]:
    """Where Cargo built them."""
    for flag in ("--extern", "-L") if any(rustc_flags.values(call.arguments, "--extern")) else ():
        for value in rustc_flags.values(call.arguments, flag):
            yield editing.compile_flags(flag, value)
