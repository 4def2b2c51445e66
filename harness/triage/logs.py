"""Reading the failures out of a pasted log or a CI log of any size."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TextIO

from harness.base import limits
from harness.model.results import Failure, Kind
from harness.triage import frames as traces
from harness.triage import scan
from harness.triage.rules import IR_LINE
from harness.triage.signature import readable, stable

MOST_FAILURES = 1000
_CHUNK = limits.MIB
# What CI puts before each line: `gh run view`'s job and step, a time, and GitHub's own markers.
_DECORATION = re.compile(
    r"\n(?:(?:[^\t\n]{1,200}\t[^\t\n]{1,200}\t)?\ufeff?"
    r"(?:\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?(?: \d\d[OE]\+?)?"
    r"|\[(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?Z?\]|\d\d:\d\d:\d\d(?:\.\d+)?) ?"
    r"(?:##\[\w+\])?|##\[\w+\])"
)
_TROUBLE = re.compile(r"(?<!\b0 )(?<![\w/.-])(?:error|fatal|failed|failure|aborted|killed)\b", re.I)


@dataclass(frozen=True, slots=True)
class Entry:
    """One distinct failure in a log."""

    failure: Failure
    # Where it first appears.
    line: int
    count: int = 1


@dataclass(frozen=True, slots=True)
class Triage:
    entries: tuple[Entry, ...]
    # Failures met after MOST_FAILURES distinct ones.
    left_out: int = 0


def triage(log: io.BufferedReader) -> Triage:
    is_utf16 = log.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    text = io.TextIOWrapper(log, "utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    entries: dict[object, Entry] = {}
    suspect: list[Entry] = []
    left_out = 0

    def watched() -> Iterator[str]:
        number = 0
        for lines in _clean_lines(text):
            if not suspect and not entries:
                suspect.extend(_first_trouble(lines, number))
            number += len(lines)
            yield from lines

    for found in scan.findings(watched()):
        # Two crashes without backtraces may well be two bugs.
        bare = found.kind is Kind.SIGNAL and not traces.culprit(found.frames)
        key = (found.line if bare else None, found.signature)
        failure = Failure(found.kind, found.signature, found.summary, traces.shown(found.frames))
        if known := entries.get(key):
            fuller = known.failure if known.failure.frames else failure
            entries[key] = replace(known, failure=fuller, count=known.count + 1)
        elif len(entries) < MOST_FAILURES:
            entries[key] = Entry(failure, found.line)
        else:
            left_out += 1
    text.detach()
    return Triage(tuple(entries.values() or suspect), left_out)


def _clean_lines(log: TextIO) -> Iterator[list[str]]:
    while chunk := log.read(_CHUNK):
        rest = log.readline(_CHUNK)
        chunk += rest
        while rest and not rest.endswith("\n"):
            rest = log.readline(_CHUNK)  # nobody reads the rest of so long a line
        chunk = _DECORATION.sub("\n", "\n" + scan.without_colour(chunk))
        yield chunk[1:].removesuffix("\n").split("\n")


def _first_trouble(lines: list[str], offset: int) -> Iterator[Entry]:
    """The last resort, for a log that speaks of failure in words that no rule knows."""
    for number, line in enumerate(lines, offset + 1):
        lower = line[: scan.LONGEST_LINE].lower()
        hinted = "error" in lower or "fa" in lower or "aborted" in lower or "killed" in lower
        if hinted and not IR_LINE.match(line) and _TROUBLE.search(lower):
            signature = f"{Kind.UNRECOGNISED}: {stable(line)}"
            yield Entry(Failure(Kind.UNRECOGNISED, signature, readable(line)), number)
            return
