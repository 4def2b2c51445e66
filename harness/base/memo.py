"""Remembering slow facts about files, such as a hash or a probe, until the files change."""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TypeVar

import harness
from harness import __version__
from harness.base import codec, files

T = TypeVar("T")

# Whatever watches the harness's own code starts here, and never from its own file, which may move.
PACKAGE = Path(harness.__path__[0])

# A file written twice within one tick of the file system's clock keeps its times.
_SETTLED_NANOSECONDS = 20_000_000


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def remember(topic: str, about: Iterable[Path], wanted: type[T], compute: Callable[[], T]) -> T:
    """`compute()`, or what it gave when `about` last had these sizes, times and inodes."""
    stamps = [_stamp(path) for path in about]
    entry = files.cache_dir() / "memo" / digest(topic, stamps, __version__)
    with contextlib.suppress(OSError, ValueError):
        return codec.decode(wanted, json.loads(entry.read_bytes()))
    settled = all(abs(time.time_ns() - changed) > _SETTLED_NANOSECONDS for _, changed, _ in stamps)
    value = compute()
    if settled:
        with contextlib.suppress(OSError):
            files.write_atomically(entry, json.dumps(codec.encode(value)))
    return value


def hash_file(path: Path) -> str:
    def compute() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return remember("sha256", [path], str, compute)


def _stamp(path: Path) -> tuple[str, int, tuple[int, ...]]:
    try:
        found = path.stat()
    except OSError:
        return str(path), 0, ()
    return str(path), found.st_ctime_ns, (found.st_size, found.st_mtime_ns, found.st_ino)


@cache
def harness_fingerprint() -> str:
    """Changes with the harness's own code, which a version number does not in a checkout."""
    found = []
    for folder, folders, names in os.walk(PACKAGE):
        folders[:] = sorted(set(folders) - {"tests", "__pycache__"})
        for name in sorted(names):
            with contextlib.suppress(OSError):
                status = os.stat(os.path.join(folder, name))
                found.append((name, status.st_size, status.st_mtime_ns))
    return digest(found)
