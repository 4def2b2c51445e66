"""Check lines as the `filecheck` package's operations.

The package's own parser drops some lines that LLVM obeys and accepts some that LLVM rejects.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from filecheck.ops import RE, Capture, CheckOp, CountOp, Literal, Subst, UOp

from harness.base.errors import FileError, Unsupported
from harness.filecheck import ere, numeric
from harness.filecheck.ere import Malformed
from harness.filecheck.flags import Settings
from harness.filecheck.mismatch import Job
from harness.filecheck.scan import CheckLine, as_bytes, scan

_OPENING = re.compile(r"\{\{|\[\[(?!\[)")
_BRACKETS = re.compile(r"\\.|[][]")
_VARIABLE = re.compile(rf"({numeric.NAME})(?::(.*))?")
_LEGACY_LINE = re.compile(r"@LINE(?:[+-][1-9][0-9]*)?")
# Older LLVM cannot refer back to a later group than this.
_LAST_BACK_REFERENCE = 9


def squeeze(text: str) -> str:
    """Each run of spaces and tabs as one space, which is how FileCheck reads both its files."""
    return re.sub("  +", " ", text.replace("\t", " "))


def parse(job: Job, settings: Settings) -> list[CheckOp]:
    """In order, with the implicit CHECK-NOTs in place. An operation's `arg` is the whole check."""
    parser = _Parser(settings)
    implicit = []
    for pattern in settings.implicit_nots:
        written = f"-implicit-check-not='{pattern}'"
        try:
            implicit.append(parser.operation(CheckLine(0, "", "NOT", pattern, written)))
        except Malformed as cause:
            raise FileError(job.test, None, str(cause)) from None
    checks = list(scan(job.text, settings.prefixes, settings.comments))
    if not checks:
        raise job.no_checks()
    operations = list(implicit)
    anchored = False
    for check in checks:
        try:
            if check.kind in ("NEXT", "SAME", "EMPTY") and not anchored:
                raise Malformed(f"`{check.prefix}-{check.kind}` has no check before it to follow")
            operations.append(parser.operation(parser.trimmed(check)))
        except Malformed as cause:
            raise FileError(job.test, check.line, str(cause)) from None
        except Unsupported as cause:
            raise Unsupported(f"on line {check.line}, {cause}") from None
        if check.kind not in ("NOT", "DAG"):
            anchored = True
            operations += implicit
    if both := sorted(parser.strings & parser.formats.keys()):
        raise Unsupported(f"`{both[0]}` is both a string and a numeric variable")
    return operations


class _Parser:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._exact = settings.strict_whitespace and settings.match_full_lines
        self.strings = set(settings.variables)
        self.formats: dict[str, numeric.Format] = {}

    def trimmed(self, check: CheckLine) -> CheckLine:
        pattern = check.pattern if self._settings.strict_whitespace else squeeze(check.pattern)
        return replace(check, pattern=pattern if self._exact else pattern.lstrip(" \t"))

    def operation(self, check: CheckLine) -> CheckOp:
        pattern = as_bytes(check.pattern if self._exact else check.pattern.rstrip(" \t"))
        if check.fault:
            raise Malformed(check.fault)
        if check.kind == "EMPTY" and pattern:
            raise Malformed(f"`{check.prefix}-EMPTY` takes no pattern")
        if check.kind != "EMPTY" and not pattern:
            raise Malformed("the check has no pattern")
        parts = [Literal(pattern)] if check.literal else list(self._parts(pattern, check.line))
        self._examine(parts, check)
        fields = (check.prefix, check.kind, check.written, check.line, parts)
        if check.kind == "COUNT":
            return CountOp(*fields, is_literal=check.literal, count=check.count)
        return CheckOp(*fields, is_literal=check.literal)

    def _parts(self, pattern: str, line: int) -> Iterator[UOp]:
        done = 0
        while opening := _OPENING.search(pattern, done):
            if opening.start() > done:
                yield Literal(pattern[done : opening.start()])
            if opening[0] == "[[":
                end = _end_of_block(pattern, opening.end())
                yield self._block(pattern[opening.end() : end], line)
            elif (end := pattern.find("}}", opening.end())) < 0:
                raise Malformed("`{{` has no `}}`")
            else:
                ere.translate(pattern[opening.end() : end])
                yield RE(pattern[opening.end() : end])
            done = end + 2
        if done < len(pattern):
            yield Literal(pattern[done:])

    def _block(self, block: str, line: int) -> UOp:
        if block.startswith("#") or _LEGACY_LINE.fullmatch(block):
            return numeric.parse(block.removeprefix("#"), line, self.formats)
        if block.startswith("@LINE"):
            raise Unsupported(f"`[[{block}]]` is more than a line and an offset")
        if not (variable := _VARIABLE.fullmatch(block)):
            raise Malformed("invalid variable name; write `{{\\[\\[}}` to match two brackets")
        name, expression = variable.groups()
        self.strings.add(name)
        if expression is None:
            return Subst(name)
        if expression:
            ere.translate(expression)
        return Capture(name, expression, str)

    def _examine(self, parts: list[UOp], check: CheckLine) -> None:
        """Applies the rules that concern a whole line."""
        groups = 0
        defined: dict[str, int] = {}
        for part in parts:
            if check.kind == "LABEL" and not isinstance(part, Literal | RE):
                if isinstance(part, numeric.Number) and not part.terms:
                    if part.name:
                        raise Unsupported("a label defines a numeric variable")
                else:
                    raise Malformed(f"`{check.prefix}-LABEL` may not define or use a variable")
            if isinstance(part, numeric.Number):
                if not defined.keys().isdisjoint(part.uses):
                    raise Unsupported("a numeric variable is defined and then used")
                defined[part.name or ""] = groups = groups + 2
            elif isinstance(part, Capture):
                defined[part.name] = groups + 1
                groups += 1 + part.pattern.count("(")
            elif isinstance(part, RE):
                groups += ("|" in check.pattern) + part.content.count("(")
            elif isinstance(part, Subst) and defined.get(part.variable, 0) > _LAST_BACK_REFERENCE:
                raise Unsupported(f"`{part.variable}` is reused after too many groups")


def _end_of_block(pattern: str, start: int) -> int:
    depth = 0
    for bracket in _BRACKETS.finditer(pattern, start):
        if bracket[0] == "]" and depth == 0:
            if pattern.startswith("]]", bracket.start()):
                return bracket.start()
            break
        depth += {"[": 1, "]": -1}.get(bracket[0], 0)
    raise Malformed("`[[` has no `]]`")
