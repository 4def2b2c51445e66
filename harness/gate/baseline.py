"""The files that the gate reads, and the baseline that it writes."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.base.errors import FileError, UsageError
from harness.base.text import count
from harness.gate.compare import read_whole
from harness.model import registry, results
from harness.model.results import Run
from harness.running import shards


def read(path: Path | None, *, may_be_missing: bool) -> Run | None:
    """A mistyped or lost baseline is an error: without it, no test could be found gone."""
    if path is None:
        return None
    if os.path.lexists(path):
        return read_whole(path)
    if may_be_missing:
        return None
    raise FileError(path, None, "no such baseline; --update-baseline makes one from this run")


def read_results(paths: Sequence[Path]) -> Run:
    """One whole run, or all the shards of one."""
    if len(paths) == 1:
        run = read_whole(paths[0])
    else:
        run = shards.merge([(path, results.read_run(path)) for path in paths])
    if cached := sum(test.cached for test in run.tests):
        raise UsageError(
            f"--results: {count(cached, 'result')} came from the cache, and the gate takes only "
            "fresh ones; run with `harness gate --shard` or `harness run --no-cache`"
        )
    return run


def left_out(baseline: Run, run: Run, pattern: re.Pattern[str] | None) -> set[str]:
    """The baseline's ids that `run` lacks because of its paths or its filter, and not for good."""
    present = {test.id for test in run.tests}
    run_files = {_file_of(name) for name in present}
    roots = {
        os.path.abspath(test.path).removesuffix(_file_of(test.id))
        for test in run.tests
        if test.path
    }

    def unselected(name: str) -> bool:
        if pattern and not pattern.search(name):
            return True
        file = _file_of(name)
        return file not in run_files and any(os.path.isfile(Path(root, file)) for root in roots)

    return {test.id for test in baseline.tests if test.id not in present and unselected(test.id)}


def without(baseline: Run, ids: set[str]) -> Run:
    return replace(baseline, tests=tuple(test for test in baseline.tests if test.id not in ids))


def _file_of(test_id: str) -> str:
    return (
        test_id
        if registry.language_of(test_id) or "#" not in test_id
        else test_id.rpartition("#")[0]
    )
