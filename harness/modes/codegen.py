"""Codegen mode: the test must compile, and its IR must satisfy its checks."""

from dataclasses import replace
from pathlib import Path

from harness.checks import filecheck
from harness.job import Findings, Job
from harness.modes import auxiliary, invocation
from harness.pipelines.build import Build
from harness.results import Check, Evidence

_RUSTC_FLAGS = ("-Cdebug-assertions=no", "-Zcodegen-source-order", "--emit=llvm-ir")


def judge(job: Job) -> Findings:
    build = build_ir(job)
    wants_filecheck = not job.case.directives.has("skip-filecheck", "build-pass")
    if not build.ok:
        unchecked = Check.unchecked("filecheck", "the test did not compile")
        return Findings((unchecked,) if wants_filecheck else (), job.explain(build))
    assert build.output
    return Findings((_filecheck(job, build.output),) if wants_filecheck else ())


def build_ir(job: Job) -> Build:
    output = job.folder / f"{job.case.path.stem}.ll"
    if not job.case.is_rust:
        return job.differentiate(invocation.module(job), output)
    crates = auxiliary.build(job)
    call = invocation.rustc_call(
        job, output=output, mode_flags=_RUSTC_FLAGS, auxiliary_flags=crates.flags
    )
    return job.compile(call)


def _filecheck(job: Job, ir: Path) -> Check:
    case = job.case
    check = filecheck.check(
        job.matcher(),
        case.path,
        case.text,
        ir,
        prefixes=tuple(dict.fromkeys(filter(None, ("CHECK", case.revision, case.level_name)))),
        flags=case.directives.flags("filecheck-flags", job.expand),
        folder=job.folder,
        timeout=job.timeout,
    )
    if not check.failure:
        return check
    evidence = (*check.failure.evidence, Evidence("the full IR", str(ir)))
    return replace(check, failure=replace(check.failure, evidence=evidence))
