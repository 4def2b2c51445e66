"""One account from all of a codegen test's checks: did the IR drift, or is it miscompiled?"""

from collections.abc import Sequence
from dataclasses import replace

from harness.job import Findings
from harness.model.registry import Extra
from harness.model.results import Check, CheckState, Evidence, Failure, Kind

# Causes before their symptoms. Any other kind ranks just above a mismatch.
_MOST_TELLING_FIRST = (
    Kind.BAD_TEST,
    Kind.NOT_DIFFERENTIATED,
    Kind.INVALID_IR,
    Kind.WRONG_GRADIENT,
    Kind.RUN_FAILURE,
)


def conclude(parts: Sequence[Findings]) -> Findings:
    checks = tuple(check for part in parts for check in part.checks)
    found = [part.failure for part in parts] + [check.failure for check in checks]
    derivatives = tuple(one for part in parts for one in part.derivatives)
    found += [one.failure for one in derivatives]
    failures = sorted(dict.fromkeys(filter(None, found)), key=_rank)
    return Findings(
        checks,
        _lead(failures, checks) if failures else None,
        tuple(name for part in parts for name in part.not_applicable),
        tuple(note for part in parts for note in part.notes),
        tuple(path for part in parts for path in part.blessed),
        derivatives=derivatives,
    )


def _rank(failure: Failure) -> int:
    if failure.kind in _MOST_TELLING_FIRST:
        return _MOST_TELLING_FIRST.index(failure.kind)
    return len(_MOST_TELLING_FIRST) + (failure.kind is Kind.CHECK_MISMATCH)


def _lead(failures: Sequence[Failure], checks: Sequence[Check]) -> Failure:
    """The first failure, with the others as its evidence."""
    first, *others = failures
    evidence = list(first.evidence)
    for other in others:
        evidence += [Evidence(f"also {other.kind}", other.summary), *other.evidence]
    remark = _remark({failure.kind for failure in failures}, checks)
    summary = f"{remark}: {first.summary}" if remark else first.summary
    return replace(first, summary=summary, evidence=tuple(dict.fromkeys(evidence)))


def _remark(kinds: set[Kind], checks: Sequence[Check]) -> str:
    """What the numbers say about a failed FileCheck."""
    if Kind.CHECK_MISMATCH not in kinds:
        return ""
    if Kind.WRONG_GRADIENT in kinds:
        return "the gradients are wrong"
    if len(kinds) > 1:
        return ""
    passed = {check.name for check in checks if check.state is CheckState.PASSED}
    if Extra.GRADCHECK in passed:
        return "the IR changed; the gradients are right"
    if Extra.EXECUTE in passed:
        return "the IR changed; `main` still succeeds, but no gradient was checked"
    return ""
