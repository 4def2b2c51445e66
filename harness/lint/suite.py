"""Every lint, over the tests at some paths."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import directives, discovery
from harness.base import files
from harness.base.errors import FileError
from harness.cases import Case
from harness.filecheck.finding import Finding
from harness.lint import codegen, headers, snapshots
from harness.model.registry import Mode


@dataclass(frozen=True, slots=True)
class Report:
    test_files: int
    # By absolute path, in order. A file with none is left out.
    findings: Mapping[Path, Sequence[Finding]]


def lint(paths: Sequence[Path], mode: Mode | None = None) -> Report:
    """Raises UsageError for a path that is no test, as discovery does."""
    paths = paths or discovery.default_paths()
    finder = discovery.Finder(mode)
    places = {path: place for given in paths for path, place in finder.files(given)}
    if not places:
        finder.discover(paths)  # says so, if the files lack only a mode
    tests = {path: discovery.cases_of(path, place) for path, place in places.items()}
    tests = {path: its_cases for path, its_cases in tests.items() if its_cases}
    found = {path: sorted(set(_of_file(its_cases))) for path, its_cases in tests.items()}
    named = snapshots.named_by_pp_exact(tests)
    for start in (Path(os.path.abspath(given)) for given in paths):
        for snapshot in snapshots.below(start):
            in_suite = snapshot not in named and finder.place(snapshot.parent, start)
            if in_suite and (cause := snapshots.why_unread(snapshot, tests)):
                found[snapshot] = [Finding(1, cause)]
    return Report(len(tests), {path: found[path] for path in sorted(found) if found[path]})


def _of_file(its_cases: Sequence[Case]) -> Iterator[Finding]:
    first = its_cases[0]
    text = first.text
    if first.error:
        with contextlib.suppress(FileError):
            text = files.read_text(first.path)
    if first.mode is Mode.LIT:
        from harness.lint import run_lines

        yield from run_lines.lint(first)
        return
    yield from headers.plain_comments(text, first.path)
    if first.error:
        yield from headers.errors(first.error, text, first.path)
        return
    yield from headers.unknown_selectors(its_cases, directives.parse(text, first.path))
    if first.mode is Mode.CODEGEN:
        yield from codegen.lint(its_cases)
