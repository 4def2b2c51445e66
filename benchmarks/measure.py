"""Timing commands against each other."""

import os
import resource
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from harness.base import children


def succeed(argv: Sequence[str | Path], cwd: Path | None, env: Mapping[str, str] = {}) -> str:
    """Runs a command that must exit 0. Returns what it wrote to standard error."""
    done = subprocess.run(argv, cwd=cwd, env={**os.environ, **env}, capture_output=True)
    if done.returncode:
        said = (done.stdout + done.stderr).decode(errors="replace")
        raise SystemExit(f"{argv} failed:\n{said[-3000:]}")
    return done.stderr.decode(errors="replace")


def cpu_seconds() -> float:
    """Of this process and all its children. A warm worker counts only once it has ended."""
    children.close_idle_servers()
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def race(
    rounds: int, *works: Callable[[], object], clock: Callable[[], float] = time.perf_counter
) -> list[float]:
    """The least time of each, over rounds in which they take turns."""
    least = [float("inf")] * len(works)
    for _ in range(rounds):
        for at, work in enumerate(works):
            started = clock()
            work()
            least[at] = min(least[at], clock() - started)
    return least
