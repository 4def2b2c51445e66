"""What a result says of the toolchain, whatever the test expected of it."""

from dataclasses import dataclass
from enum import Enum, auto

from harness.model.results import CheckState, Result, Verdict

# A crashes test without `xfail` passes while the bug is there, and does not say which bug.
_CRASH_CHECK = "crash"
_NO_CRASH = "unexpected-success: no crash"
_ANY_CRASH = "crash: as the test demands"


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
        if result.verdict is Verdict.PASS and result.checks.get(_CRASH_CHECK) is CheckState.PASSED:
            return Standing(State.FAILS, _ANY_CRASH, declared=True)
        if result.verdict in (Verdict.PASS, Verdict.XPASS):
            return Standing(State.WORKS)
        signature = result.failure.signature if result.failure else "no failure was recorded"
        if signature == _NO_CRASH and result.verdict is Verdict.FAIL:
            return Standing(State.WORKS)
        return Standing(State.FAILS, signature, declared=result.verdict is Verdict.XFAIL)
