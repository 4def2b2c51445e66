"""A test's own files, hashed. What its builds read beyond them, their tools say afterwards."""

import hashlib
import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from harness.base import limits, memo
from harness.cases import Case
from harness.model import registry

_SNAPSHOT = re.compile(r"\.(stderr|stdout|pp)$")


@dataclass(frozen=True, slots=True)
class Inputs:
    # Of the contents and relative names of the test and its files, whatever their line ends.
    test_hash: str
    # Of the same, byte for byte. None if some may be missing.
    exact_hash: str | None
    files: tuple[Path, ...] = ()


class Scanner:
    def __init__(self) -> None:
        self._snapshots: dict[Path, tuple[int, dict[str, list[str]]]] = {}

    def of(self, case: Case) -> Inputs:
        folder = case.path.parent
        language = registry.language_of(case.path)
        named = registry.load(language).inputs(case) if language else None
        snapshots = (folder / name for name in self._snapshots_of(case.path))
        paths = tuple(dict.fromkeys((case.path, *snapshots, *(named or ()))))
        contents = [
            (os.path.relpath(path, folder) if path != case.path else "", data)
            for path in paths
            if (data := _read(path)) is not None
        ]
        # The test may have been edited since its directives were read.
        current = ("", case.text.encode()) in ((name, _tidy(data)) for name, data in contents[:1])
        exact = [(name, _hash(data)) for name, data in contents]
        tidy = [
            (name, _hash(_tidy(data)))
            for name, data in contents
            if not name.startswith("../" * 4)  # a file of the machine, not of the suite
        ]
        complete = current and named is not None
        return Inputs(
            memo.digest(sorted(tidy))[:16], memo.digest(exact) if complete else None, paths
        )

    def _snapshots_of(self, test: Path) -> list[str]:
        try:
            changed = test.parent.stat().st_mtime_ns
            if self._snapshots.get(test.parent, (None,))[0] != changed:
                by_stem: dict[str, list[str]] = {}
                for name in sorted(filter(_SNAPSHOT.search, os.listdir(test.parent))):
                    by_stem.setdefault(name.partition(".")[0], []).append(name)
                self._snapshots[test.parent] = changed, by_stem
        except OSError:
            return []
        return self._snapshots[test.parent][1].get(test.name.partition(".")[0], [])


def _read(path: Path) -> bytes | None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return None
        if status.st_size > limits.TEST_BYTES:
            return memo.hash_file(path).encode()
        with path.open("rb") as file:
            return file.read(status.st_size)
    except OSError:
        return None


def _tidy(data: bytes) -> bytes:
    return data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
