"""A Rust test's builds: to IR, to a program, and from the one to the other."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.base.command import Command
from harness.base.errors import Unsupported
from harness.job import Job
from harness.languages.rust import auxiliary, invocation
from harness.pipelines import rust
from harness.pipelines.build import Build, Call, Module

_LINK_ATTRIBUTE = re.compile(r'^\s*#\[link\(\s*name\s*=\s*"([\w.+-]+)"', re.M)
_ALLOCATOR = re.compile(r"^\s*#\[global_allocator\]", re.M)


def to_ir(
    job: Job, source: Path | None = None, added: Sequence[str] = (), like: Build | None = None
) -> Build:
    """`like` is an earlier build of the test, whose flags and auxiliary crates serve again."""
    output = source.with_suffix(".out.ll") if source else job.folder / f"{job.case.path.stem}.ll"
    if like and like.call:
        call, folders = _writing_to(like.call, output), like.libraries
        call = replace(call, arguments=(str(source or job.case.path), *call.arguments[1:]))
    else:
        crates = auxiliary.build(job)
        flags, folders = (*invocation.CODEGEN_FLAGS, "--emit=llvm-ir"), crates.folders
        call = invocation.rustc_call(
            job, source=source, output=output, mode_flags=flags, auxiliary_flags=crates.flags
        )
    build = rust.compile(
        job.toolchain, replace(call, arguments=(*call.arguments, *added)), job.timeout
    )
    return job.record(replace(build, libraries=folders))


def to_program(job: Job, source: Path | None = None) -> Build:
    only_checks = job.case.directives.has("check-pass")
    call = invocation.rustc_call(
        job,
        source=source,
        mode_flags=[f"-Zdump-mir-dir={job.folder}", *(["--emit=metadata"] if only_checks else [])],
        auxiliary_flags=auxiliary.build(job).flags,
    )
    return job.compile(call)


def enzyme_input(job: Job, build: Build) -> Module | None:
    if build.call and not build.enzyme_input:
        # With Enzyme inside rustc this compiles again, which must not replace the checked IR.
        (folder := build.call.output_folder / "enzyme-input").mkdir(exist_ok=True)
        build = replace(build, call=_writing_to(build.call, folder / "module.ll"))
    return rust.enzyme_input(job.toolchain, build, job.timeout)


def link(job: Job, build: Build, output: Path, objects: Sequence[Path] = ()) -> Command:
    from harness.languages import linking
    from harness.pipelines import program

    if _ALLOCATOR.search(job.case.text):
        raise Unsupported("the test's #[global_allocator] cannot replace that of a prebuilt std")
    inputs = [*map(str, objects), *program.crate_libraries(build.libraries)]
    inputs += [f"-l{name}" for name in _LINK_ATTRIBUTE.findall(job.case.text)]
    command = linking.link(job, build, output, inputs)
    loader = invocation.loader_path(job, build.libraries) if build.libraries else {}
    return replace(command, env={**loader, **command.env})


def cfg(job: Job, build: Build) -> list[str]:
    """The lines of `--print cfg`, under the build's flags."""
    assert build.call
    # With -o, the list would be written over the IR.
    call = replace(build.call, arguments=_without_output(build.call.arguments))
    outcome = rust.run_rustc(job.toolchain, call, job.timeout, "--print=cfg").outcome
    if not outcome.ok:
        raise Unsupported(f"`rustc --print cfg` {outcome.describe()}")
    return outcome.stdout.splitlines()


def _writing_to(call: Call, output: Path) -> Call:
    arguments = (*_without_output(call.arguments), "-o", str(output))
    return replace(call, arguments=arguments, output=output)


def _without_output(arguments: Sequence[str]) -> tuple[str, ...]:
    pairs = zip(("", *arguments), arguments, strict=False)
    return tuple(word for before, word in pairs if {before, word}.isdisjoint(("-o", "--out-dir")))
