"""Finding the lines of a test that FileCheck obeys, by LLVM's rules."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

SUFFIXES = ("NEXT", "SAME", "NOT", "DAG", "LABEL", "EMPTY")
COMMENT_PREFIXES = ("COM", "RUN")

_COLON = r"(?::|(?P<literal>\{[ \t]*LITERAL[ \t]*(?:,[ \t]*LITERAL[ \t]*)*\}:))"
_COUNT = r"COUNT-(?P<count>[0-9]+)(?=[:{])"
_DIRECTIVE = re.compile(rf"(?:-(?P<suffix>{'|'.join(SUFFIXES)})|-{_COUNT})?{_COLON}")
_COMBINED_NOT = re.compile(r"-(?:(?:DAG|NEXT|SAME|EMPTY)-NOT|NOT-(?:DAG|NEXT|SAME|EMPTY)):")
_GOOD_COUNT = re.compile(r"-COUNT-0*([1-9][0-9]{0,9})[:{]")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_REST_OF_WORD = re.compile(r"[\w-]*", re.ASCII)


@dataclass(frozen=True, slots=True)
class CheckLine:
    line: int
    prefix: str
    # One of SUFFIXES, "COUNT", or "CHECK" for none.
    kind: str
    # What follows the colon, untrimmed.
    pattern: str
    # From the prefix to the end of the line.
    written: str
    count: int = 1
    literal: bool = False
    # Why FileCheck refuses the directive, if it does.
    fault: str = ""


def as_bytes(text: str) -> str:
    """`text` with a character for each byte of its UTF-8, since FileCheck matches bytes."""
    return text.encode(errors="surrogateescape").decode("latin-1")


def scan(
    text: str, prefixes: Sequence[str], comments: Sequence[str] = COMMENT_PREFIXES
) -> Iterator[CheckLine]:
    names = sorted(filter(None, {*prefixes, *comments}), key=len, reverse=True)
    finder = re.compile("|".join(map(re.escape, names)) or "(?!)")
    position, line, counted = 0, 1, 0
    while found := finder.search(text, position):
        start, end, prefix = found.start(), found.end(), found[0]
        position = _end_of(_REST_OF_WORD, text, end)
        if start and _end_of(_REST_OF_WORD, text, start - 1) >= start:
            continue
        if prefix in comments:
            if text.startswith(":", end):
                position = _end_of(_REST_OF_LINE, text, end)
            continue
        fault, directive = _fault(text, end), _DIRECTIVE.match(text, end)
        if not fault and not directive:
            continue
        line, counted = line + text.count("\n", counted, start), start
        position = _end_of(_REST_OF_LINE, text, end)
        written = text[start:position]
        if fault or not directive:
            yield CheckLine(line, prefix, "CHECK", "", written, fault=fault)
            continue
        kind = directive["suffix"] or ("COUNT" if directive["count"] else "CHECK")
        pattern = text[directive.end() : position]
        count = int((directive["count"] or "1")[-10:])
        yield CheckLine(line, prefix, kind, pattern, written, count, bool(directive["literal"]))


def _end_of(run: re.Pattern[str], text: str, start: int) -> int:
    found = run.match(text, start)
    return found.end() if found else start


def _fault(text: str, after_prefix: int) -> str:
    if text.startswith("_", after_prefix):
        hyphenated = "-" + text[after_prefix + 1 : after_prefix + 200]
        meant = _DIRECTIVE.match(hyphenated) or _fault(hyphenated, 0)
        return "misspelt directive: `_` stands for `-`" if meant else ""
    if _COMBINED_NOT.match(text, after_prefix):
        return "`-NOT` cannot be combined with another suffix"
    if text.startswith("-COUNT-", after_prefix):
        count = _GOOD_COUNT.match(text, after_prefix)
        if not count or int(count[1]) >= 1 << 31:
            return "`-COUNT-` needs a positive number and a colon"
    return ""
