"""What earlier runs showed: how long each case took, and which failed."""

import contextlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.base import codec, files, memo
from harness.cases import Case
from harness.model.results import Result, Verdict


@dataclass(frozen=True)
class _Past:
    seconds: Mapping[str, float] = field(default_factory=dict)
    failed: tuple[str, ...] = ()


class History:
    def __init__(self, selected: Sequence[Case]) -> None:
        self._cases = selected
        self._past = {root: _read(root) for root in {case.place.root for case in selected}}

    def failed(self) -> list[Case]:
        failed = {root: set(past.failed) for root, past in self._past.items()}
        # A file that was a bad test had one case, without a revision.
        return [
            case
            for case in self._cases
            if {case.id, case.id.rpartition("#")[0]} & failed[case.place.root]
        ]

    def slowest_first(self) -> list[Case]:
        """So that no core idles at the end. One that has never run may be slow."""
        never = float("inf")
        return sorted(self._cases, key=lambda c: -self._past[c.place.root].seconds.get(c.id, never))

    def record(self, results: Iterable[Result]) -> None:
        by_id = {result.id: result for result in results if result.verdict is not Verdict.SKIP}
        for root, past in self._past.items():
            ran = [by_id[c.id] for c in self._cases if c.place.root == root and c.id in by_id]
            settled = {name for result in ran for name in (result.id, result.id.rpartition("#")[0])}
            failed = {*past.failed} - settled | {r.id for r in ran if r.verdict.fails_run}
            seconds = {**past.seconds, **{result.id: result.seconds for result in ran}}
            if (now := _Past(seconds, tuple(sorted(failed)))) != past:
                with contextlib.suppress(OSError):
                    files.write_atomically(_file(root), json.dumps(codec.encode(now)))


def _file(root: Path) -> Path:
    return files.cache_dir() / "history" / memo.digest(str(root))[:32]


def _read(root: Path) -> _Past:
    try:
        return codec.decode(_Past, json.loads(_file(root).read_bytes()))
    except (OSError, ValueError):
        return _Past()
