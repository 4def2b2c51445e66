"""Telling bugs apart, and reading those that earlier runs or a suite's tests already pin.

A crash is known by its signature. A wrong number has none, so it is known by its mode and by the
features that its smallest program still needs.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness import directives
from harness.base import files
from harness.base.errors import FileError
from harness.fuzz.batch import State, Trial
from harness.fuzz.likeness import Likeness
from harness.fuzz.programs import Subject
from harness.model import directive_values, registry
from harness.model.directive_values import KnownFailure
from harness.model.results import Kind
from harness.model.signatures import Mode
from harness.triage.classify import CRASH_KINDS

_NEEDS = re.compile(r"^// Needs: (forward|reverse) mode((?:, [\w.]+)*)\s*$", re.M)
# Among the features of what fails at O0 alone, so that it hides nothing in an optimised build.
DEBUG = "debug"
OF_A_RUN = (Kind.WRONG_GRADIENT, Kind.RUN_FAILURE, Kind.TIMEOUT)


@dataclass(frozen=True)
class Needs:
    mode: Mode
    features: frozenset[str]

    @staticmethod
    def of(subject: Subject) -> "Needs":
        return Needs(subject.mode, subject.features.union([DEBUG] * (subject.program.level == "0")))

    def __str__(self) -> str:
        return ", ".join((f"{self.mode} mode", *sorted(self.features)))

    def are_met_by(self, subject: Subject) -> bool:
        return self.mode is subject.mode and self.are_met_in_any_mode_by(subject)

    def are_met_in_any_mode_by(self, subject: Subject) -> bool:
        """A bug in what every program has is no excuse for a program that has more."""
        is_telling = self.features - {DEBUG} or not subject.features
        return bool(is_telling) and self.features <= Needs.of(subject).features


@dataclass(frozen=True)
class Bug:
    # The test that pins it.
    path: Path
    # Any of them shows it.
    needs: tuple[Needs, ...]
    crashes: tuple[KnownFailure, ...] = ()
    # For a wrong result whose test does not say what it needs.
    likeness: Likeness | None = None

    def explains(self, trial: Trial) -> bool:
        if trial.failure:
            return any(crash.matches(trial.failure) for crash in self.crashes)
        return not self.crashes and any(needs.are_met_by(trial.subject) for needs in self.needs)

    def resembles(self, smallest: Trial) -> bool:
        """For a shrunk program, whose mode no longer counts: many faults are in both."""
        if smallest.state is not State.WRONG:
            return self.explains(smallest)
        if self.likeness:
            return self.likeness.fits(smallest.subject)
        is_twin = any(needs.are_met_in_any_mode_by(smallest.subject) for needs in self.needs)
        return is_twin and not self.crashes


@dataclass
class Ledger:
    """It only grows, and the earliest match wins. So it may be read while it is added to."""

    bugs: list[Bug] = field(default_factory=list)

    def explanation(self, trial: Trial) -> Bug | None:
        return next((bug for bug in self.bugs if bug.explains(trial)), None)

    def likeness(self, smallest: Trial) -> Bug | None:
        return next((bug for bug in self.bugs if bug.resembles(smallest)), None)


def read(paths: Sequence[Path], applies: Callable[[KnownFailure], bool]) -> list[Bug]:
    """From tests, and folders of them; the most exact pin of a crash first. Raises FileError."""
    found: list[Bug] = []
    for given in paths:
        if not given.exists():
            raise FileError(given, None, "no such file or folder")
        if not (given.is_dir() or registry.language_of(given)):
            raise FileError(given, None, "not a test, nor a folder of tests")
        for path in sorted(given.rglob("*")) if given.is_dir() else [given]:
            if registry.language_of(path) and path.is_file() and b"xfail" in files.read_bytes(path):
                found += _pinned(path, applies)
    return sorted(found, key=lambda bug: -sum(len(crash.text) for crash in bug.crashes))


def _pinned(path: Path, applies: Callable[[KnownFailure], bool]) -> Iterator[Bug]:
    text = files.read_text(path)
    found = directives.parse(text, path)
    pins = [directive_values.known_failure(pin.value) for pin in found.all("xfail")]
    pins = list(filter(applies, pins))
    needs = tuple(Needs(Mode(m[1]), frozenset(m[2].split(", ")[1:])) for m in _NEEDS.finditer(text))
    crashes = [pin for pin in pins if is_crash(pin.kind, pin.text)]
    yield from (Bug(path, needs, (crash,)) for crash in crashes)
    if any(pin.kind in OF_A_RUN and pin not in crashes for pin in pins):
        if needs:
            yield Bug(path, needs)
        elif path.suffix == ".rs" and found.has("gradcheck"):
            yield Bug(path, (), likeness=Likeness.of(text))


def is_crash(kind: Kind, signature: str) -> bool:
    """A derivative that never returns is a timeout too."""
    return kind in CRASH_KINDS or (kind is Kind.TIMEOUT and "compiler" in signature)
