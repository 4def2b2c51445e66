"""From what a mode found, and what the test expected, to a verdict."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from harness.cases import Case
from harness.job import Findings
from harness.model.directive_table import COMPILETEST
from harness.model.directive_values import KnownFailure, known_failure
from harness.model.registry import Mode
from harness.model.results import CheckState, Evidence, Failure, Kind, Result, Verdict

NO_FAILURE = "unexpected-success: should-fail"
# `should-fail` is about the test. These say nothing about it.
_NEVER_EXPECTED = (Kind.TOOLCHAIN, Kind.TIMEOUT, Kind.UNRECOGNISED)
# With one of these pinned, a derivative that fails is only its symptom.
_CAUSES = (Kind.NOT_DIFFERENTIATED, Kind.INVALID_IR)


def leading_failure(findings: Findings) -> Failure | None:
    return next(_failures(findings), None)


def _failures(findings: Findings) -> Iterator[Failure]:
    of_checks = (check.failure for check in findings.checks)
    return filter(None, (findings.failure, *of_checks, *(d.failure for d in findings.derivatives)))


def decide(
    case: Case,
    findings: Findings,
    expects: Callable[[KnownFailure], bool | None] = lambda pin: True,
) -> tuple[Verdict, Failure | None, str]:
    """The verdict, the failure and the reason. `expects` is as `Conditions.expects`."""
    failure = leading_failure(findings)
    unchecked = [check for check in findings.checks if check.state is CheckState.UNCHECKED]
    if not failure and unchecked:
        return Verdict.SKIP, None, "; ".join(f"{c.name}: {c.reason}" for c in unchecked)

    pins = {known_failure(item.value): item for item in case.directives.all("xfail")}
    if known := [pin for pin in pins if expects(pin) is not False]:
        if failure:
            return *_against_pins(failure, findings, known), ""
        if owed := next(filter(expects, known), None):
            place = f"{case.directives.path}:{pins[owed].line}"
            return Verdict.XPASS, None, f"it passes now; remove `xfail: {owed}` at {place}"

    if findings.marked_to_fail:
        if failure:
            return Verdict.XFAIL, failure, ""
        return Verdict.XPASS, None, f"it passes now; remove {findings.marked_to_fail}"

    if (inverter := case.directives.last("should-fail")) and case.mode is not Mode.PRETTY:
        if not failure:
            summary = "it passes, but is marked `should-fail`"
            failure = Failure(Kind.UNEXPECTED_SUCCESS, NO_FAILURE, summary, line=inverter.line)
        elif fault := _in_our_directive(case, findings):
            failure = fault
        elif failure.kind not in _NEVER_EXPECTED:
            return Verdict.PASS, None, ""
    return Verdict.FAIL if failure else Verdict.PASS, failure, ""


def _against_pins(
    failure: Failure, findings: Findings, known: Sequence[KnownFailure]
) -> tuple[Verdict, Failure]:
    """Each derivative that fails needs a pin, or one would hide behind another."""
    behind = [] if failure.kind in _CAUSES else [one.failure for one in findings.derivatives]
    for found in filter(None, (failure, *behind)):
        if not any(expected.matches(found) for expected in known):
            lines = [*(f"expected: {pin}" for pin in known), f"found:    {found.signature}"]
            both = Evidence("not the known failure", "\n".join(lines))
            return Verdict.FAIL, replace(found, evidence=(both, *found.evidence))
    return Verdict.XFAIL, failure


def _in_our_directive(case: Case, findings: Findings) -> Failure | None:
    """compiletest's `should-fail` covers a fault in its own directives and checks, and no more."""
    ours = {item.line for item in case.directives if item.name not in COMPILETEST}
    failures = _failures(findings)
    return next((one for one in failures if one.kind is Kind.BAD_TEST and one.line in ours), None)


def of_attempts(attempts: Sequence[Result]) -> Result:
    """One result for several runs of one case: flaky if they disagree."""
    seconds = min(attempt.seconds for attempt in attempts)
    if len({attempt.verdict for attempt in attempts}) == 1:
        return replace(attempts[-1], seconds=seconds)
    worst = max(attempts, key=lambda a: (a.verdict is Verdict.FAIL, a.failure is not None))
    seen = [attempt.verdict for attempt in attempts]
    tally = ", ".join(f"{seen.count(verdict)} {verdict}" for verdict in dict.fromkeys(seen))
    return replace(worst, verdict=Verdict.FLAKY, reason=f"{tally} in {len(seen)} runs")
