"""What a campaign has seen so far, in a size that does not grow with its length."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from harness.base import codec
from harness.base.errors import Exit
from harness.fuzz.batch import State, Trial
from harness.model.results import ToolchainInfo
from harness.model.signatures import Mode

FORMAT = 1
# The row that counts every derivative once.
ALL = "all"
Column = tuple[Mode, str]


@dataclass(frozen=True, slots=True)
class Finding:
    path: Path
    state: State
    summary: str
    signature: str
    needs: str
    level: str
    # The test's.
    text: str
    # Whether its plain program fails in a real linked build.
    fails_when_linked: bool


@dataclass
class Summary:
    toolchain: ToolchainInfo
    seed: int
    programs: int = 0
    # Derivatives that were not built, since they have what a known bug needs.
    steered: int = 0
    # Failures whose turn had not come by the end.
    unexamined: int = 0
    # Failures that did not show again alone, or not under `harness run`.
    unconfirmed: int = 0
    seconds: float = 0.0
    # Empty only once a whole run has ended, so that the report of one that is killed says so.
    stopped: str = ""
    findings: list[Finding] = field(default_factory=list)
    # How often each bug was met, new or known, by the path of its test.
    sightings: Counter[Path] = field(default_factory=Counter)
    refusals: Counter[str] = field(default_factory=Counter)
    # The rows are ALL, each family and each construct.
    table: dict[str, dict[Column, Counter[State]]] = field(default_factory=dict)
    _failed_alone: set[tuple[str, Column, State]] = field(default_factory=set)

    @property
    def status(self) -> Exit:
        if self.findings:
            return Exit.FAILED
        return Exit.OK if self.totals[State.RIGHT] or self.sightings else Exit.NO_TEST_RAN

    @property
    def totals(self) -> Counter[State]:
        return sum(self.table.get(ALL, {}).values(), Counter())

    @property
    def columns(self) -> list[Column]:
        return sorted(self.table.get(ALL, ()))

    @property
    def known(self) -> dict[Path, int]:
        new = {finding.path for finding in self.findings}
        return {path: times for path, times in self.sightings.most_common() if path not in new}

    def count(self, trial: Trial, state: State, culprits: Iterable[str] = ()) -> None:
        """A failure counts against its `culprits`, or else against what has failed so by itself."""
        subject, constructs = trial.subject, trial.subject.program.constructs
        column = subject.mode, subject.program.level
        if state is State.REFUSED and trial.failure:
            self.refusals[trial.failure.signature] += 1
        if state in (State.REFUSED, State.CRASHED):
            if len(constructs) == 1:
                self._failed_alone.add((min(constructs), column, state))
            alone = (c for c in constructs if (c, column, state) in self._failed_alone)
            culprits = (*culprits, *alone)
        features = subject.features.intersection(culprits) or subject.features
        for row in {ALL, *features, *(name.partition(".")[0] for name in features)}:
            self.table.setdefault(row, {}).setdefault(column, Counter())[state] += 1

    def as_json(self) -> str:
        names = ("toolchain", "seed", "programs", "seconds", "stopped")
        counts = ("steered", "unexamined", "unconfirmed")
        document = {
            "format": FORMAT,
            **{name: codec.encode(getattr(self, name)) for name in (*names, *counts)},
            "derivatives": {state: self.totals[state] for state in State},
            "findings": [
                {**codec.encode(finding), "count": self.sightings[finding.path]}
                for finding in self.findings
            ],
            "known": [{"path": str(path), "count": times} for path, times in self.known.items()],
            "refusals": dict(self.refusals.most_common()),
            "table": [
                {"construct": row, "mode": mode, "level": level, **{s: seen[s] for s in State}}
                for row, cells in sorted(self.table.items())
                for (mode, level), seen in sorted(cells.items())
            ],
        }
        return json.dumps(document) + "\n"
