"""Directives and annotations that are wrong, or that never apply."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import directives
from harness.base.errors import FileError, did_you_mean
from harness.cases import Case
from harness.directives import Directive, Directives
from harness.filecheck.finding import Finding
from harness.model.registry import Mode

_MOST_ERRORS = 20
_COMMENT = re.compile(r"[ \t]*(?://[/!]?|;+)[ \t]*(?P<at>@?)[ \t]*(?P<body>[\[a-z].{0,400})")
_ANNOTATION = re.compile(r"//\[([\w, -]+)\]~")
_UNMISTAKABLE = ("revisions", "edition")


def errors(first: FileError, text: str, path: Path) -> Iterator[Finding]:
    """`first`, and the errors that would follow once each was mended."""
    yield Finding(first.line or 1, first.cause)
    lines = text.split("\n")
    for _ in range(_MOST_ERRORS):
        try:
            directives.parse("\n".join(lines), path)
            return
        except FileError as error:
            line = error.line or 1
            yield Finding(line, error.cause)
            lines[line - 1] = ""


def plain_comments(text: str, path: Path) -> Iterator[Finding]:
    """Comments that would be directives if they began right."""
    leader = directives.leader(path)
    for number, line in enumerate(text.split("\n"), 1):
        comment = _COMMENT.match(line)
        if not comment or line.lstrip().startswith(leader):
            continue
        try:
            (meant,) = directives.parse(f"{leader} {comment['body']}", path)
        except FileError:
            continue
        if comment["at"] or _is_no_prose(meant):
            cause = f"`{meant.name}` is in a plain comment, and has no effect"
            yield Finding(number, f"{cause}; begin the line with `{leader}`")


def _is_no_prose(directive: Directive) -> bool:
    return not directive.remark and ("-" in directive.name or directive.name in _UNMISTAKABLE)


def unknown_selectors(cases: Sequence[Case], whole: Directives) -> Iterator[Finding]:
    known = {name for case in cases for name in (case.revision, case.level_name) if name}
    excused = whole.flags("unused-revision-names")
    used = [(item.line, item.selector) for item in whole if item.selector is not None]
    if cases[0].mode is Mode.UI:
        for number, line in enumerate(cases[0].text.split("\n"), 1):
            if annotation := _ANNOTATION.search(line):
                used += [(number, name.strip()) for name in annotation[1].split(",")]
    for number, name in used:
        if name not in known and name not in excused and "*" not in excused:
            cause = f"`[{name[:80]}]` names no revision or opt level, so the line never applies"
            yield Finding(number, cause + did_you_mean(name[:80], known))
