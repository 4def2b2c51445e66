"""Codegen mode: the test must compile, and its IR must satisfy its checks (docs/codegen.md)."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

from harness import cases
from harness.checks import derivative_ir, drift, filecheck
from harness.config import Extra
from harness.errors import FileError, Unsupported
from harness.job import Findings, Job
from harness.modes import auxiliary, invocation
from harness.pipelines.build import Build
from harness.results import Check, Evidence, Failure

_RUSTC_FLAGS = ("-Cdebug-assertions=no", "-Zcodegen-source-order", "--emit=llvm-ir")
# Each has `check(job, build) -> Findings`, and is imported only when a test wants it.
_MODULES = {Extra.LINT_IR: "ir_lint", Extra.EXECUTE: "execute", Extra.GRADCHECK: "gradients"}


def judge(job: Job) -> Findings:
    # `build-pass` is Rust 1.95's spelling of `skip-filecheck`.
    wants_filecheck = not job.case.directives.has("skip-filecheck", "build-pass")
    extras = [extra for extra in _MODULES if job.wants(extra)]
    if wants_filecheck and job.options.strict:
        _refuse_misspelt_checks(job)
    build = build_ir(job)
    if not build.ok:
        wanted = [filecheck.NAME] * wants_filecheck + [extra.value for extra in extras]
        unchecked = tuple(Check.unchecked(name, "the test did not compile") for name in wanted)
        return Findings(unchecked, job.explain(build))
    assert build.output
    parts = [_extra(job, build, extra) for extra in extras]
    if wants_filecheck:
        parts.insert(0, Findings((_filecheck(job, job.case.text, build.output),)))
    derivatives = derivative_ir.of_build(build, job.case.text)
    return replace(drift.conclude(parts), derivative_ir=derivatives)


def build_ir(job: Job) -> Build:
    output = job.folder / f"{job.case.path.stem}.ll"
    if not job.case.is_rust:
        return job.differentiate(invocation.module(job), output)
    crates = auxiliary.build(job)
    call = invocation.rustc_call(
        job, output=output, mode_flags=_RUSTC_FLAGS, auxiliary_flags=crates.flags
    )
    return job.compile(call)


def _refuse_misspelt_checks(job: Job) -> None:
    from harness.checks.filecheck import flags
    from harness.lint import check_lines, codegen

    case = job.case
    # The other revisions' prefixes are not misspellings.
    prefixes = codegen.prefixes([case, *cases.of_file(case.path, case.place)])
    comments = flags.prefixes_in(case.directives.flags("filecheck-flags"))[1]
    if found := check_lines.misspelt(case.text, prefixes, comments):
        raise FileError(case.directives.path, found[0].line, found[0].message)


def _extra(job: Job, build: Build, extra: Extra) -> Findings:
    """What stops one check must not hide what the others found."""
    try:
        found: Findings = import_module(f"harness.checks.{_MODULES[extra]}").check(job, build)
    except Unsupported as cause:
        return Findings((Check.unchecked(extra.value, str(cause)),))
    except FileError as error:
        return Findings((Check.of(extra.value, Failure.of_file(error)),))
    return found


def _filecheck(job: Job, text: str, ir: Path) -> Check:
    case = job.case
    check = filecheck.check(
        job.matcher(),
        case.path,
        text,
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
