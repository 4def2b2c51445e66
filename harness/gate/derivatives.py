"""What differs between two results of one test, derivative by derivative."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from harness.model.registry import Extra
from harness.model.results import CheckState, Failure, Judged, Result, Verdict


@dataclass(frozen=True, slots=True)
class Shifts:
    """Each holds the names of derivatives, with commas between."""

    broken: str
    failing_differently: str
    lost: str


def compare(old: Result, new: Result) -> Shifts:
    before, after = _before(old, new), {one.name: one for one in new.derivatives}
    broken, different, lost = [], [], []
    for name in {**before, **after}:
        was, now = before.get(name), after.get(name)
        was_checked = was is not None and was.state is not CheckState.UNCHECKED
        if now is None or now.state is CheckState.UNCHECKED:
            lost += [name] * was_checked
        elif now.state is not CheckState.FAILED:
            continue
        elif was and was.state is CheckState.FAILED:
            if was.failure and now.failure and not is_same(was.failure.signature, now.failure):
                different.append(name)
        elif was_checked or (old.derivatives and new.verdict is Verdict.FAIL):
            broken.append(name)
    return Shifts(", ".join(broken), ", ".join(different), ", ".join(lost))


def is_same(old_signature: str, failure: Failure) -> bool:
    return old_signature in (failure.signature, failure.former_signature or failure.signature)


def _before(old: Result, new: Result) -> Mapping[str, Judged]:
    """A result of the first release has no list. Its pass was for all that its notes leave out."""
    if old.derivatives or old.checks.get(Extra.GRADCHECK) is not CheckState.PASSED:
        return {one.name: one for one in old.derivatives}
    excepted = re.findall(r"(\S+) is unchecked:|was conclusive for (\S+):", "\n".join(old.notes))
    names = {one.name for one in new.derivatives} - {"".join(pair) for pair in excepted}
    return {name: Judged(name, CheckState.PASSED) for name in sorted(names)}
