"""Codegen mode: the test must compile, and its IR must satisfy its checks (docs/codegen.md)."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness import cases, checks, filecheck
from harness.base.errors import FileError
from harness.cases import Case
from harness.checks import drift
from harness.ir import derivative_ir
from harness.job import Findings, Job
from harness.model.registry import Extra
from harness.model.results import Check, CheckState, Evidence, Failure, Style
from harness.pipelines.build import Build
from harness.seams import Goal

_GENERATE = "generate-checks"


def judge(job: Job) -> Findings:
    found = job.case.directives
    # `build-pass` is Rust 1.95's spelling of `skip-filecheck`.
    skips = found.all("skip-filecheck", "build-pass")
    if skips and found.has(_GENERATE):
        raise found.error(skips[0], f"`{skips[0].name}` turns off what `{_GENERATE}` writes")
    if job.options.strict and not skips:
        _refuse_misspelt_checks(job.case)
    matches = not skips and not leaves_it_to_gradcheck(job.case)
    extras = checks.wanted(job)
    build = build_ir(job)
    if not build.ok:
        wanted = [*([filecheck.NAME] if matches else []), *map(str, extras)]
        unchecked = tuple(Check.unchecked(name, "the test did not compile") for name in wanted)
        return Findings(unchecked, job.explain(build))
    if not (build.output and build.output.is_file()):
        flags = found.last("compile-flags")
        raise FileError(
            found.path, flags.line if flags else None, "with these flags no IR is written"
        )
    parts = [checks.run(job, build, extra) for extra in extras]
    if build.alone and matches:
        parts.insert(0, Findings((_without_ir(job, build.alone),)))
    elif found.has(_GENERATE):
        parts.insert(0, _generated(job, build, drift.conclude(parts)))
    elif matches:
        parts.insert(0, Findings((_filecheck(job, job.case.text, build.output),)))
    derivatives = derivative_ir.of_build(build, job.case.text)
    return replace(drift.conclude(parts), derivative_ir=derivatives)


def build_ir(job: Job) -> Build:
    return job.language.build(job, Goal.IR)


def prefixes(case: Case) -> tuple[str, ...]:
    """The FileCheck prefixes that a case obeys without a flag."""
    names = ["CHECK", case.revision, case.level_name]
    if case.directives.has(_GENERATE):
        from harness.checks import generated_checks

        names.append(generated_checks.prefix(case))
    return tuple(dict.fromkeys(filter(None, names)))


def leaves_it_to_gradcheck(case: Case) -> bool:
    """Whether it asks for `gradcheck`, and has no check line nor what looks meant as one."""
    if not case.directives.has(Extra.GRADCHECK) or case.directives.has(
        _GENERATE, "filecheck-flags"
    ):
        return False
    from harness.filecheck import check_lines, scan

    if any(scan.scan(case.text, prefixes(case))):
        return False
    siblings = cases.of_text(case.text, case.path, case.place)
    return not check_lines.misspelt(case.text, known_prefixes(siblings))


def filecheck_arguments(case: Case) -> tuple[str, ...]:
    own = (f"--check-prefix={name}" for name in prefixes(case))
    return (*own, *case.directives.flags("filecheck-flags"))


def known_prefixes(cases: Sequence[Case]) -> list[str]:
    """Every prefix that one of a file's `cases` obeys, or that the file says is unused."""
    from harness.filecheck import flags

    used = [prefix for case in cases for prefix in flags.prefixes_in(filecheck_arguments(case))[0]]
    excused = cases[0].directives.flags("unused-revision-names")
    return list(dict.fromkeys((*used, *excused)))


def _refuse_misspelt_checks(case: Case) -> None:
    from harness.filecheck import check_lines, flags

    # The other revisions' prefixes are not misspellings.
    siblings = cases.of_text(case.text, case.path, case.place)
    known = [*known_prefixes(siblings), *(name for one in siblings for name in prefixes(one))]
    comments = flags.prefixes_in(case.directives.flags("filecheck-flags"))[1]
    if found := check_lines.misspelt(case.text, list(dict.fromkeys(known)), comments):
        raise FileError(case.directives.path, found[0].line, found[0].message)


def _without_ir(job: Job, alone: Build) -> Check:
    failure = job.explain(alone)
    summary = (
        f"{failure.summary}. FileCheck has no IR: compiletest's --emit=llvm-ir merges no other "
        "crate, and a derivative calls into one. The whole program was built for the other "
        "checks; remove the check lines, or add `skip-filecheck`"
    )
    return Check.of(filecheck.NAME, replace(failure, summary=summary))


def _generated(job: Job, build: Build, others: Findings) -> Findings:
    """FileCheck for a test whose checks --bless writes. `others` is what the extra checks found."""
    from harness.checks import generated_checks

    case, ir = job.case, build.output
    assert ir
    is_written = generated_checks.is_written(case)
    if doubted := [check.name for check in others.checks if check.state is not CheckState.PASSED]:
        unwritten = Check.unchecked(filecheck.NAME, "--bless has written no checks yet")
        refusal = f"not blessed: {' and '.join(doubted)} did not pass"
        check = _filecheck(job, case.text, ir) if is_written else unwritten
        return Findings((check,), notes=(refusal,) if job.options.bless else ())
    if job.options.bless:
        return _bless(job, build, others)
    if is_written:
        check = _filecheck(job, case.text, ir)
    else:
        error = _bad_directive(case, "--bless has not written this case's checks yet")
        check = Check.of(filecheck.NAME, Failure.of_file(error))
    remedy = Evidence(
        "to write the checks from this IR", job.command_line("--bless"), Style.COMMAND
    )
    return Findings((_with(check, remedy),))


def _bless(job: Job, build: Build, others: Findings) -> Findings:
    from harness.checks import generated_checks

    case, ir = job.case, build.output
    assert ir
    if not any(check.name in (Extra.EXECUTE, Extra.GRADCHECK) for check in others.checks):
        raise _bad_directive(
            case, "not blessed: no numbers were checked; add `gradcheck` or `execute`"
        )
    if not (block := generated_checks.block(case, build)):
        raise _bad_directive(case, "not blessed: there is no derivative in the IR")
    # The test's own FileCheck flags may rule such lines out.
    trial = _filecheck(job, "\n".join(block), ir)
    if trial.failure:
        raise _bad_directive(case, f"not blessed: the new checks fail: {trial.failure.summary}")
    if trial.state is CheckState.UNCHECKED:
        return Findings((trial,))
    text, changed = generated_checks.write(case, block)
    return Findings((_filecheck(job, text, ir),), blessed=(case.path,) if changed else ())


def _bad_directive(case: Case, cause: str) -> FileError:
    return case.directives.error(case.directives.all(_GENERATE)[0], cause)


def _filecheck(job: Job, text: str, ir: Path) -> Check:
    check = filecheck.check(
        job.matcher(),
        job.case.path,
        text,
        ir,
        prefixes=prefixes(job.case),
        flags=job.case.directives.flags("filecheck-flags", job.expand),
        folder=job.folder,
        timeout=job.timeout,
    )
    return _with(check, Evidence("the full IR", str(ir)))


def _with(check: Check, evidence: Evidence) -> Check:
    if not (failure := check.failure):
        return check
    return replace(check, failure=replace(failure, evidence=(*failure.evidence, evidence)))
