"""Dividing a run among machines, and joining the parts again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base import memo
from harness.base.errors import FileError, UsageError
from harness.model.results import Run, Shard

if TYPE_CHECKING:
    from harness.cases import Case
    from harness.model.options import Options


def take(
    selected: "Sequence[Case]", index: int, count: int, *, options: "Options | None" = None
) -> "tuple[list[Case], Shard]":
    """By id alone, so that every machine divides alike."""
    ids = sorted(case.id for case in selected)
    mine = set(ids[index - 1 :: count])
    shard = Shard(
        index, count, memo.digest(ids)[:16], _checks(selected, options) if options else None
    )
    return [case for case in selected if case.id in mine], shard


def _checks(selected: "Sequence[Case]", options: "Options") -> tuple[str, ...]:
    """Over all the shards' cases, since harness.yaml may turn one on for a part of them."""
    from harness.job import wanted_for_all

    on = {str(extra) for case in selected for extra in wanted_for_all(case, options)}
    return (*sorted(on), *(["strict"] if options.strict else []))


def merge(parts: Sequence[tuple[Path, Run]]) -> Run:
    """Raises UsageError unless the parts are exactly the shards of one run."""
    first_path, first = parts[0]
    by_index: dict[int, Path] = {}
    for path, run in parts:
        if run.shard is None or first.shard is None:
            raise FileError(path, None, "not a shard: it was not written with --shard")
        name = f"shard {run.shard.index}/{run.shard.count}"
        if (run.shard.count, run.shard.selection) != (first.shard.count, first.shard.selection):
            cause = f"{name} divides other tests, or into other parts, than {first_path}"
            raise FileError(path, None, cause)
        if run.shard.index in by_index:
            raise FileError(path, None, f"{name} is repeated; {by_index[run.shard.index]} has it")
        if run.toolchain.fingerprint != first.toolchain.fingerprint:
            mine, theirs = (f"{r.toolchain.name} ({r.toolchain.fingerprint})" for r in (run, first))
            raise FileError(path, None, f"mixed toolchains: {mine} here, {theirs} in {first_path}")
        if None not in (both := (run.shard.checks, first.shard.checks)) and both[0] != both[1]:
            mine, theirs = (", ".join(checks or ()) or "none" for checks in both)
            raise FileError(path, None, f"mixed checks: {mine} here, {theirs} in {first_path}")
        if run.stopped:
            raise FileError(path, None, f"{name} is not whole: it was {run.stopped}")
        by_index[run.shard.index] = path
    assert first.shard
    _refuse_missing(by_index, first.shard.count)
    return replace(
        first,
        tests=tuple(sorted((t for _, run in parts for t in run.tests), key=lambda test: test.id)),
        filecheck=", ".join(sorted({run.filecheck for _, run in parts} - {""})),
        shard=None,
        deny_skips=any(run.deny_skips for _, run in parts),
        seconds=max(run.seconds for _, run in parts),
    )


def _refuse_missing(present: Mapping[int, Path], count: int) -> None:
    indices = range(1, min(count, len(present) + 10) + 1)
    if missing := [f"{index}/{count}" for index in indices if index not in present]:
        raise UsageError(f"missing shard {', '.join(missing)}")
