"""Snapshots that no test reads."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness import discovery
from harness.cases import Case
from harness.model.registry import Mode

_SUFFIXES = (".stderr", ".stdout", ".pp")
# What a snapshot's name may hold beside a revision; the last two are compiletest's compare modes.
_QUALIFIER = re.compile(r"run|32bit|64bit|O[0-3sz]|lto\W?\w+|polonius|next-solver")


def below(start: Path) -> Iterator[Path]:
    for name, folders, names in os.walk(start):
        folder = Path(name)
        folders[:] = sorted(one for one in folders if not discovery.is_ignored_folder(folder / one))
        if discovery.IGNORE_MARKER not in names:
            visible = (one for one in sorted(names) if not one.startswith((".", "#", "~")))
            yield from (folder / one for one in visible if one.endswith(_SUFFIXES))


def named_by_pp_exact(tests: Mapping[Path, Sequence[Case]]) -> set[Path]:
    return {
        Path(os.path.normpath(path.parent / item.value))
        for path, cases in tests.items()
        for case in cases
        for item in case.directives.all("pp-exact")
    }


def why_unread(snapshot: Path, tests: Mapping[Path, Sequence[Case]]) -> str | None:
    """For a file that no `pp-exact` names. None if a test reads it, or may once it is mended."""
    parts = snapshot.stem.split(".")
    for length in range(len(parts), 0, -1):
        test = snapshot.with_name(".".join(parts[:length]) + ".rs")
        if cases := tests.get(test):
            return _why_not_by(cases[0], snapshot, parts[length:])
    return f"a snapshot with no test: there is no {parts[0]}.rs beside it"


def _why_not_by(case: Case, snapshot: Path, parts: list[str]) -> str | None:
    test = case.path.name
    if case.error:
        return None
    if snapshot.suffix == ".pp":
        return f"nothing reads this snapshot: {test} has no `pp-exact` that names it"
    if case.mode is not Mode.UI:
        return f"nothing reads this snapshot: {test} is a {case.mode} test"
    labels = [label for part in parts for label in part.split(",")]
    for label in labels:
        if label not in case.revisions and not _QUALIFIER.fullmatch(label):
            return f"nothing reads this snapshot: {test} has no revision `{label}`"
    if case.revisions and set(case.revisions).isdisjoint(labels):
        return f"nothing reads this snapshot: each revision of {test} has its own"
    return None
