"""The lines by which test runners name a test, give its verdict, and mark off its output."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

from harness.model.results import Kind
from harness.triage.rules import Cause, signal_cause
from harness.triage.rules.errors import retold


class Runner(Enum):
    # `cargo test` and compiletest.
    LIBTEST = auto()
    NEXTEST = auto()
    LIT = auto()
    JULIA = auto()
    HARNESS = auto()
    OTHER = auto()


class Act(Enum):
    # It gives a test's verdict.
    JUDGES = auto()
    # A test's output follows.
    OPENS = auto()
    # The output before it is over.
    CLOSES = auto()
    # The names of tests that failed follow, up to a blank line.
    LISTS = auto()
    # A run of tests begins, whose output may not be marked off.
    BEGINS = auto()
    # All that ran since has gone well.
    SUCCEEDS = auto()


@dataclass(frozen=True, slots=True)
class Heading:
    runner: Runner
    act: Act
    # Matched from the line's start. Its groups: the test's `name`, the `word` of its verdict,
    # the failure as the runner has `told` it, and the `rest`, which is the test's own output.
    pattern: str
    example: str


_KINDS = "|".join(Kind)
_PASSING = re.compile(r"ok|ignored|bench|XFAIL|(?:FLAKY)?PASS|SKIP\w*|UNSUPPORTED|LEAK$|succ")
_NEXTEST_TEST = r" +\[[ >\d.]*s?\] +(?:\([ \d/\u2500]+\) +)?(?P<name>\S.*)"

HEADINGS = (
    Heading(
        Runner.LIBTEST,
        Act.JUDGES,
        r"(?:test |(?=\[[\w-]+\] ))(?P<name>.+?)(?: - should panic)? \.\.\. "
        r"(?P<word>ok|FAILED|F|ignored|bench)(?:$|[ ,:])",
        "test tests::slope ... FAILED",
    ),
    Heading(
        Runner.LIBTEST,
        Act.OPENS,
        r"test (?P<name>.+?)(?: - should panic)? \.\.\.(?: (?P<rest>.*))?$",
        "test tests::slope ... its output, with --nocapture",
    ),
    Heading(Runner.LIBTEST, Act.JUDGES, r"(?:(?P<name>.+) --- )?(?P<word>ok|FAILED)$", "ok"),
    Heading(
        Runner.LIBTEST,
        Act.OPENS,
        r"---- (?P<name>.+) (?P<word>stdout) ----$",
        "---- [codegen] tests/codegen-llvm/autodiff/scalar.rs stdout ----",
    ),
    Heading(Runner.LIBTEST, Act.CLOSES, r"---- .+ stdout end ----$", "---- a.rs stdout end ----"),
    Heading(Runner.LIBTEST, Act.OPENS, r"(?P<word>successes):$", "successes:"),
    Heading(Runner.LIBTEST, Act.LISTS, r"(?P<word>failures):$", "failures:"),
    Heading(Runner.LIBTEST, Act.BEGINS, r"running \d+ tests?$", "running 3 tests"),
    Heading(
        Runner.LIBTEST, Act.SUCCEEDS, r"test result: ok", "test result: ok. 3 passed; 0 failed"
    ),
    Heading(Runner.LIBTEST, Act.CLOSES, r"test result: (?P<word>FAILED)", "test result: FAILED."),
    Heading(
        Runner.NEXTEST,
        Act.OPENS,
        r"(?:TRY \d+ )?(?:(?P<word>PASS|LEAK|SKIP|FAIL(?: \+ LEAK)?|LEAK-FAIL|TIMEOUT|ABORT|SIG\w+"
        rf"|SEGV|ABRT)|START|SLOW|TERMINATING|RETRY \S+|FLAKY \S+){_NEXTEST_TEST}",
        "SIGSEGV [   0.006s] (5/7) demo tests::slope",
    ),
    Heading(
        Runner.NEXTEST,
        Act.OPENS,
        r"[-\u2500]{3,4} (?:TRY \d+ )?STD(?:OUT|ERR): +(?P<name>.+?)(?: ---)?$",
        "--- STDERR:              demo tests::slope ---",
    ),
    Heading(
        Runner.NEXTEST,
        Act.CLOSES,
        r"(?:Summary \[.* [1-9]\d*|error: test run) (?P<word>failed)|Summary \[",
        "Summary [   0.369s] 7 tests run: 7 passed",
    ),
    Heading(
        Runner.LIT,
        Act.OPENS,
        r"(?P<word>X?PASS|X?FAIL|FLAKYPASS|UNSUPPORTED|SKIPPED|UNRESOLVED|TIMEOUT): "
        r"(?P<name>.+ :: .+?)(?: \(\d+ of \d+.*\))?$",
        "FAIL: Enzyme :: ReverseMode/square.ll (4 of 7)",
    ),
    Heading(
        Runner.LIT,
        Act.OPENS,
        r"\**\s*TEST '(?P<name>.+)' (?P<word>FAILED)",
        "******************** TEST 'Enzyme :: ReverseMode/square.ll' FAILED ********************",
    ),
    Heading(
        Runner.LIT,
        Act.LISTS,
        r"(?P<word>Fail(?:ed|ing)|Timed Out|Unresolved|Unexpected(?:ly)? Pass\w+) Tests \(\d+\):",
        "Failed Tests (2):",
    ),
    Heading(
        Runner.LIT,
        Act.CLOSES,
        r"\*{20}$|Testing Time: |Expected(?:ly)? Fail\w+ *:|(?P<word>Failed) *: +[1-9]",
        "Testing Time: 0.16s",
    ),
    Heading(
        Runner.JULIA,
        Act.OPENS,
        r"(?P<name>(?:.+: )?(?P<word>Error During Test|Test Failed|Unexpected Pass) at .+:\d+)$",
        "slopes: Error During Test at test/slopes.jl:12",
    ),
    Heading(
        Runner.JULIA,
        Act.CLOSES,
        r"Test Summary:(?:.* (?P<word>Fail|Error) )?|Error in testset ",
        "Test Summary: | Pass",
    ),
    Heading(
        Runner.HARNESS,
        Act.JUDGES,
        r"(?P<word>X?PASS|X?FAIL|SKIP|FLAKY) +(?P<name>\S.*?)"
        r"(?: \((?:cached|[\d.]+ s)\))?(?: - (?P<told>.*))?$",
        "FAIL  codegen/root.rs#O0 (0.68 s) - signal: SIGSEGV in CacheUtility::erase",
    ),
    Heading(
        Runner.HARNESS,
        Act.LISTS,
        rf"== (?P<told>(?:{_KINDS}|xpass|flaky): .*?)(?: +\[\d+ tests\])?$",
        "== signal: in CacheUtility::erase  [2 tests]",
    ),
    Heading(Runner.HARNESS, Act.SUCCEEDS, r"\d+ passed, 0 failed", "3 passed, 0 failed, 0 skipped"),
    Heading(
        Runner.HARNESS,
        Act.CLOSES,
        r"(?:\d+ passed, \d+|gate) (?P<word>failed)|\d+ skipped: |gradcheck: \d",
        "2 passed, 1 failed, 0 skipped in 1.20 s",
    ),
    Heading(
        Runner.OTHER,
        Act.SUCCEEDS,
        r"Finished .* target\(s\) in |Built target |100% tests passed|Testing \S+ tests passed"
        r"|Build completed successfully|Total Discovered Tests|Successfully ",
        "Finished `release` profile [optimized] target(s) in 0.51s",
    ),
)


@dataclass(frozen=True, slots=True)
class News:
    """What one such line says."""

    runner: Runner
    act: Act
    name: str = ""
    word: str = ""
    told: str = ""
    rest: str = ""

    @property
    def passed(self) -> bool:
        return bool(_PASSING.match(self.word))

    @property
    def failed(self) -> bool:
        return bool(self.word) and not self.passed

    def cause(self) -> Cause:
        """Why the test failed, where the log says no more than this."""
        kind, _, summary = self.told.partition(": ")
        if summary and re.fullmatch(_KINDS, kind):
            return retold(Kind(kind), summary)
        if self.word.startswith("SIG") or self.word in ("SEGV", "ABRT", "ABORT"):
            name = "SIG" + self.word.removeprefix("SIG").replace("ABORT", "ABRT")
            cause = signal_cause(name, ())
            return Cause(cause.summary, cause.identity, kind=Kind.SIGNAL)
        if self.word in ("TIMEOUT", "Timed Out"):
            return Cause("it timed out", "the test did not finish", kind=Kind.TIMEOUT)
        if self.word == "XPASS" or self.word.startswith("Unexpected"):
            summary = "it passes, but is expected to fail"
            return Cause(summary, summary, kind=Kind.UNEXPECTED_SUCCESS)
        # compiletest and lit run compilers, whose failure may be of any kind.
        runs_itself = self.runner in (Runner.LIBTEST, Runner.NEXTEST, Runner.JULIA)
        kind = Kind.RUN_FAILURE if runs_itself and self.name[:1] != "[" else Kind.UNRECOGNISED
        summary = "a test failed, and the log does not say why"
        return Cause(self.told or summary, summary, kind=kind)


def news(line: str) -> News | None:
    any_heading, rows = _compiled()
    if not (which := any_heading.match(line)):
        return None
    heading, pattern = rows[(which.lastindex or 1) - 1]
    found = pattern.match(line)
    parts = {key: text or "" for key, text in (found.groupdict() if found else {}).items()}
    if heading.runner is Runner.JULIA and "name" in parts:
        parts["name"] = (
            parts["name"].replace(f": {parts['word']}", "").removeprefix(f"{parts['word']} at ")
        )
    return News(heading.runner, heading.act, **parts)


def listed(heading: News, line: str) -> str:
    """The test that `line` names in the list under `heading`, if any."""
    if heading.runner is Runner.HARNESS:
        return line.removeprefix("in ") if line.startswith("in ") else ""
    return line


@cache
def _compiled() -> tuple[re.Pattern[str], list[tuple[Heading, re.Pattern[str]]]]:
    unnamed = (re.sub(r"\(\?P<\w+>", "(?:", heading.pattern) for heading in HEADINGS)
    rows = [(heading, re.compile(heading.pattern)) for heading in HEADINGS]
    return re.compile("|".join(f"(?:{pattern})()" for pattern in unnamed)), rows
