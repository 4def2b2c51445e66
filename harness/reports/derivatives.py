"""What the gradient check found, in words that every report shares."""

from collections import Counter
from collections.abc import Sequence

from harness.base.text import count
from harness.model.results import CheckState, Judged, Result

_AT_FAULT = {"compiler": "the compiler", "source": "the source", "test": "the activities"}


def place(test: Result, judged: Judged) -> str:
    path = judged.path or test.path
    return f"{path}:{judged.line}" if judged.line else path


def place_of_failure(test: Result) -> tuple[str, int | None]:
    """The file and the line. A derivative may be declared in another file than the test's own."""
    if (failure := test.failure) is None:
        return test.path, None
    own = (d for d in test.derivatives if d.failure and d.failure.signature == failure.signature)
    if (judged := next(own, None)) and judged.path:
        return judged.path, judged.line
    return test.path, failure.line


def state(judged: Judged) -> str:
    return "waived" if judged.waived else str(judged.state)


def sizes(found: Sequence[int]) -> str:
    if not found or min(found) == max(found):
        return count(found[0], "input") if found else ""
    return f"{min(found):,} to {max(found):,} inputs"


def remark(judged: Judged) -> str:
    """What was checked, or why not, or what is wrong."""
    if judged.state is not CheckState.PASSED:
        blamed = _AT_FAULT.get(judged.blame)
        return judged.reason + (f"; the fault is in {blamed}" if blamed else "")
    return ", ".join(_facts([judged])) + ("; its Jacobian is all zeros" if judged.all_zero else "")


def _facts(passed: Sequence[Judged]) -> list[str]:
    doubtful = sum(judged.inconclusive for judged in passed)
    reached, total = (sum(d.branches[at] for d in passed if len(d.branches) == 2) for at in (0, 1))
    unmeasured = sum(not judged.branches for judged in passed)
    facts = [
        count(sum(judged.points for judged in passed), "point")
        + (f" ({doubtful:,} more inconclusive)" if doubtful else ""),
        sizes([size for judged in passed for size in judged.sizes]),
        f"{reached:,} of {total:,} branches" if total else "",
    ]
    if unmeasured:
        facts.append("branches not measured" + (f" for {unmeasured}" if len(passed) > 1 else ""))
    return list(filter(None, facts))


def summary(tests: Sequence[Result]) -> list[str]:
    """One line for a whole run, or none if it found no derivative."""
    every = [judged for test in tests for judged in test.derivatives]
    passed = [judged for judged in every if judged.state is CheckState.PASSED]
    others = Counter(state(judged) for judged in every if judged.state is not CheckState.PASSED)
    right = f"{count(len(passed), 'derivative')} passed"
    right += f" at {', '.join(_facts(passed))}" if passed else ""
    parts = [right, *(f"{number} {name}" for name, number in sorted(others.items()))]
    return [f"gradcheck: {'; '.join(parts)}"] if every else []
