"""The files that a test's text names, which are taken to be a part of the test."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from harness import directives
from harness.base import files
from harness.base.errors import FileError
from harness.cases import Case

_MOST_FILES = 2000


def closure(
    case: Case, in_code: Callable[[Path, str], Iterable[str]] = lambda path, text: ()
) -> list[Path] | None:
    """Those that its directives or `in_code` name, and theirs in turn. None for too many."""
    pending, seen = [case.path], {case.path}
    while pending:
        path = pending.pop()
        try:
            text = case.text if path == case.path else files.read_text(path)
        except FileError:
            continue
        names = {*_in_directives(case, path, text), *in_code(path, text)}
        found = {Path(os.path.normpath(name)) for name in names if os.path.isfile(name)} - seen
        seen |= found
        pending += found
        if len(seen) > _MOST_FILES:
            return None
    return sorted(seen - {case.path})


def _in_directives(case: Case, path: Path, text: str) -> Iterable[str]:
    for line in re.findall(rf"(?m)^[^\S\n]*{re.escape(directives.leader(case.path))}(.*)", text):
        line = line.replace("{{src-base}}", "\0").replace("{{cwd}}", "\1")
        for word in re.findall(r"[^\s=,:@']+", line)[1:] + re.findall(r"'([^']+)'", line):
            word = re.sub(r"^-[A-Za-z](?=[/\0\1])", "", word)
            word = word.replace("\0", str(case.suite)).replace("\1", os.getcwd())
            yield os.path.join(path.parent, word)
            yield os.path.join(case.path.parent, "auxiliary", word)
