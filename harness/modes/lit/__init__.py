"""Lit mode: a test's RUN lines must succeed (docs/run-lines.md). It fits `seams.Claimant`."""

import re
from pathlib import Path

from harness import directives
from harness.base import files
from harness.base.errors import FileError
from harness.cases import Case, Place, id_of, shown
from harness.job import Findings, Job
from harness.model import directive_table, registry
from harness.modes.lit import layout

_RUN_LINE = re.compile(r"(?m)^[^\S\n]*([^\w\s`'\"]{0,4}|C|REM|dnl)[^\S\n]*RUN:")
_LEFTOVERS = (
    ".orig",
    ".rej",
    ".bak",
    ".diff",
    ".patch",
    ".log",
    ".json",
    ".jsonl",
    ".xml",
    ".html",
    "~",
)
# Such files quote tests more often than they are tests.
_QUOTING = (".md", ".rst", ".txt", ".py")
_HEADER = re.compile(r"(?:[^\S\n]*(?:#.*)?\n)*")
# These say how to build a test, which here only its RUN lines do.
_OF_CODEGEN = (
    *("revisions", "opt-level", "lto", "autodiff", "passes", "enzyme-flags", "compile-flags"),
    *("filecheck-flags", "skip-filecheck", "generate-checks"),
)


def claims(path: Path, named: bool) -> bool:
    text = files.read_bytes(path).decode("utf-8-sig", "replace")
    if "\0" in text or not (first := _RUN_LINE.search(text)):
        return False
    if language := registry.language_of(path):
        leader = re.escape(language.comment)
        if re.search(rf"(?m)^[^\S\n]*{leader}@[^\S\n]*({'|'.join(_OF_CODEGEN)})\b", text):
            return False
    if named:
        return True
    if path.suffix in _QUOTING and not _HEADER.fullmatch(text, 0, first.start()):
        return False
    return not path.name.endswith(_LEFTOVERS) and layout.admits(path)


def cases(path: Path, place: Place) -> list[Case]:
    text = files.read_text(shown(path))
    found = directives.parse(_directive_lines(text, path), shown(path))
    for item in found:
        spec = directive_table.lookup(item.name, registry.language_of(path))
        if item.name in _OF_CODEGEN or item.selector or (spec and place.mode not in spec.modes):
            what = f"[{item.selector}]" if item.selector else item.name
            raise found.error(item, f"`{what}` has no meaning in a test of RUN lines")
    if "RUN:" not in text:
        raise FileError(shown(path), 1, "the test has no RUN line")
    return [Case(id_of(path, place), path, place, found, text)]


def judge(job: Job) -> Findings:
    from harness.modes.lit import judging

    return judging.judge(job)


def _directive_lines(text: str, path: Path) -> str:
    """`text` with nothing but its directives, which follow the comment mark of its RUN lines."""
    language, run_line = registry.language_of(path), _RUN_LINE.search(text)
    comment = language.comment if language else run_line[1] if run_line else ""
    if f"{comment}@" not in text:
        return ""
    # Code that is commented out may begin with `@` too, but then no space follows.
    directive = re.compile(rf"\s*{re.escape(comment)}@((\s?)\s*([\w-]*).*)")
    lines = (directive.match(line) for line in text.split("\n"))
    return "\n".join(
        directives.leader(path) + line[1]
        if line and (line[2] or directive_table.lookup(line[3], language))
        else ""
        for line in lines
    )
