"""From what a mode found, and what the test expected, to a verdict."""

from collections.abc import Sequence
from dataclasses import replace

from harness.cases import Case
from harness.job import Findings
from harness.model import directive_values
from harness.model.registry import Mode
from harness.model.results import CheckState, Evidence, Failure, Kind, Result, Verdict

# `should-fail` is about the test. These say nothing about it.
_NEVER_EXPECTED = (Kind.TOOLCHAIN, Kind.TIMEOUT, Kind.UNRECOGNISED)


def decide(case: Case, findings: Findings) -> tuple[Verdict, Failure | None, str]:
    """The verdict, the failure and the reason."""
    failure = findings.failure or next((c.failure for c in findings.checks if c.failure), None)
    unchecked = [check for check in findings.checks if check.state is CheckState.UNCHECKED]
    if not failure and unchecked:
        return Verdict.SKIP, None, "; ".join(f"{c.name}: {c.reason}" for c in unchecked)

    if pins := case.directives.all("xfail"):
        known = [directive_values.known_failure(pin.value) for pin in pins]
        if not failure:
            place = f"{case.directives.path}:{pins[0].line}"
            return Verdict.XPASS, None, f"it passes now; remove `xfail: {known[0]}` at {place}"
        if any(expected.matches(failure) for expected in known):
            return Verdict.XFAIL, failure, ""
        lines = [*(f"expected: {expected}" for expected in known), f"found:    {failure.signature}"]
        both = Evidence("not the known failure", "\n".join(lines))
        return Verdict.FAIL, replace(failure, evidence=(both, *failure.evidence)), ""

    if (inverter := case.directives.last("should-fail")) and case.mode is not Mode.PRETTY:
        if not failure:
            summary = "it passes, but is marked `should-fail`"
            signature = "unexpected-success: should-fail"
            failure = Failure(Kind.UNEXPECTED_SUCCESS, signature, summary, line=inverter.line)
        elif failure.kind not in _NEVER_EXPECTED:
            return Verdict.PASS, None, ""
    return Verdict.FAIL if failure else Verdict.PASS, failure, ""


def of_attempts(attempts: Sequence[Result]) -> Result:
    """One result for several runs of one case: flaky if they disagree."""
    seconds = min(attempt.seconds for attempt in attempts)
    if len({attempt.verdict for attempt in attempts}) == 1:
        return replace(attempts[-1], seconds=seconds)
    worst = max(attempts, key=lambda a: (a.verdict is Verdict.FAIL, a.failure is not None))
    seen = [attempt.verdict for attempt in attempts]
    tally = ", ".join(f"{seen.count(verdict)} {verdict}" for verdict in dict.fromkeys(seen))
    return replace(worst, verdict=Verdict.FLAKY, reason=f"{tally} in {len(seen)} runs")
