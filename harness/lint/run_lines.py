"""The lints for a test of RUN lines. They hold for every toolchain, so guards are not evaluated."""

import re
from collections.abc import Iterator, Sequence

from harness.base.errors import FileError
from harness.cases import Case
from harness.filecheck.check_lines import misspelt
from harness.filecheck.finding import Finding
from harness.filecheck.scan import scan
from harness.modes.lit import prefixes, syntax
from harness.modes.lit.script import Line, Script

_UNKNOWN_PREFIX = re.compile(r"`([\w-]+)` names no revision")


def lint(case: Case) -> Iterator[Finding]:
    try:
        if case.error:
            raise case.error
        lines = Script(case, None).as_written()
    except FileError as error:
        yield Finding(error.line or 1, error.cause)
        return
    for line in lines:
        try:
            cause = syntax.malformed_guard(syntax.parse(line.text))
        except syntax.NeedsBash:
            cause = syntax.unfinished_if(line.text)
        if cause:
            yield Finding(line.number, cause)
    yield from _prefixes(case, lines)


def _prefixes(case: Case, lines: Sequence[Line]) -> Iterator[Finding]:
    texts = [line.text for line in lines]
    for name, value in case.place.config.substitutions.items():
        texts = [text.replace(name, value) for text in texts]
    named = prefixes.named_in(texts)
    # Substituted, such a line may name any prefix.
    if any("%" in name for name in named) or re.search(r"\|\s*%\{", "\n".join(texts)):
        return
    known = [*named, "CHECK"]
    first_lines = {one.prefix: one.line for one in reversed(list(scan(case.text, known)))}
    for name in named:
        if name not in first_lines and not any("allow-unused-prefixes" in text for text in texts):
            asking = (line.number for line in lines if name in prefixes.named_in([line.text]))
            cause = f"a RUN line asks for the prefix `{name}`, and no check line has it"
            yield Finding(next(asking, 1), cause)
    for finding in misspelt(case.text, known):
        if unknown := _UNKNOWN_PREFIX.search(finding.message):
            first_lines.setdefault(unknown[1], finding.line)
        else:
            yield finding
    for name, number in first_lines.items():
        if name not in named:
            yield Finding(number, f"no RUN line checks the prefix `{name}`")
