"""Verdicts, failures and runs, and their JSON form (docs/results.md)."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from harness.base import codec, files, limits
from harness.base.errors import Exit, FileError

FORMAT = 1


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    SKIP = "skip"
    XFAIL = "xfail"
    XPASS = "xpass"
    FLAKY = "flaky"

    @property
    def fails_run(self) -> bool:
        return self in (Verdict.FAIL, Verdict.XPASS, Verdict.FLAKY)


class Kind(StrEnum):
    BAD_TEST = "bad-test"
    TOOLCHAIN = "toolchain"
    COMPILE_ERROR = "compile-error"
    ENZYME_ERROR = "enzyme-error"
    ICE = "ice"
    LLVM_FATAL = "llvm-fatal"
    ASSERTION = "assertion"
    SIGNAL = "signal"
    TIMEOUT = "timeout"
    CHECK_MISMATCH = "check-mismatch"
    SNAPSHOT_MISMATCH = "snapshot-mismatch"
    ANNOTATION_MISMATCH = "annotation-mismatch"
    UNEXPECTED_SUCCESS = "unexpected-success"
    INVALID_IR = "invalid-ir"
    NOT_DIFFERENTIATED = "not-differentiated"
    RUN_FAILURE = "run-failure"
    WRONG_GRADIENT = "wrong-gradient"
    UNRECOGNISED = "unrecognised"


class CheckState(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNCHECKED = "unchecked"


class Style(StrEnum):
    TEXT = "text"
    DIFF = "diff"  # unified
    TABLE = "table"  # tab-separated; the first line is the heading
    COMMAND = "command"  # quoted for a POSIX shell


@dataclass(frozen=True, slots=True)
class Evidence:
    """One titled block under a failure's summary."""

    title: str
    text: str
    style: Style = Style.TEXT


@dataclass(frozen=True, slots=True)
class Failure:
    kind: Kind
    # Names the bug: the same on every machine and for every test that meets it.
    signature: str
    # The cause, in one line.
    summary: str
    # The crashing thread, innermost first.
    frames: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    # The line of the test file that is at fault, where there is one.
    line: int | None = None
    # What the first release called it, where that differs. Stored pins and baselines may hold it.
    former_signature: str = ""

    @staticmethod
    def of_file(error: FileError) -> "Failure":
        return Failure(Kind.BAD_TEST, f"bad-test: {error.cause}", str(error), line=error.line)


@dataclass(frozen=True, slots=True)
class Check:
    """What one check found. A failed check has a failure, and an unchecked one a reason."""

    name: str
    state: CheckState
    failure: Failure | None = None
    reason: str = ""

    @staticmethod
    def of(name: str, failure: Failure | None) -> "Check":
        return Check(name, CheckState.FAILED if failure else CheckState.PASSED, failure)

    @staticmethod
    def unchecked(name: str, reason: str) -> "Check":
        return Check(name, CheckState.UNCHECKED, reason=reason)


@dataclass(frozen=True, slots=True)
class Judged:
    """What the gradient check found of one derivative."""

    name: str
    state: CheckState
    # The conclusive ones.
    points: int = 0
    # Why it is unchecked, or the summary of its failure.
    reason: str = ""
    # In a Result, without the evidence, which the test's own failure holds.
    failure: Failure | None = None
    # The test itself says that it is to stay unchecked.
    waived: bool = False
    # Where it is declared. The path is empty for the test's own file.
    path: str = ""
    line: int | None = None
    # Points at which the function returned, but that showed nothing.
    inconclusive: int = 0
    # The fewest and the most active inputs at a conclusive point.
    sizes: tuple[int, ...] = ()
    # Of the function and what it calls: how many the points reached, and how many there are.
    # Empty where that could not be measured.
    branches: tuple[int, ...] = ()
    # Each as `FILE:LINE in FUNCTION`, as far as that is known.
    unreached: tuple[str, ...] = ()
    # No output depended on an input at any point.
    all_zero: bool = False
    # For a wrong gradient, where that is known: "compiler", "source" or "test".
    blame: str = ""


@dataclass(frozen=True, slots=True)
class Result:
    id: str
    verdict: Verdict
    seconds: float = 0.0
    checks: Mapping[str, CheckState] = field(default_factory=dict)
    failure: Failure | None = None
    # Why it is a skip, an xpass or flaky.
    reason: str = ""
    # The test file, from the working directory where it lies below it.
    path: str = ""
    # Changes with the test's text, snapshots and auxiliaries, and with nothing else.
    test_hash: str = ""
    needs_enzyme: bool = False
    opt_level: str | None = None
    cached: bool = False
    # Checks turned on for the whole run, to which this test gave nothing to check.
    not_applicable: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    # The files that --bless wrote or removed.
    blessed: tuple[str, ...] = ()
    derivative_ir: str | None = None
    derivatives: tuple[Judged, ...] = ()
    # The failure that `should-fail` made a pass of, without its evidence.
    inverted: Failure | None = None


@dataclass(frozen=True, slots=True)
class ToolchainInfo:
    name: str
    fingerprint: str
    kind: str = ""
    # "dist" for Rust's own builds, "local" for a build from a checkout, "package" for the rest.
    origin: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)
    features: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Shard:
    index: int  # from 1
    count: int
    # A hash of all the ids that were divided, by which shards of different runs are told apart.
    selection: str = ""
    # What was turned on for those tests. None in a file that does not say.
    checks: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class Run:
    toolchain: ToolchainInfo
    tests: tuple[Result, ...]
    harness: str = ""
    filecheck: str = ""
    shard: Shard | None = None
    seconds: float = 0.0
    # Why cases were left unrun, such as Ctrl-C or --fail-fast. Empty for a whole run.
    stopped: str = ""
    deny_skips: bool = False

    @property
    def denied_skips(self) -> int:
        return sum(test.verdict is Verdict.SKIP for test in self.tests) if self.deny_skips else 0

    @property
    def status(self) -> Exit:
        if self.denied_skips or any(test.verdict.fails_run for test in self.tests):
            return Exit.FAILED
        if all(test.verdict is Verdict.SKIP for test in self.tests):
            return Exit.NO_TEST_RAN
        return Exit.OK


def write_run(run: Run, path: Path) -> None:
    files.write_atomically(path, json.dumps({"format": FORMAT, **codec.encode(run)}) + "\n")


def read_run(path: Path) -> Run:
    """Raises FileError for a file that is cut, damaged or from a later release."""
    try:
        document = json.loads(files.read_text(path, limits.GIB))
    except json.JSONDecodeError as error:
        cause = f"not a whole results file; it may have been cut short ({error.msg})"
        raise FileError(path, error.lineno, cause) from None
    except (RecursionError, ValueError):
        document = None
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise FileError(path, None, "not a results file: it has no `format` number")
    if version > FORMAT:
        cause = f"results format {version} is newer than this release reads ({FORMAT})"
        raise FileError(path, None, f"{cause}; upgrade autodiff-harness")
    try:
        run = codec.decode(Run, document)
    except codec.DecodeError as error:
        raise FileError(path, None, f"a damaged results file: {error}") from None
    seen: set[str] = set()
    for test in run.tests:
        if test.id in seen:
            raise FileError(path, None, f"a damaged results file: `{test.id}` is in it twice")
        seen.add(test.id)
    return run
