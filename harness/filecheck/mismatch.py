"""What both matchers are asked, and how what they find is put to the user."""

import re
from dataclasses import dataclass
from enum import StrEnum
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
        if mismatch.problem is Problem.NOT_FOUND and (near := _likeliest(mismatch, lines, start)):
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


def _likeliest(mismatch: Mismatch, lines: list[str], start: int) -> int | None:
    """The first line that has most of the check's fixed text, if it has a fair part of it."""
    fixed = _VARIABLE_PART.sub(" ", mismatch.written.partition(":")[2][:1000])
    wanted = set(_TOKEN.findall(fixed))
    best, best_score = None, sum(map(len, wanted)) / 3
    for number, line in enumerate(lines[start - 1 : start + _LINES_SEARCHED], start):
        score = sum(map(len, wanted.intersection(_TOKEN.findall(line[:1000]))))
        if score > best_score:
            best, best_score = number, score
    return best
