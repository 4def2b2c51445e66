"""What a result says of the toolchain, whatever the test expected of it."""

from dataclasses import dataclass
from enum import Enum, auto

from harness.model.results import CheckState, Result, Verdict
from harness.running.verdicts import NO_FAILURE

# A crashes test without `xfail` passes while the bug is there, and does not say which bug.
_CRASH_CHECK = "crash"
_NOT_FAILING = ("unexpected-success: no crash", NO_FAILURE)
_ANY_CRASH = "crash: as the test demands"
# The first release did not keep the failure that `should-fail` expects.
UNRECORDED = "a failure, as `should-fail` demands"


class State(Enum):
    WORKS = auto()
    FAILS = auto()
    SKIPPED = auto()


@dataclass(frozen=True, slots=True)
class Standing:
    state: State
    signature: str = ""
    # The test itself says that it fails.
    declared: bool = False

    @staticmethod
    def of(result: Result) -> "Standing":
        if result.verdict is Verdict.SKIP:
            return Standing(State.SKIPPED)
        if result.verdict is Verdict.PASS and result.inverted:
            return Standing(State.FAILS, result.inverted.signature, declared=True)
        if result.verdict is Verdict.PASS and set(result.checks.values()) - {CheckState.PASSED}:
            return Standing(State.FAILS, UNRECORDED, declared=True)
        if result.verdict is Verdict.PASS and result.checks.get(_CRASH_CHECK) is CheckState.PASSED:
            return Standing(State.FAILS, _ANY_CRASH, declared=True)
        if result.verdict in (Verdict.PASS, Verdict.XPASS):
            return Standing(State.WORKS)
        signature = result.failure.signature if result.failure else "no failure was recorded"
        if signature in _NOT_FAILING and result.verdict is Verdict.FAIL:
            return Standing(State.WORKS)
        return Standing(State.FAILS, signature, declared=result.verdict is Verdict.XFAIL)
