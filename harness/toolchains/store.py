"""Installing into the cache: whole or not at all, once, and with progress shown."""

import contextlib
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from harness.base import files
from harness.base.errors import ToolchainError
from harness.base.text import for_log

_SEAL = ".installed"


def root() -> Path:
    return (files.cache_dir() / "toolchains").resolve()


def find(name: str) -> Path | None:
    folder = root() / name
    return folder if (folder / _SEAL).exists() else None


def installed() -> list[Path]:
    return sorted(seal.parent for seal in root().glob(f"[!.]*/{_SEAL}"))


def ensure(name: str, fill: Callable[[Path], None]) -> Path:
    """The folder `name`, made by `fill` unless it is there.

    `fill` is given an empty draft, which is renamed once it is whole. A run that is killed leaves
    only the draft, and the next one starts it afresh.
    """
    if folder := find(name):
        return folder
    folder = root() / name
    try:
        with _locked(name) as draft:
            if not find(name):
                draft.mkdir()
                fill(draft)
                (draft / _SEAL).touch()
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
    except OSError as error:
        raise ToolchainError(
            f"cannot install {name} into {root()}: {error.strerror or error}\n"
            "HARNESS_CACHE_DIR chooses another folder."
        ) from None
    return folder


def remove(name: str) -> None:
    with _locked(name) as draft:
        if (folder := root() / name).is_symlink():
            folder.unlink()
        else:
            folder.rename(draft)


def sweep() -> None:
    """Clears the drafts that killed runs left. One whose lock is held is still being filled."""
    from filelock import FileLock

    for draft in root().glob(".*.draft"):
        with contextlib.suppress(OSError), FileLock(draft.with_suffix(".lock"), timeout=0):
            shutil.rmtree(draft)


@contextlib.contextmanager
def _locked(name: str) -> Iterator[Path]:
    """Holds the lock on `name`. Yields its draft's path, which is cleared before and after."""
    from filelock import FileLock, Timeout

    root().mkdir(parents=True, exist_ok=True)
    lock = FileLock(root() / f".{name}.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if not name.startswith("_"):  # the harness's own parts take a moment at most
            announce(f"waiting for another run to install {name}")
        lock.acquire()
    draft = root() / f".{name}.draft"
    try:
        shutil.rmtree(draft, ignore_errors=True)
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        lock.release()


def announce(message: str) -> None:
    print(f"harness: {for_log(message)}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress(label: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yields `advance(bytes done, bytes in all)`: a bar on a terminal, one line in a pipe."""
    if not sys.stderr.isatty():
        announce(label)
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

    title = TextColumn("{task.description}", markup=False)
    columns = (title, BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True)) as bars:
        task = bars.add_task(for_log(label), total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)
