"""Which differences fail a comparison, and which more of them fail the gate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.base.errors import Exit
from harness.base.text import count
from harness.gate.compare import Change, Comparison, Difference
from harness.model.results import CheckState, Kind, Result, Run, Verdict

_REGRESSIONS = (Change.NEWLY_FAILING, Change.FAILING_DIFFERENTLY)
_LOSSES = (Change.NEWLY_SKIPPED, Change.CHECK_LOST, Change.REMOVED)
_NO_ENZYME = "no test that needs Enzyme ran"


@dataclass(frozen=True, slots=True)
class Ruling:
    comparison: Comparison
    status: Exit
    # One line, for the end of a log and the top of a page.
    conclusion: str
    blocking: tuple[Difference, ...] = ()


def of_comparison(comparison: Comparison) -> Ruling:
    regressions = tuple(d for d in comparison.differences if d.change in _REGRESSIONS or d.lost)
    if regressions:
        return Ruling(comparison, Exit.FAILED, f"regression: {_tally(regressions)}", regressions)
    before = {test.id for test in comparison.old.tests if _ran(test)} if comparison.old else set()
    if not any(_ran(test) and test.id in before for test in comparison.new.tests):
        return Ruling(comparison, Exit.NO_TEST_RAN, "nothing to compare: no test ran in both")
    conclusion = "no regression"
    if losses := [d for d in comparison.differences if _is_loss(d)]:
        conclusion += f" in what ran, but {_tally(losses)}"
    return Ruling(comparison, Exit.OK, conclusion)


def of_gate(comparison: Comparison) -> Ruling:
    blocking = tuple(d for d in comparison.differences if d.change in _REGRESSIONS or _is_loss(d))
    causes = [_tally(blocking)] if blocking else []
    if denied := comparison.new.denied_skips:
        causes.append(f"--deny-skips, and {denied} skipped")
    if not exercised_enzyme(comparison.new):
        causes.append(_NO_ENZYME)
    if causes:
        status = Exit.FAILED if blocking or denied else Exit.NO_TEST_RAN
        return Ruling(comparison, status, f"gate failed: {'; '.join(causes)}", blocking)
    ran = count(sum(map(_ran, comparison.new.tests)), "test")
    known = count(len(comparison.still_failing), "known failure")
    against = known if comparison.old else "no baseline to compare with"
    return Ruling(comparison, Exit.OK, f"gate passed: {ran} ran, with {against}")


def accepted(ruling: Ruling) -> Ruling:
    """`ruling` once its run has become the baseline."""
    conclusion = f"baseline updated with {count(len(ruling.comparison.new.tests), 'test')}"
    if ruling.blocking:
        conclusion += f", accepting {_tally(ruling.blocking)}"
    return replace(ruling, status=Exit.OK, conclusion=conclusion, blocking=())


def exercised_enzyme(run: Run) -> bool:
    # A file that another program wrote need not say which of its tests need Enzyme.
    says = bool(run.harness) or any(test.needs_enzyme for test in run.tests)
    return any(
        _ran(test)
        and (test.needs_enzyme or not says)
        and not (test.failure and test.failure.kind in (Kind.BAD_TEST, Kind.TOOLCHAIN))
        for test in run.tests
    )


def _ran(test: Result) -> bool:
    return test.verdict is not Verdict.SKIP


def _is_loss(difference: Difference) -> bool:
    old = difference.old
    if difference.change not in _LOSSES or old is None:
        return False
    states = {*old.checks.values(), *(one.state for one in old.derivatives)}
    return _ran(old) or bool(states - {CheckState.UNCHECKED})


def _tally(differences: Sequence[Difference]) -> str:
    seen = Counter(difference.change for difference in differences)
    return ", ".join(f"{number} {change}" for change, number in seen.items())
