"""Finding, in a row of toolchains, where one failure came or went."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise

from harness.base.errors import Exit, HarnessError
from harness.gate.standing import Standing, State
from harness.model.results import Kind, Result

# Runs the cases with these ids on the toolchain with this name.
Probe = Callable[[str, Sequence[str]], Mapping[str, "Sighting"]]


class Seen(StrEnum):
    PASSES = "passes"
    FAILS = "fails"
    SKIPPED = "skipped"
    MISSING = "missing"
    UNUSABLE = "unusable"


@dataclass(frozen=True, slots=True)
class Sighting:
    toolchain: str
    seen: Seen
    # A failure's signature, or why there is no verdict.
    detail: str = ""

    @staticmethod
    def of(toolchain: str, result: Result) -> "Sighting":
        standing = Standing.of(result)
        if standing.state is State.SKIPPED:
            return Sighting(toolchain, Seen.SKIPPED, result.reason)
        if result.failure and result.failure.kind is Kind.TOOLCHAIN:
            return Sighting(toolchain, Seen.UNUSABLE, result.failure.summary)
        seen = Seen.PASSES if standing.state is State.WORKS else Seen.FAILS
        return Sighting(toolchain, seen, standing.signature)

    @property
    def has_verdict(self) -> bool:
        return self.seen in (Seen.PASSES, Seen.FAILS)


class Turn(StrEnum):
    BROKE = "broke"
    FIXED = "fixed"
    # One failure gave way to another, which may hide it.
    CHANGED = "changed"


@dataclass(frozen=True, slots=True)
class Finding:
    test: str
    signature: str
    turn: Turn
    before: Sighting
    after: Sighting
    # Those between the two that were stepped over. The change may be in any of them.
    undecided: tuple[Sighting, ...]
    # Those between the two that an interrupted search did not reach.
    untried: tuple[str, ...]
    # Cases of the same file that also differ between the ends.
    other_cases: tuple[str, ...]


class NoChange(HarnessError):
    status = Exit.FAILED


class NoVerdict(HarnessError):
    def __init__(self, sightings: Iterable[Sighting]) -> None:
        super().__init__("fewer than two of the toolchains gave a verdict on the test")
        seen = {sighting.seen for sighting in sightings}
        self.status = Exit.TOOLCHAIN if seen & {Seen.MISSING, Seen.UNUSABLE} else Exit.NO_TEST_RAN


class Search:
    """Assumes that the failure comes or goes once between the two ends."""

    def __init__(
        self, toolchains: Sequence[str], ids: Sequence[str], probe: Probe, text: str = ""
    ) -> None:
        """Tries the ends. `text` is part of the signature to follow, else the newest failure's."""
        self._toolchains, self._ids, self._probe, self._text = toolchains, ids, probe, text
        self._seen: dict[int, Mapping[str, Sighting]] = {}
        differing = self._open()
        self._test, self._others = differing[0], differing[1:]
        self._ids = [self._test]
        self._low, self._high = self._ends(self._test)
        self._signature = self._followed(self._at(self._low), self._at(self._high))

    def step(self) -> bool:
        """Tries one more toolchain. False when none is left to try."""
        tried = [at for at in sorted(self._seen) if self._low <= at <= self._high]
        start, end = max(pairwise(tried), key=lambda gap: gap[1] - gap[0])
        if end - start < 2:
            return False
        self._look((start + end) // 2)
        self._narrow((start + end) // 2)
        return True

    @property
    def finding(self) -> Finding:
        """As far as the search has come."""
        before, after = self._at(self._low), self._at(self._high)
        turn = Turn.BROKE if before.seen is Seen.PASSES else Turn.CHANGED
        between = range(self._low + 1, self._high)
        return Finding(
            self._test,
            self._signature,
            Turn.FIXED if after.seen is Seen.PASSES else turn,
            before,
            after,
            tuple(self._at(at) for at in between if at in self._seen),
            tuple(self._toolchains[at] for at in between if at not in self._seen),
            tuple(self._others),
        )

    def _open(self) -> list[str]:
        """Moves each end inwards until it has a verdict. Returns the ids whose ends differ."""
        positions = range(len(self._toolchains))
        for order in (positions, reversed(positions)):
            for at in order:
                if any(sighting.has_verdict for sighting in self._look(at).values()):
                    break
        ends = {
            name: [self._seen[at][name] for at in self._ends(name)]
            for name in self._ids
            if len(self._with_verdict(name)) > 1
        }
        if not ends:
            raise NoVerdict(s for seen in self._seen.values() for s in seen.values())
        if differing := [name for name, (old, new) in ends.items() if self._followed(old, new)]:
            return differing
        old, new = next(iter(ends.values()))
        how = "does the same"
        if self._text:
            how = f"{'has' if self._text in old.detail else 'lacks'} the failure `{self._text}`"
        raise NoChange(f"nothing to bisect: the test {how} on {old.toolchain} and {new.toolchain}")

    def _followed(self, old: Sighting, new: Sighting) -> str:
        """The signature that one end has and the other lacks, if there is one."""
        if self._text:
            having = [end for end in (old, new) if self._text in end.detail]
            return having[0].detail if len(having) == 1 else ""
        return "" if old.detail == new.detail else new.detail or old.detail

    def _has_it(self, sighting: Sighting) -> bool:
        same = self._text in sighting.detail if self._text else sighting.detail == self._signature
        return sighting.seen is Seen.FAILS and same

    def _narrow(self, at: int) -> None:
        sighting, low_has_it = self._at(at), self._has_it(self._at(self._low))
        without = self._at(self._high if low_has_it else self._low)
        # Another failure may hide this one, so it decides nothing, unless it is that end's own.
        like_that_end = replace(sighting, toolchain=without.toolchain) == without
        if self._has_it(sighting) or sighting.seen is Seen.PASSES or like_that_end:
            if self._has_it(sighting) == low_has_it:
                self._low = at
            else:
                self._high = at

    def _look(self, at: int) -> Mapping[str, Sighting]:
        if at not in self._seen:
            self._seen[at] = self._probe(self._toolchains[at], self._ids)
        return self._seen[at]

    def _at(self, at: int) -> Sighting:
        return self._seen[at][self._test]

    def _with_verdict(self, name: str) -> list[int]:
        return sorted(at for at, seen in self._seen.items() if seen[name].has_verdict)

    def _ends(self, name: str) -> tuple[int, int]:
        decided = self._with_verdict(name)
        return decided[0], decided[-1]
