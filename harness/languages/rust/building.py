"""A Rust test's builds: to IR, to a program, and from the one to the other.

`--emit=llvm-ir` merges no other crate, so it takes a twentieth of the time of a real link. It
serves to run the test unless the whole program could compute something else.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.base.command import Command
from harness.base.errors import Unsupported
from harness.job import Failed, Job
from harness.languages.rust import auxiliary, calls, invocation
from harness.model.registry import Extra
from harness.pipelines import rust, rustc_flags
from harness.pipelines.build import Build, Call, Module
from harness.toolchains.model import ToolchainKind

_LINK_ATTRIBUTE = re.compile(r'^\s*#\[link\(\s*name\s*=\s*"([\w.+-]+)"', re.M)
_ALLOCATOR = re.compile(r"#\[[^\]\n]*\bglobal_allocator\b")
NO_MAIN = "-Zcrate-attr=no_main"


def to_ir(job: Job, source: Path | None = None) -> Build:
    """What compiletest would build, or the whole program if only that can be checked."""
    output = source.with_suffix(".out.ll") if source else job.folder / f"{job.case.path.stem}.ll"
    crates = auxiliary.build(job)
    flags = (*invocation.CODEGEN_FLAGS, "--emit=llvm-ir")
    call = invocation.rustc_call(
        job, source=source, output=output, mode_flags=flags, auxiliary_flags=crates.flags
    )
    build = rust.compile(job.toolchain, call, job.timeout)
    if (
        not build.ok
        and "E0601" in build.outcome.stderr
        and job.case.directives.has(Extra.GRADCHECK)
    ):
        build = rust.compile(job.toolchain, calls.adding(call, NO_MAIN), job.timeout)
    build = job.record(replace(build, libraries=crates.folders, crates=crates.calls))
    is_run = job.wants(Extra.EXECUTE) or job.wants(Extra.GRADCHECK)
    if not build.ok and is_run and _reaches_other_crates(job, build):
        return replace(_whole(job, build), alone=build)
    return build


def to_driver(job: Job, like: Build, output: Path) -> Build:
    """Builds `like.call`, which names no output, with the crates of `like`, to be run."""
    from harness.languages import linking

    call = like.call
    assert call
    call = calls.adding(replace(call, output=output), "--emit=llvm-ir", "-o", str(output))
    planned = replace(like, call=call, output=output)
    if like.linker or _cannot_link_alone(job, planned):
        return _whole(job, planned)
    build = rust.compile(job.toolchain, call, job.timeout)
    build = replace(build, libraries=like.libraries, crates=like.crates)
    if _reaches_other_crates(job, build):
        return _whole(job, build)
    return linking.as_driver(job.record(build))


def to_reading(job: Job, like: Build, output: Path) -> Build:
    """As `to_driver`, for a copy that is only read. It has nothing but its `enzyme_input`."""
    assert like.call
    for is_whole in (True,) if like.linker or _cannot_link_alone(job, like) else (False, True):
        module = _before_enzyme(job, like.call, output.parent, is_whole)
        if not module or is_whole or not _has_foreign(module.path, like, differentiated=False):
            break
    return Build((), enzyme_input=module)


def to_program(job: Job, source: Path | None = None) -> Build:
    only_checks = job.case.directives.has("check-pass")
    call = invocation.rustc_call(
        job,
        source=source,
        mode_flags=[f"-Zdump-mir-dir={job.folder}", *(["--emit=metadata"] if only_checks else [])],
        auxiliary_flags=auxiliary.build(job).flags,
    )
    return job.compile(call)


def _whole(job: Job, like: Build) -> Build:
    from harness.languages.rust import whole

    assert like.call and like.output
    call, folder = calls.of_source(like.call), like.output.with_suffix(".whole")
    build = whole.compile(job.toolchain, call, folder, job.timeout)
    return job.record(replace(build, libraries=like.libraries, crates=like.crates))


def _cannot_link_alone(job: Job, build: Build) -> bool:
    """Whether its module, with a prebuilt std and its `libraries`, would make another program."""
    assert build.call
    if any(rustc_flags.values(build.call.arguments, "--extern")) and not build.libraries:
        return True
    archives = (path for folder in build.libraries for path in folder.glob("*.rlib"))
    if any(b"__enzyme_" in path.read_bytes() for path in archives):
        return True
    sources = (calls.source(call) for call in (build.call, *build.crates))
    return any(_ALLOCATOR.search(path.read_text(errors="replace")) for path in sources)


def _reaches_other_crates(job: Job, build: Build) -> bool:
    from harness.model.results import Kind
    from harness.pipelines import handoff
    from harness.triage.classify import classify

    if not (build.call and handoff.may_reach_enzyme(build.call)):
        return False
    stage = build.stages[-1]
    if not build.ok and classify(stage.outcome, stage.program).kind in (
        Kind.COMPILE_ERROR,
        Kind.TIMEOUT,
    ):
        return False
    module = enzyme_input(job, build)
    if not module and not build.ok:
        return job.toolchain.kind is ToolchainKind.NATIVE
    return _has_foreign(module.path if module else build.output, build, differentiated=not module)


def _has_foreign(path: Path | None, build: Build, differentiated: bool) -> bool:
    from harness.ir import derivative_ir
    from harness.languages.rust import reach

    ir, has_crates = (path and derivative_ir.read(path)) or "", bool(build.crates)
    return bool(reach.first_foreign(ir, has_crates=has_crates, differentiated=differentiated))


def enzyme_input(job: Job, build: Build) -> Module | None:
    if build.enzyme_input or not build.call or job.toolchain.kind is not ToolchainKind.NATIVE:
        return build.enzyme_input
    return _before_enzyme(job, build.call, build.call.output_folder, bool(build.linker))


def _before_enzyme(job: Job, call: Call, beside: Path, is_whole: bool) -> Module | None:
    from harness.pipelines import handoff

    # This must not replace the checked IR.
    (folder := beside / "enzyme-input").mkdir(exist_ok=True)
    call = replace(calls.of_source(call), output=folder / "module.ll")
    emit = "--emit=link" if is_whole else "--emit=llvm-ir"
    call = calls.adding(call, emit, "-o", str(call.output))
    module = rust.before_enzyme(job.toolchain, call, job.timeout)
    if module and is_whole and job.toolchain.backend:
        stage, small = handoff.without_panics(job.toolchain, module, job.timeout)
        return small if stage.outcome.ok else module
    return module


def link(job: Job, build: Build, output: Path, objects: Sequence[Path] = ()) -> Command:
    from harness.languages import linking
    from harness.pipelines import program

    # A driver, which comes with objects, was built as a whole already if it had to be.
    if not (build.linker or objects):
        if _cannot_link_alone(job, build) or _reaches_other_crates(job, build):
            build = _whole(job, build)
        if not build.ok:
            raise Failed(job.explain(build))
    inputs = [*map(str, objects)]
    if not build.linker:
        inputs += program.crate_libraries(build.libraries)
        inputs += [f"-l{name}" for name in _LINK_ATTRIBUTE.findall(job.case.text)]
    command = linking.link(job, build, output, inputs)
    is_dynamic = build.libraries or build.linker
    loader = invocation.loader_path(job, build.libraries) if is_dynamic else {}
    return replace(command, env={**loader, **command.env})


def cfg(job: Job, call: Call) -> list[str]:
    """The lines of `--print cfg`, under the call's flags."""
    outcome = rust.run_rustc(
        job.toolchain, calls.of_source(call), job.timeout, "--print=cfg"
    ).outcome
    if not outcome.ok:
        raise Unsupported(f"`rustc --print cfg` {outcome.describe()}")
    return outcome.stdout.splitlines()
