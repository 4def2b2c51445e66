"""Timing commands against each other."""

import os
import resource
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from harness import children


def succeed(argv: Sequence[str | Path], cwd: Path | None, env: Mapping[str, str] = {}) -> int:
    """Runs a command that must exit 0. Returns its peak memory in bytes."""
    environment = {**os.environ, **env}
    with subprocess.Popen(
        argv, cwd=cwd, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as child:
        assert child.stdout
        said = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = status
    if status:
        raise SystemExit(f"{argv} failed:\n{said.decode(errors='replace')[-3000:]}")
    return usage.ru_maxrss * 1024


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
