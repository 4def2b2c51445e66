"""What both matchers are asked, and how what they find is put to the user."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from pathlib import Path

from harness.base import files, limits
from harness.base.errors import FileError
from harness.base.text import one_line
from harness.filecheck.flags import prefixes_in
from harness.filecheck.scan import scan
from harness.model.results import Evidence, Failure, Kind

_NO_CHECKS = "the test has no check line for any of its prefixes"
_WIDTH = 240
_LINES_SEARCHED = 2000
_VARIABLE_PART = re.compile(r"\{\{.*?\}\}|\[\[.*?\]\]")
_TOKEN = re.compile(r"\w+|[^\w\s]")
_HEADER = re.compile(r'define [^@]*@"?([^"(]+)')
_DERIVATIVE = re.compile(r"(?:fwd\w{0,5})?diffe|(?:fake)?augmented_")
_DECLARED = re.compile(r"autodiff_\w+\(\s*(\w+)")
# A symbol whose first crate is one of Rust's own.
_LIBRARY = re.compile(r'@"?(?:_ZN|_R(?:(?!Cs)\w)*Cs[A-Za-z0-9]*_)(?:4core|3std|5alloc)')
_PREFERRED = 1.5


@dataclass(frozen=True, slots=True)
class Job:
    test: Path
    text: str
    ir: Path
    arguments: tuple[str, ...]
    timeout: float

    def read_ir(self) -> str:
        """As FileCheck sees it: a character for each byte."""
        return files.read_bytes(self.ir, limits.CHECKED_IR_BYTES).decode("latin-1")

    def written(self, line: int) -> str:
        """The check on `line`, from its prefix on."""
        source = self.text.split("\n")[line - 1]
        return next((found.written for found in scan(source, *prefixes_in(self.arguments))), source)

    def no_checks(self) -> FileError:
        named, comments = prefixes_in(self.arguments)
        used = {found.prefix for found in scan(self.text, named, comments)}
        if used and (idle := [name for name in named if name not in used]):
            return FileError(self.test, None, f"no check line has the prefix `{idle[0]}`")
        return FileError(self.test, 1, _NO_CHECKS)


class Problem(StrEnum):
    NOT_FOUND = "no match for"
    FORBIDDEN = "the IR has what is forbidden by"
    WRONG_LINE = "the match is on the wrong line for"
    UNDEFINED = "an undefined variable in"
    OVERFLOW = "a number out of range in"


@dataclass(frozen=True, slots=True)
class Mismatch:
    problem: Problem
    # The check, from its prefix on, and its line. One that comes from a flag has no line.
    written: str
    line: int | None
    # Lines of the IR: where the search began, and where it matched against the check's wish.
    scanned_from: int | None = None
    found_at: int | None = None
    # A sentence for each variable that the check uses.
    values: tuple[str, ...] = ()


def empty_ir() -> Failure:
    return Failure(Kind.CHECK_MISMATCH, "check-mismatch: the IR is empty", "the IR is empty")


def malformed(error: FileError, job: Job) -> Failure:
    """Signed with the text at fault, since the two matchers word their causes differently."""
    if error.cause == _NO_CHECKS:
        return Failure.of_file(error)
    at_fault = "FileCheck's flags" if error.line is None else one_line(job.written(error.line))
    signature = f"bad-test: {_without_numbers(at_fault)}"
    evidence = (Evidence("check", at_fault),) if error.line else ()
    return Failure(Kind.BAD_TEST, signature, str(error), evidence=evidence, line=error.line)


def _without_numbers(written: str) -> str:
    return re.sub(r"(?<=[%!#])[0-9]+\b", "N", written)


def explain(mismatch: Mismatch, job: Job) -> Failure:
    written = one_line(mismatch.written)
    place = job.test.name if mismatch.line is None else f"{job.test.name}:{mismatch.line}"
    evidence = [Evidence("check", "\n".join((f"{place}: {written}", *mismatch.values)))]
    if nearest := _nearest_ir(mismatch, job):
        evidence.append(Evidence("nearest IR", nearest))
    return Failure(
        Kind.CHECK_MISMATCH,
        signature=f"check-mismatch: {_without_numbers(written)}",
        summary=f"{mismatch.problem} `{written}`",
        evidence=tuple(evidence),
        line=mismatch.line,
    )


def _nearest_ir(mismatch: Mismatch, job: Job) -> str:
    try:
        lines = job.read_ir().removesuffix("\n").split("\n")
    except FileError:
        return ""
    marks: dict[int, list[str]] = {}
    if mismatch.scanned_from:
        start = min(mismatch.scanned_from, len(lines))
        marks[start] = ["the search began here"]
        if mismatch.problem is Problem.NOT_FOUND and (
            near := _likeliest(mismatch, lines, start, job.text)
        ):
            marks.setdefault(near, []).append("the likeliest intended match")
    if mismatch.found_at:
        marks.setdefault(min(mismatch.found_at, len(lines)), []).append("the match")
    around = {number + step for number in marks for step in (-1, 0, 1, 2)}
    shown = sorted(number for number in around if 1 <= number <= len(lines))
    rows: list[str] = []
    width = len(str(max(shown, default=0)))
    for number in shown:
        if rows and number - 1 not in around:
            rows.append("...")
        text = lines[number - 1].rstrip("\r").encode("latin-1").decode(errors="replace")
        rows.append(f"{number:>{width}} | {text[:_WIDTH]}{'...' if len(text) > _WIDTH else ''}")
        if number in marks:
            rows.append(f"{'':>{width}} ^ {'; '.join(marks[number])}")
    return "\n".join(rows)


def _likeliest(mismatch: Mismatch, lines: list[str], start: int, test: str) -> int | None:
    """The first line that has most of the check's fixed text, if it has a fair part of it."""
    fixed = _VARIABLE_PART.sub(" ", mismatch.written.partition(":")[2][:1000])
    wanted = set(_TOKEN.findall(fixed))
    fair = sum(map(len, wanted)) / 3
    best, best_score = None, 0.0
    candidates = _candidates(lines, start, test, bool(re.search("core|std|alloc\\b|panic", fixed)))
    for number, weight in islice(candidates, _LINES_SEARCHED):
        shared = sum(map(len, wanted.intersection(_TOKEN.findall(lines[number - 1][:1000]))))
        if shared > fair and shared * weight > best_score:
            best, best_score = number, shared * weight
    return best


def _candidates(
    lines: list[str], start: int, test: str, with_library: bool
) -> Iterator[tuple[int, float]]:
    """The lines from `start` that a check may be about, each with how much it is preferred.

    A check is seldom about Rust's library, whose long lists of attributes match almost anything.
    """
    declared = set(_DECLARED.findall(test))
    weight = 1.0
    for number, line in enumerate(lines, 1):
        if header := _HEADER.match(line):
            is_derivative = _DERIVATIVE.match(header[1]) or any(
                header[1] == name or f"{len(name)}{name}" in header[1] for name in declared
            )
            is_library = not with_library and _LIBRARY.match(f"@{header[1]}")
            weight = _PREFERRED if is_derivative else 0.0 if is_library else 1.0
        if number == start and weight and not header and line.startswith(" "):
            weight = _PREFERRED  # the check before this one matched here
        if number >= start and weight and (with_library or not _LIBRARY.search(line[:1000])):
            yield number, weight
        if line.startswith("}"):
            weight = 1.0
