"""Pretty mode: what rustc prints for the source must be as recorded, or stable, and compile."""

import os
from dataclasses import replace
from pathlib import Path

from harness.directives import Directive
from harness.job import Failed, Findings, Job
from harness.languages.rust import auxiliary, invocation
from harness.languages.rust.auxiliary import Crates
from harness.model.results import Check, Failure
from harness.modes import blessing
from harness.modes.output.snapshots import Snapshot, difference
from harness.pipelines import rust, rustc_flags
from harness.pipelines.build import Build
from harness.toolchains.model import parse_version

_SUBJECT = "the printed source"


def judge(job: Job) -> Findings:
    exact = job.case.directives.last("pp-exact")
    recorded = _recorded_in(job, exact) if exact else job.case.path
    crates = auxiliary.build(job)
    recorder = blessing.Recorder(job)

    first = _print(job, crates, None)
    printed = first.replace("\r", "") if exact else _print_again(job, crates, first)
    differs = printed != (job.case.text if exact else first)
    blesses_source = job.options.bless and differs and recorded == job.case.path
    # The source is the user's own work: never trade it for text that would fail in its turn.
    if blesses_source and not _is_stable(job, crates, printed):
        recorder.refusal = "printing the result would change it again"

    failure = None
    if exact or (blesses_source and not recorder.refusal):
        failure = recorder.compare(Snapshot(_SUBJECT, printed, recorded))
    elif differs:
        summary = f"{_SUBJECT} changes when it is printed again"
        failure = difference(_SUBJECT, summary, ("first printing", first), ("second", printed))
    checks = [Check.of("pretty", failure)]
    if not failure and not job.case.directives.has("pretty-compare-only"):
        checks.append(Check.of("typecheck", _typecheck(job, crates, printed)))
    if checks[-1].failure:
        return Findings(tuple(checks))
    blessed, failure = recorder.commit()
    return Findings(tuple(checks), failure, blessed=blessed)


def _recorded_in(job: Job, exact: Directive) -> Path:
    if not exact.value:
        return job.case.path
    if exact.raw[0].isspace():
        cause = f"compiletest takes the space as part of the name; write `pp-exact:{exact.value}`"
        raise job.case.directives.error(exact, cause)
    return Path(os.path.normpath(job.case.path.parent / exact.value))


def _print(job: Job, crates: Crates, stdin: Path | None) -> str:
    """The test's own file, or else what is in `stdin`."""
    style = item.value if (item := job.case.directives.last("pretty-mode")) else "normal"
    flags = [f"-Zunpretty={style}"]
    if parse_version(rust.require_rustc(job.toolchain).release) >= (1, 96):
        flags.append("-Zunstable-options")
    build = _rustc(job, crates, stdin, flags)
    if not build.ok:
        what = f"{_SUBJECT} cannot be printed again" if stdin else "it cannot be printed"
        raise Failed(_explain(job, build, what))
    if blessing.was_cut(build.outcome, build.outcome.stdout):
        raise Failed(blessing.too_long(_SUBJECT))
    return build.outcome.stdout


def _print_again(job: Job, crates: Crates, printed: str) -> str:
    return _print(job, crates, _save(job, printed))


def _is_stable(job: Job, crates: Crates, printed: str) -> bool:
    try:
        return _print_again(job, crates, printed) == printed
    except Failed:
        return False


def _typecheck(job: Job, crates: Crates, printed: str) -> Failure | None:
    flags = ["-Zno-codegen", "--out-dir", str(job.folder), *invocation.revision_flags(job.case)]
    build = _rustc(job, crates, _save(job, printed), flags)
    return None if build.ok else _explain(job, build, f"{_SUBJECT} does not compile")


def _rustc(job: Job, crates: Crates, stdin: Path | None, flags: list[str]) -> Build:
    own = invocation.test_flags(job, job.case)
    if not any(rustc_flags.values(own, "--target")):
        flags = [*flags, f"--target={rust.require_rustc(job.toolchain).host}"]
    arguments = (
        "-" if stdin else str(job.case.path),
        *invocation.front_end_flags(parse_version(rust.require_rustc(job.toolchain).release), own),
        *flags,
        "-Ainternal_features",
        *invocation.run_wide_flags(own),
        *own,
        *crates.flags,
    )
    env = invocation.environment(job, job.case, crates.flags)
    return job.compile(rust.Call(arguments, job.folder, env=env, stdin=stdin))


def _save(job: Job, source: str) -> Path:
    (path := job.folder / "printed.rs").write_bytes(source.encode())
    return path


def _explain(job: Job, build: Build, what: str) -> Failure:
    failure = job.explain(build)
    return replace(failure, summary=f"{what}: {failure.summary}")
