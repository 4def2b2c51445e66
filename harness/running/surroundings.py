"""The state of what builds read outside their own folders: files, folders and variables."""

import os
import stat
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.base import memo
from harness.pipelines.build import Reads

# The file system's clock lags by up to a tick.
_TICK_NANOSECONDS = 10_000_000
_ABSENT = ""


@dataclass(frozen=True)
class Surroundings:
    """A digest for each."""

    files: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)


class Observer:
    """For one run. It hashes a file once, for as long as that stays as it is."""

    def __init__(self) -> None:
        self._hashes: dict[tuple[str, int, int, int], str] = {}

    def after(
        self, reads: Sequence[Reads | None], own: Iterable[Path], started: int
    ) -> Surroundings | None:
        """None unless all is known, and has not changed since `started`, in nanoseconds.

        What is in `own`, or lies below it, is left out.
        """
        if not reads or None in reads:
            return None
        left_out = tuple({f"{name}/" for path in own for name in (path, os.path.realpath(path))})
        known = list(filter(None, reads))
        names = {str(path) for one in known for path in one.files}
        files = {name: self.state(name) for name in names if not f"{name}/".startswith(left_out)}
        if any(files[name] and _changed_at(name) > started - _TICK_NANOSECONDS for name in files):
            return None
        return Surroundings(files, {name: _value(name) for one in known for name in one.variables})

    def still_holds(self, then: Surroundings) -> bool:
        return all(_value(name) == value for name, value in then.variables.items()) and all(
            self.state(name) == state for name, state in then.files.items()
        )

    def state(self, name: str) -> str:
        try:
            found = os.stat(name)
            if stat.S_ISDIR(found.st_mode):
                return memo.digest(sorted(_entries(name)))
            if not stat.S_ISREG(found.st_mode):
                return os.urandom(8).hex()  # a device or a pipe is never the same
            if (key := (name, found.st_ino, found.st_size, found.st_ctime_ns)) not in self._hashes:
                self._hashes[key] = memo.hash_file(Path(name))
            return self._hashes[key]
        except OSError:
            return _ABSENT


def _entries(folder: str) -> Iterable[tuple[str, int]]:
    """Which of a folder's files a search comes to is not told, so a change to any counts."""
    return ((name, _changed_at(os.path.join(folder, name))) for name in os.listdir(folder))


def _changed_at(name: str) -> int:
    try:
        return max(os.stat(name).st_ctime_ns, os.lstat(name).st_ctime_ns)
    except OSError:
        return 0


def _value(variable: str) -> str:
    # It may be a secret.
    return memo.digest(os.environ.get(variable))
