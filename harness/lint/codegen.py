"""The lints for a codegen test's checks, over all of the file's cases."""

from collections.abc import Iterator, Sequence

from harness.base.errors import FileError, Unsupported
from harness.cases import Case
from harness.filecheck import flags
from harness.filecheck.check_lines import misspelt
from harness.filecheck.finding import Finding
from harness.filecheck.mismatch import Job
from harness.filecheck.scan import scan
from harness.lint import patterns
from harness.modes.codegen import filecheck_arguments, leaves_it_to_gradcheck
from harness.modes.codegen import known_prefixes as prefixes

_UNCHECKED = ("skip-filecheck", "build-pass", "ignore-auxiliary", "ignore-test")


def lint(cases: Sequence[Case]) -> Iterator[Finding]:
    checked = [case for case in cases if not case.directives.has(*_UNCHECKED)]
    if not checked:
        return
    text, known = cases[0].text, prefixes(cases)
    comments = flags.prefixes_in(filecheck_arguments(cases[0]))[1]
    yield from misspelt(text, known, comments)
    yield from patterns.brittle(list(scan(text, known, comments)))
    weak: dict[Finding, list[str]] = {}
    for case in checked:
        for finding in _of_case(case):
            weak.setdefault(finding, []).append(case.id.rpartition("#")[2])
    for finding, labels in weak.items():
        which = f" (in {'; '.join(labels)})" if len(labels) < len(checked) else ""
        yield Finding(finding.line, finding.message + which)


def _of_case(case: Case) -> Iterator[Finding]:
    from harness.filecheck import parser

    arguments = filecheck_arguments(case)
    checks = list(scan(case.text, *flags.prefixes_in(arguments)))
    if not checks:
        if not leaves_it_to_gradcheck(case):
            yield Finding(1, "no check line applies; add one, or say `skip-filecheck`")
        return
    forbids = any(name == "implicit-check-not" for name, _ in flags.split(arguments))
    if not forbids and not any(map(patterns.asserts_something, checks)):
        yield Finding(checks[0].line, "the checks assert nothing: any module would pass them")
    if any(check.fault for check in checks):
        return  # `misspelt` has said so
    try:
        job = Job(case.path, case.text, case.path, arguments, timeout=0)
        parser.parse(job, flags.interpret(arguments, case.path))
    except FileError as error:
        flags_line = next((item.line for item in case.directives.all("filecheck-flags")), 1)
        yield Finding(error.line or flags_line, error.cause)
    except Unsupported:
        return  # LLVM's FileCheck may well take it
