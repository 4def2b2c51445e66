"""From a test's RUN lines, and the checks that are asked of it, to its findings."""

import re
from collections.abc import Sequence
from dataclasses import replace

from harness import checks
from harness.base.errors import FileError, Unsupported
from harness.base.text import one_line
from harness.checks import drift
from harness.job import Failed, Findings, Job
from harness.model import registry
from harness.model.registry import Extra
from harness.model.results import Check, Evidence, Failure, Kind
from harness.modes.lit import prefixes, substitutions, syntax
from harness.modes.lit.bash import Malformed
from harness.modes.lit.script import Line, Script, features_of
from harness.modes.lit.shell import Shell
from harness.modes.lit.words import RESERVED, TOOL, Verbatim

NAME = "run-lines"


def judge(job: Job) -> Findings:
    script, verbatim = Script(job.case, features_of(job)), Verbatim()
    lines = [(line, _parsed(job, line, verbatim)) for line in script.substituted(job, verbatim)]
    for _ in range(1 + script.retries):
        shell = Shell(job, verbatim)
        if not (failure := _run(job, shell, lines, verbatim)):
            break
    notes = () if failure else _unchecked_prefixes([line.text for line, _ in lines], shell)
    own = Findings((Check.of(NAME, failure),), notes=notes)
    marked = script.xfail_line
    if marked and failure and not job.case.directives.has("xfail"):
        return replace(own, marked_to_fail="XFAIL")
    found = drift.conclude([own, *_extras(job, failure)])
    if marked and not found.failure:
        return replace(found, marked_to_fail=f"`XFAIL` at {job.case.directives.path}:{marked}")
    return found


def _parsed(job: Job, line: Line, verbatim: Verbatim) -> syntax.Steps | None:
    """None for a line that needs bash."""
    try:
        steps = syntax.parse(line.text)
    except syntax.NeedsBash:
        # What is quoted may be a program in any language.
        for words in re.split(r"[|;&()]", syntax.unquoted(line.text)):
            if cause := substitutions.unknown_in(words.split()):
                raise _bad(job, line, cause) from None
        return None
    if cause := syntax.malformed_guard(steps):
        raise _bad(job, line, verbatim.reveal(cause))
    return steps


def _run(
    job: Job, shell: Shell, lines: Sequence[tuple[Line, syntax.Steps | None]], verbatim: Verbatim
) -> Failure | None:
    """Raises what no XFAIL excuses: a fault in the test or the toolchain, and a timeout."""
    for line, steps in lines:
        try:
            status = shell.run_in_bash(line.text) if steps is None else shell.run(steps)
        except Malformed as error:
            raise _bad(job, line, str(error)) from None
        except Failed as failed:
            raise Failed(_placed(failed.failure, line, verbatim)) from None
        if status.explain:
            return _placed(status.explain(), line, verbatim)
    has_work = any(syntax.does_work(line.text) for line, _ in lines)
    if not shell.ran or (has_work and not any(map(syntax.does_work, shell.ran))):
        llvm = job.toolchain.llvm_version.partition(".")[0]
        raise Unsupported(f"every RUN line is guarded off here, on LLVM {llvm}")
    return None


def _unchecked_prefixes(lines: Sequence[str], shell: Shell) -> tuple[str, ...]:
    checked = prefixes.named_in(shell.ran)
    left = [f"`{name}`" for name in prefixes.named_in(lines) if name not in checked]
    return (f"only lines that are guarded off here check {', '.join(left)}",) if left else ()


def _extras(job: Job, failure: Failure | None) -> list[Findings]:
    """They judge Enzyme's own output for the first module that a RUN line gave it."""
    if not (wanted := checks.wanted(job)):
        return []
    module = next((b.enzyme_input for b in job.builds if b.enzyme_input and b.ok), None)
    if module and registry.language_of(job.case.path):
        build = job.differentiate(module, job.folder / "differentiated.ll")
        if build.ok:
            return [checks.run(job, build, extra) for extra in wanted]
        return [Findings(failure=job.explain(build))]
    if failure and failure.kind is not Kind.CHECK_MISMATCH:
        return [Findings(tuple(Check.unchecked(name, "a RUN line failed") for name in wanted))]
    if asked := job.case.directives.all(*Extra):
        cause = f"`{asked[0].name}` needs a RUN line in which `%opt` runs Enzyme on the test"
        raise job.case.directives.error(asked[0], cause)
    return [Findings(not_applicable=tuple(map(str, wanted)))]


def _placed(failure: Failure, line: Line, verbatim: Verbatim) -> Failure:
    text = one_line(RESERVED.sub("", verbatim.reveal(line.text).replace(TOOL, "%")), 600)
    where = Evidence(f"the RUN line at line {line.number}", text)
    return replace(failure, evidence=(*failure.evidence, where), line=failure.line or line.number)


def _bad(job: Job, line: Line, cause: str) -> FileError:
    return FileError(job.case.directives.path, line.number, cause)
