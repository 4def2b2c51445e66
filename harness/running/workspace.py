"""Build folders: one for each case, outside the suite."""

import contextlib
import errno
import fcntl
import os
import shutil
import threading
import time
from itertools import count
from pathlib import Path

from harness.base import files, limits, memo
from harness.discovery import IGNORE_MARKER

_KEPT_RUNS = 10
_KEPT_SECONDS = 3600
_LONGEST_NAME = 200


class Workspace:
    """By default a new folder in the cache, in which only the cases that failed are kept."""

    def __init__(self, chosen: Path | None) -> None:
        self._chosen = chosen and chosen.absolute()
        self._lock = threading.Lock()
        self._run: Path | None = None
        self._claim: int | None = None
        self._taken: dict[Path, int] = {}

    @property
    def shared(self) -> Path:
        """This run's own folder, made on first use."""
        with self._lock:
            if self._run is None:
                runs = self._chosen or files.cache_dir() / "build"
                run = runs / f"run-{time.strftime('%m%d-%H%M%S')}-{os.urandom(3).hex()}"
                run.mkdir(parents=True)
                (run / IGNORE_MARKER).touch()
                self._claim = os.open(run, os.O_RDONLY)
                fcntl.flock(self._claim, fcntl.LOCK_EX)
                self._run = run
                _forget_old_runs(runs)
            return self._run

    def fresh(self, case_id: str) -> Path:
        # rustc splits --emit at commas, and the loader its path at colons.
        name = case_id.replace(",", "+").replace(":", "+")
        if len(os.fsencode(name.rpartition("/")[2])) > _LONGEST_NAME:
            name = memo.digest(case_id)[:32]
        # Another run on this folder may be at the same case, and then each has one of its own.
        for number in count(1):
            folder = (self._chosen or self.shared) / f"{name}{f'~{number}' * (number > 1)}.build"
            if self._take(folder):
                break
        for entry in list(os.scandir(folder)):
            shutil.rmtree(entry) if entry.is_dir(follow_symlinks=False) else os.unlink(entry)
        if self._chosen:  # it may lie among the tests
            (folder / IGNORE_MARKER).touch()
        return folder

    def _take(self, folder: Path) -> bool:
        folder.mkdir(parents=True, exist_ok=True)
        claim = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(claim)
            return False
        self._taken[folder] = claim
        return True

    def release(self, folder: Path, *, keep: bool) -> None:
        """Raises OSError on a full disk, on which no verdict can be trusted."""
        disk = os.statvfs(folder)
        if not (keep or self._chosen):
            shutil.rmtree(folder, ignore_errors=True)
        if folder in self._taken:
            os.close(self._taken.pop(folder))
        if disk.f_blocks and disk.f_bavail * disk.f_frsize < 64 * limits.KIB:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder.parent))

    def close(self) -> None:
        while self._taken:
            os.close(self._taken.popitem()[1])
        if self._run and self._claim is not None:
            if not self._chosen and next(self._run.rglob("*.build"), None) is None:
                shutil.rmtree(self._run, ignore_errors=True)
            os.close(self._claim)
        self._run = self._claim = None


def _forget_old_runs(runs: Path) -> None:
    marked = []
    for marker in runs.glob(f"run-*/{IGNORE_MARKER}"):
        with contextlib.suppress(OSError):
            marked.append((marker.stat().st_mtime, marker.parent))
    for started, run in sorted(marked)[:-_KEPT_RUNS]:
        if time.time() - started > _KEPT_SECONDS:
            # The lock fails while the run is going.
            with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
                stack.callback(os.close, claim := os.open(run, os.O_RDONLY))
                fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(run)
