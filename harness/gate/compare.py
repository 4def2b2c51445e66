"""What differs between two runs, test by test. Whether that is acceptable is for rules.py."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from harness.base import limits
from harness.base.errors import FileError
from harness.base.text import count, one_line
from harness.gate import derivatives
from harness.gate.standing import UNRECORDED, Standing, State
from harness.model import results
from harness.model.registry import Extra
from harness.model.results import CheckState, Result, Run, ToolchainInfo, Verdict
from harness.running import shards


class Change(StrEnum):
    """The gravest first."""

    NEWLY_FAILING = "newly failing"
    FAILING_DIFFERENTLY = "failing differently"
    NEWLY_SKIPPED = "newly skipped"
    CHECK_LOST = "no longer checked"
    REMOVED = "removed"
    FIXED = "fixed"
    NEWLY_RUN = "newly run"
    ADDED = "added"
    IR_CHANGED = "same verdict, different IR"


@dataclass(frozen=True, slots=True)
class Difference:
    id: str
    change: Change
    old: Result | None
    new: Result | None
    remark: str = ""
    # The derivatives that the new run looked for, and no longer checks.
    lost: str = ""

    @property
    def edited(self) -> bool:
        return bool(self.old and self.new and _edited(self.old, self.new))

    @property
    def was(self) -> str:
        return Standing.of(self.old).signature if self.old else ""

    @property
    def now(self) -> str:
        return Standing.of(self.new).signature if self.new else ""

    def ir_diff(self) -> str:
        """Empty unless both runs kept the derivative's IR, and it differs."""
        old, new = (result.derivative_ir if result else None for result in (self.old, self.new))
        if old is None or new is None or old == new:
            return ""
        most = limits.DIFFED_IR_LINES
        before, after = old.split("\n"), new.split("\n")
        lines = list(difflib.unified_diff(before[:most], after[:most], "old", "new", lineterm=""))
        if max(len(before), len(after)) > most:
            lines.append(f"[only the first {most} lines were compared]")
        return "\n".join(lines)


@dataclass(frozen=True, slots=True)
class ToolchainChange:
    what: str
    old: str
    new: str


@dataclass(frozen=True, slots=True)
class Comparison:
    # None where there is no baseline.
    old: Run | None
    new: Run
    differences: tuple[Difference, ...]
    # The ids that fail in both runs, in the same way.
    still_failing: tuple[str, ...]
    toolchain: tuple[ToolchainChange, ...]
    warnings: tuple[str, ...]


def read_whole(path: Path) -> Run:
    """Raises FileError for a part of a run, which would hide whatever it did not reach."""
    run = results.read_run(path)
    if run.stopped:
        raise FileError(path, None, f"not a whole run: it was {run.stopped}")
    if run.shard and run.shard.count > 1:
        cause = f"not a whole run: it is only shard {run.shard.index}/{run.shard.count}"
        raise FileError(path, None, f"{cause}; `harness merge` joins all the shards")
    return shards.merge([(path, run)]) if run.shard else run


def compare(old: Run | None, new: Run) -> Comparison:
    before = {test.id: test for test in old.tests} if old else {}
    after = {test.id: test for test in new.tests}
    differences, still_failing = [], []
    for name in sorted(before.keys() | after.keys()):
        was, now = before.get(name), after.get(name)
        found = _change(was, now)
        if found and (old or found[0] is not Change.ADDED):
            lost = derivatives.compare(was, now).lost if was and now and now.derivatives else ""
            differences.append(Difference(name, found[0], was, now, found[1], lost))
        unchanged = not found or found[0] is Change.IR_CHANGED
        if unchanged and now and Standing.of(now).state is State.FAILS:
            still_failing.append(name)
    differences.sort(key=lambda difference: list(Change).index(difference.change))
    edited = [name for name in after if name in before and _edited(before[name], after[name])]
    return Comparison(
        old,
        new,
        tuple(differences),
        tuple(still_failing),
        toolchain_changes(old.toolchain, new.toolchain) if old else (),
        tuple(_warnings(old, new, edited)) if old else (),
    )


def _change(old: Result | None, new: Result | None) -> tuple[Change, str] | None:
    if new is None:
        return Change.REMOVED, ""
    now = Standing.of(new)
    undeclared = now.state is State.FAILS and not now.declared
    flaky = f"flaky: {new.reason}" if new.verdict is Verdict.FLAKY else ""
    if old is None:
        if undeclared:
            return Change.NEWLY_FAILING, flaky or "no earlier result"
        if now.state is State.WORKS and new.verdict is not Verdict.PASS:
            return Change.FIXED, _why_unexpected(new)
        return Change.ADDED, new.verdict

    was, shifts = Standing.of(old), derivatives.compare(old, new)
    is_unedited = old.test_hash and old.test_hash == new.test_hash
    was_inverted = was.signature == UNRECORDED or (old.verdict is Verdict.PASS and is_unedited)
    if new.inverted and was_inverted and not old.inverted:
        was = now
    if was.state is State.SKIPPED and undeclared:
        return Change.NEWLY_FAILING, flaky or "it was skipped"
    if was.state is State.WORKS and now.state is State.FAILS:
        return Change.NEWLY_FAILING, flaky or ("the test expects it" if now.declared else "")
    if was.state is not State.SKIPPED and now.state is State.SKIPPED:
        return Change.NEWLY_SKIPPED, new.reason
    if was.state is now.state is State.FAILS:
        failure = new.failure or new.inverted
        if was.signature != now.signature and not (
            failure and derivatives.is_same(was.signature, failure)
        ):
            return Change.FAILING_DIFFERENTLY, flaky
        # A result names its first failure only, and a second may have come behind it.
        if broken := _checks(old, new, {CheckState.PASSED}, {CheckState.FAILED}):
            return Change.FAILING_DIFFERENTLY, f"{broken} fails too, and used to pass"
    if shifts.broken:
        return Change.NEWLY_FAILING, f"{shifts.broken} went wrong"
    if shifts.failing_differently:
        return Change.FAILING_DIFFERENTLY, f"in {shifts.failing_differently}"
    # Before FIXED: a failure that is no longer looked for has not been mended.
    ran, did_not = {CheckState.PASSED, CheckState.FAILED}, {CheckState.UNCHECKED}
    if lost := _checks(old, new, ran, did_not):
        return Change.CHECK_LOST, f"{lost} used to run"
    if shifts.lost:
        return Change.CHECK_LOST, f"{shifts.lost} used to be checked"
    if was.state is State.FAILS and now.state is State.WORKS:
        by_luck = "it was flaky, and may be still" if old.verdict is Verdict.FLAKY else ""
        return Change.FIXED, _why_unexpected(new) or by_luck
    if was.state is State.SKIPPED and now.state is not State.SKIPPED:
        return Change.NEWLY_RUN, new.verdict
    both_kept = old.derivative_ir is not None and new.derivative_ir is not None
    return (Change.IR_CHANGED, "") if both_kept and old.derivative_ir != new.derivative_ir else None


def _why_unexpected(working: Result) -> str:
    return working.reason or (working.failure.summary if working.failure else "")


def _checks(old: Result, new: Result, before: set[CheckState], after: set[CheckState]) -> str:
    return ", ".join(
        name
        for name, state in old.checks.items()
        if state in before and new.checks.get(name, CheckState.UNCHECKED) in after
    )


def _edited(old: Result, new: Result) -> bool:
    return bool(old.test_hash and new.test_hash) and old.test_hash != new.test_hash


def toolchain_changes(old: ToolchainInfo, new: ToolchainInfo) -> tuple[ToolchainChange, ...]:
    pairs = [("name", old.name, new.name)]
    # A file with the least that the format allows has none of these.
    if old.kind and new.kind:
        pairs += [("kind", old.kind, new.kind), ("origin", old.origin, new.origin)]
        pairs += [
            (feature, _yes_or_no(feature in old.features), _yes_or_no(feature in new.features))
            for feature in sorted({*old.features, *new.features})
        ]
    if old.versions and new.versions:
        pairs[1:1] = [
            (tool, old.versions.get(tool, "none"), new.versions.get(tool, "none"))
            for tool in {**old.versions, **new.versions}
        ]
    pairs.append(("fingerprint", old.fingerprint, new.fingerprint))
    return tuple(ToolchainChange(*pair) for pair in pairs if pair[1] != pair[2])


def _yes_or_no(present: bool) -> str:
    return "yes" if present else "no"


def _warnings(old: Run, new: Run, edited: list[str]) -> Iterator[str]:
    if edited:
        some = ", ".join(edited[:3]) + (", ..." if len(edited) > 3 else "")
        yield f"the runs used different versions of {count(len(edited), 'test')}: {one_line(some)}"
    if old.harness and new.harness and old.harness != new.harness:
        yield f"the runs used harness {old.harness} and {new.harness}, whose signatures may differ"
    blind = {
        test.id
        for test in old.tests
        if not test.derivatives and test.checks.get(Extra.GRADCHECK) is CheckState.FAILED
    }
    if unsure := [
        test.id
        for test in new.tests
        if test.id in blind
        and test.verdict is Verdict.FAIL
        and sum(one.state is CheckState.FAILED for one in test.derivatives) > 1
    ]:
        yield f"the old run names only the first wrong derivative of {one_line(', '.join(unsure))}"
    if old.filecheck and new.filecheck and old.filecheck != new.filecheck:
        yield f"the old run used {old.filecheck}, and the new one {new.filecheck}"
