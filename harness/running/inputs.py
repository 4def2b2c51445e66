"""What a case's verdict depends on beside the toolchain, found by reading and not by compiling.

It errs towards too much: any string in the source or word in a directive that names a file or a
variable counts as an input.
"""

import hashlib
import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from harness.base import limits, memo
from harness.cases import Case

_SNAPSHOT = re.compile(r"\.(stderr|stdout|pp)$")
_STRING = re.compile(r'(?="([^"\n]{1,300})")')
_MODULE = re.compile(r"\bmod\s+(?:r#)?(\w+)\s*([;{])")
# A path or a name that only expansion or a running program would reveal.
_COMPUTED = re.compile(
    r'\b(?:include(?:_str|_bytes)?|env|option_env)\s*!\s*[(\[{]\s*(?!\s|"[^"\\]*"\s*[,)\]}])'
    r"|\bmod\s+\$|\bpath\s*=\s*\$|\bfs::|\bFile::"
)
_DIRECTIVE = re.compile(r"^[^\S\n]*(?://|;)@(.*)", re.M)
_MOST_FILES = 2000


@dataclass(frozen=True, slots=True)
class Inputs:
    # Of the contents and relative names of the test and its files, whatever their line ends.
    test_hash: str
    # Of the same, byte for byte, with the variables named in them. None if some may be missing.
    exact_hash: str | None


class Scanner:
    def __init__(self) -> None:
        self._snapshots: dict[Path, tuple[int, dict[str, list[str]]]] = {}

    def of(self, case: Case) -> Inputs:
        folder = case.path.parent
        pending = [case.path, *(folder / name for name in self._snapshots_of(case.path))]
        seen = set(pending)
        contents, complete = [], True
        variables: set[str] = set()
        while pending and len(seen) < _MOST_FILES:
            path = pending.pop()
            if (data := _read(path)) is None:
                continue
            contents.append((os.path.relpath(path, folder) if path != case.path else "", data))
            if b"\0" in data:
                continue
            text = data.decode(errors="replace")
            words, candidates = _mentions(path, text, case)
            variables.update(word for word in words if word in os.environ)
            complete = complete and not (path.suffix != ".ll" and _COMPUTED.search(text))
            for candidate in sorted(candidates - seen):
                seen.add(candidate)
                pending.append(candidate)
        # The test may have been edited since its directives were read.
        current = ("", case.text.encode()) in ((name, _tidy(data)) for name, data in contents)
        complete = complete and current and not pending
        exact = [(name, _hash(data)) for name, data in contents]
        tidy = [
            (name, _hash(_tidy(data)))
            for name, data in contents
            if not name.startswith("../" * 4)  # a file of the machine, not of the suite
        ]
        values = sorted((name, os.environ[name]) for name in variables)
        return Inputs(
            memo.digest(sorted(tidy))[:16], memo.digest(exact, values) if complete else None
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


def _mentions(path: Path, text: str, case: Case) -> tuple[set[str], set[Path]]:
    """The words that could name a variable, and the files that the words do name."""
    folder = str(path.parent)
    words = set(_STRING.findall(text)) if path.suffix != ".ll" else set()
    names = {f"{folder}/{word}" if word[0] != "/" else word for word in words}
    searched = []
    for line in _DIRECTIVE.findall(text):
        line = line.replace("{{src-base}}", "\0").replace("{{cwd}}", "\1")
        for word in re.findall(r"[^\s=,:@']+", line)[1:] + re.findall(r"'([^']+)'", line):
            word = re.sub(r"^-[A-Za-z](?=[/\0\1])", "", word)
            word = word.replace("\0", str(case.suite)).replace("\1", os.getcwd())
            names |= {os.path.join(folder, word), os.path.join(case.path.parent, "auxiliary", word)}
            if word.startswith("/") and re.search(r"(?<!\S)-L", line):
                searched.append(word)
    if path.suffix != ".ll" and (modules := _MODULE.findall(text)):
        # A module may be declared inside inline ones; each adds a folder to its path.
        bases = {folder, f"{folder}/{path.stem}"}
        for name, mark in modules:
            if mark == "{":
                bases |= {f"{base}/{name}" for base in bases if os.path.isdir(f"{base}/{name}")}
            else:
                names |= {f"{base}/{name}{end}" for base in bases for end in (".rs", "/mod.rs")}
        names |= {f"{base}/{word}" for base in bases for word in words if word.endswith(".rs")}
    for library_folder in filter(os.path.isdir, searched):
        names |= {str(library) for library in Path(library_folder).glob("lib*")}
    return words, {Path(os.path.normpath(name)) for name in names if os.path.isfile(name)}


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
