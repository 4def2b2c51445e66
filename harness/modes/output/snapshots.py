"""Comparing output with the file that records it, and rewriting that file."""

import codecs
import os
from dataclasses import dataclass
from pathlib import Path

from harness import cases
from harness.base import files
from harness.base.errors import FileError
from harness.base.text import head_and_tail
from harness.model.results import Evidence, Failure, Kind, Style
from harness.modes.output.diagnostics import lines
from harness.triage.signature import stable


@dataclass(frozen=True)
class Snapshot:
    # For messages: "the compiler's stderr".
    subject: str
    actual: str
    # A file that is missing stands for no output.
    path: Path
    # Read in its place while `path` is missing.
    fallback: Path | None = None
    # Removed when `path` is blessed.
    superseded: Path | None = None
    # Each expected line must occur, in any order and among any others.
    by_lines: bool = False

    @property
    def recorded_in(self) -> Path:
        if self.fallback and not os.path.lexists(self.path) and os.path.lexists(self.fallback):
            return self.fallback
        return self.path

    def mismatch(self) -> Failure | None:
        """Raises FileError if the file cannot be read."""
        shown = cases.shown(self.recorded_in)
        exists = os.path.lexists(shown)
        data = files.read_bytes(shown) if exists else b""
        # Before decoding, which refuses what no editor saves but a program may print.
        if self.actual.encode() in (data, data.removeprefix(codecs.BOM_UTF8)):
            return None
        expected = files.decode(data, shown)
        if expected == self.actual or (self.by_lines and _has_lines(self.actual, expected)):
            return None
        if exists:
            summary = f"{self.subject} differs from {shown}"
        else:
            summary = f"{self.subject} is not empty, and there is no {shown}"
        return difference(self.subject, summary, (str(shown), expected), ("actual", self.actual))

    def bless(self) -> list[Path]:
        """Returns the files that it wrote or removed. Raises FileError if it cannot."""
        changed = []
        try:
            if self.actual or (self.fallback and os.path.lexists(self.fallback)):
                files.write_atomically(self.path, self.actual)
                changed.append(self.path)
            elif _remove(self.path):
                changed.append(self.path)
            if self.superseded and _remove(self.superseded):
                changed.append(self.superseded)
        except OSError as error:
            cause = (
                f"cannot bless it: {error.strerror}; --bless needs to write to the test's folder"
            )
            raise FileError(cases.shown(Path(error.filename)), None, cause) from None
        return changed


def _has_lines(actual: str, expected: str) -> bool:
    return bool(expected) and bool(actual) and set(lines(expected)) <= set(lines(actual))


def _remove(path: Path) -> bool:
    """False if it was gone already: another revision may have been quicker."""
    try:
        path.unlink()
    except FileNotFoundError:
        return False
    return True


def difference(subject: str, summary: str, old: tuple[str, str], new: tuple[str, str]) -> Failure:
    """`old` and `new` are each a name and a text."""
    from difflib import unified_diff

    diff = list(unified_diff(_marked(old[1]), _marked(new[1]), old[0], new[0], lineterm=""))
    # The first new line names the change; where there is none, the first that went.
    changes = [line for line in diff[2:] if line[0] in "+-"]
    first = min(changes, key=lambda line: (not line[1:].strip(), line[0] != "+"))
    verb = "has" if first[0] == "+" else "lacks"
    signature = f"{Kind.SNAPSHOT_MISMATCH}: {subject} {verb}: {stable(first[1:]) or 'a blank line'}"
    evidence = Evidence("difference", head_and_tail("\n".join(diff), 120, 30), Style.DIFF)
    return Failure(Kind.SNAPSHOT_MISMATCH, signature, summary, evidence=(evidence,))


def _marked(text: str) -> list[str]:
    *whole, unfinished = text.split("\n")
    return [*whole, f"{unfinished} (no newline at the end)"] if unfinished else whole
