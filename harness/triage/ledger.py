"""The distinct failures of one log, and the tests that met each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from harness.base import limits
from harness.base.text import one_line
from harness.model.results import Failure, Kind
from harness.triage import frames as traces
from harness.triage.rules import Role
from harness.triage.scan import CRASH_KINDS, Finding

MOST_FAILURES = limits.LOG_FAILURES
_VAGUER = (Role.TROUBLE, Role.RUMOUR, Role.SUMMARY)
# These sum up a test that expects errors, so its errors are not why it failed.
_MISMATCHES = {Kind.SNAPSHOT_MISMATCH, Kind.ANNOTATION_MISMATCH}
# A summary of these kinds is news, unless its own cause was found. Any cause outranks the others.
_EXPLAINED_BY = {
    Kind.SIGNAL: CRASH_KINDS | {Kind.RUN_FAILURE, Kind.TOOLCHAIN},
    Kind.TOOLCHAIN: frozenset({Kind.TOOLCHAIN}),
}


@dataclass(frozen=True, slots=True)
class Entry:
    """One distinct failure in a log."""

    failure: Failure
    # Where it first appears.
    line: int
    count: int = 1
    tests: tuple[str, ...] = ()


def unexplained(asides: Iterable[Finding], kinds: set[Kind]) -> list[Finding]:
    """Of the lines that give no cause, those that failures of these `kinds` do not account for."""
    ranked = sorted(
        asides, key=lambda one: (one.kind is Kind.UNRECOGNISED, _VAGUER.index(one.role))
    )
    news = [one for one in ranked if not kinds & _EXPLAINED_BY.get(one.kind, kinds)]
    gravest = [one for one in news if one.kind in _EXPLAINED_BY]
    return gravest or ([] if kinds else news[:1])


def why_it_failed(found: Sequence[Finding]) -> list[Finding]:
    """Of all that one test printed, the innermost cause; or each, where they are unrelated."""
    causes = [one for one in found if not one.role.is_aside]
    kinds = {one.kind for one in causes}
    if kinds - {Kind.COMPILE_ERROR} or any(one.kind in _MISMATCHES for one in found):
        causes = [one for one in causes if one.kind is not Kind.COMPILE_ERROR]
    first: dict[object, Finding] = {}
    for one in causes:
        is_distinct = one.kind in CRASH_KINDS and not (one.vague and one.kind is Kind.SIGNAL)
        first.setdefault(one.signature if is_distinct else one.kind, one)
    # That it failed is known already.
    plain = (Role.SUMMARY, Kind.UNRECOGNISED)
    asides = [one for one in found if one.role.is_aside and (one.role, one.kind) != plain]
    return [*first.values(), *unexplained(asides, {one.kind for one in causes})]


def passed_over(found: Sequence[Finding]) -> list[Finding]:
    """What `why_it_failed` leaves out, and yet may be another failure if the test had ended."""
    chosen = why_it_failed(found)
    kinds = {one.kind for one in chosen}
    # One test may well print several of these.
    several = kinds & {Kind.CHECK_MISMATCH, Kind.COMPILE_ERROR}
    several |= {Kind.COMPILE_ERROR} if kinds & _MISMATCHES else set()
    sure = (one for one in found if one.role not in (Role.SUMMARY, Role.RUMOUR))
    return [one for one in sure if one not in chosen and one.kind not in several]


class Ledger:
    def __init__(self) -> None:
        self.left_out = 0
        self._entries: dict[object, Entry] = {}
        self._tests: dict[object, dict[str, None]] = {}
        # Tests that are known to have failed: with what stands in for a cause, until one is found.
        self._failed: dict[str, Finding | None] = {}

    @property
    def kinds(self) -> set[Kind]:
        stand_ins = {finding.kind for finding in self._failed.values() if finding}
        return stand_ins | {entry.failure.kind for entry in self._entries.values()}

    def is_explained(self, test: str) -> bool:
        return test in self._failed and self._failed[test] is None

    def stand_in(self, test: str) -> Finding | None:
        return self._failed.get(test)

    def fails(self, test: str, stand_in: Finding) -> None:
        if len(self._failed) < limits.LOG_TESTS:
            self._failed.setdefault(test, stand_in)
        else:
            self.left_out += test not in self._failed

    def add(self, found: Finding, test: str = "") -> None:
        # Two crashes without backtraces may well be two bugs.
        is_bare = found.kind is Kind.SIGNAL and found.vague
        key = (found.line if is_bare else None, found.signature)
        failure = Failure(found.kind, found.signature, found.summary, traces.shown(found.frames))
        if known := self._entries.get(key):
            fuller = failure if failure.frames and not known.failure.frames else known.failure
            self._entries[key] = Entry(fuller, min(known.line, found.line), known.count + 1)
        elif len(self._entries) < MOST_FAILURES:
            self._entries[key] = Entry(failure, found.line)
        else:
            self.left_out += 1
        if test in self._failed or (test and len(self._failed) < limits.LOG_TESTS):
            if key in self._entries:
                self._tests.setdefault(key, {})[test] = None
            self._failed[test] = None

    def entries(self) -> tuple[Entry, ...]:
        for test, stand_in in list(self._failed.items()):
            if stand_in:
                self.add(stand_in, test)
        named = (_named(entry, [*self._tests.get(key, ())]) for key, entry in self._entries.items())
        return tuple(sorted(named, key=lambda entry: entry.line))


def _named(entry: Entry, tests: list[str]) -> Entry:
    if not tests:
        return entry
    others = f" and {len(tests) - 1} more" if len(tests) > 1 else ""
    summary = f"{one_line(tests[0], 120)}{others}: {entry.failure.summary}"
    return replace(entry, failure=replace(entry.failure, summary=summary), tests=tuple(tests))
