"""A case's snapshots: each compared, or under --bless rewritten once the case has earned it."""

import os
import threading
from dataclasses import replace
from pathlib import Path

from harness import cases
from harness.base import limits, memo
from harness.base.errors import FileError
from harness.base.process import Outcome
from harness.job import Job
from harness.model import directive_values
from harness.model.results import Evidence, Failure, Kind, Style
from harness.modes.output.snapshots import Snapshot

_claiming = threading.Lock()


class Recorder:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._pending: list[Snapshot] = []
        pins = (
            directive_values.known_failure(pin.value) for pin in job.case.directives.all("xfail")
        )
        # Why a mismatch is not to be blessed. A mode may give a reason of its own.
        self.refusal = ""
        if any(pin.kind is Kind.SNAPSHOT_MISMATCH for pin in pins):
            self.refusal = "`xfail` expects this mismatch"

    def compare(self, *snapshots: Snapshot) -> Failure | None:
        """The first mismatch, with the evidence of all. Under --bless they are put by instead."""
        if self._job.options.bless and not self.refusal:
            self._pending += snapshots
            return None
        failures = [failure for one in snapshots if (failure := one.mismatch())]
        if not failures:
            return None
        if self.refusal:
            remedy = Evidence("--bless leaves it alone", self.refusal)
        else:
            remedy = Evidence("to accept it", self._job.command_line("--bless"), Style.COMMAND)
        diffs = (evidence for failure in failures for evidence in failure.evidence)
        return replace(failures[0], evidence=(*diffs, remedy))

    def commit(self) -> tuple[tuple[Path, ...], Failure | None]:
        """Blesses what was put by. Returns the files that changed, and why the rest did not."""
        changed: list[Path] = []
        try:
            for snapshot in self._pending:
                self._claim(snapshot)
                if _is_stale(snapshot):
                    changed += snapshot.bless()
        except FileError as error:
            return tuple(changed), Failure.of_file(error)
        return tuple(changed), None

    def _claim(self, snapshot: Snapshot) -> None:
        """Cases that share a file must agree on it, or each would undo the other's blessing."""
        claim = self._job.shared_folder / f"blessed-{memo.digest(snapshot.path)[:16]}"
        wanted = memo.digest(snapshot.actual)
        with _claiming:
            if not claim.exists():
                claim.write_bytes(os.fsencode(f"{wanted} {self._job.case.id}"))
            digest, _, owner = os.fsdecode(claim.read_bytes()).partition(" ")
        if digest != wanted:
            cause = f"cannot bless it: {owner} needs other contents in it"
            raise FileError(cases.shown(snapshot.path), None, cause)


def _is_stale(snapshot: Snapshot) -> bool:
    try:
        if snapshot.mismatch():
            return True
    except FileError:
        return True
    return not (snapshot.actual or snapshot.fallback) and snapshot.path.exists()


def was_cut(outcome: Outcome, stream: str) -> bool:
    return outcome.truncated and len(stream.encode()) > limits.KEPT_OUTPUT_BYTES


def too_long(subject: str) -> Failure:
    summary = f"{subject} is over {limits.in_units(limits.KEPT_OUTPUT_BYTES)}, too long to compare"
    return Failure(Kind.SNAPSHOT_MISMATCH, f"{Kind.SNAPSHOT_MISMATCH}: {summary}", summary)
