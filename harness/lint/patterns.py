"""Checks that FileCheck obeys, but that cannot fail or that break with the next compiler."""

import re
from collections.abc import Iterator, Sequence

from harness.filecheck.finding import Finding
from harness.filecheck.scan import CheckLine

_BLOCK = re.compile(r"\{\{.{0,200}?\}\}|\[\[(?!\[).{0,200}?\]\](?!\])")
_HASH = re.compile(
    r"(?:(?<=17)|(?<=::))h[0-9a-f]{16}"  # a legacy symbol
    r"|(?<![a-z])Cs[0-9A-Za-z]{9,12}_(?=[0-9])|(?<=Nv|Nt)Cs[0-9A-Za-z]{9,12}_(?=[0-9])"  # a v0 one
    r"|(?<=alloc_)[0-9a-f]{32}|(?<=anon\.)[0-9a-f]{32}|(?<=\.llvm\.)[0-9]{8,}"
    r"|[0-9a-f]{12,16}(?=-cgu\.)"
)
_SSA_NUMBER = re.compile(r"%[0-9]+(?![\w.])")
_ATTRIBUTE = re.compile(
    r'c?"[^"]*"|(?<![-\w.%@!$])('
    r"(?:fastcc|coldcc|dso_local|(?:local_)?unnamed_addr|noundef|nonnull|noalias|nocapture|nofree"
    r"|readonly|readnone|writeonly|writable|dead_on_\w+|nounwind|nosync|willreturn|mustprogress"
    r"|align \d+|#\d+)(?![-\w.:])"
    r"|(?:captures|dereferenceable(?:_or_null)?|initializes|range|nofpclass)\([^)]*\)+)"
)
# What says nothing in a pattern: variables' names, escapes, sets and counts.
_REGEX_SYNTAX = re.compile(r"\[\[\$?\w+:|\\.|\[[^][]*\]|\{[0-9,]+\}")
_IN_EVERY_MODULE = frozenset({
    "define", "declare", "ret", "ModuleID", "source_filename", "target", "datalayout", "triple",
    "attributes", "Function", "Attrs", "start", "entry",
})  # fmt: skip


def brittle(checks: Sequence[CheckLine]) -> Iterator[Finding]:
    for check in checks:
        if found := _HASH.search(check.pattern):
            cause = f"the hash `{found[0]}` changes with the compiler"
            yield Finding(check.line, f"{cause}; match it with `{{{{.*}}}}`")
        fixed = check.pattern if check.literal else _BLOCK.sub(" ", check.pattern)
        if found := _SSA_NUMBER.search(fixed):
            cause = f"the SSA number `{found[0]}` changes with the compiler"
            yield Finding(check.line, f"{cause}; capture it, as in `[[NAME:%.+]]`")
        # A check that forbids an attribute is about that attribute.
        if check.kind != "NOT" and (
            named := dict.fromkeys(filter(None, _ATTRIBUTE.findall(fixed)))
        ):
            cause = f"attributes change with the compiler: {', '.join(f'`{n}`' for n in named)}"
            yield Finding(check.line, f"{cause}; match them with `{{{{.*}}}}`")


def asserts_something(check: CheckLine) -> bool:
    """Whether some plausible module would fail it."""
    if check.fault or check.kind == "NOT" or check.count > 1:
        return True
    text = check.pattern
    if not check.literal:
        text = _BLOCK.sub(lambda block: _REGEX_SYNTAX.sub(" ", block[0]), text)
    return not _IN_EVERY_MODULE.issuperset(re.findall(r"[@%]?\w+", text))
