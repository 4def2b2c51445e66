"""The headers that a test includes, for its hash and for the cache."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from harness.base import files
from harness.base.errors import FileError
from harness.pipelines.build import Reads

_INCLUDED = re.compile(r'(?:#\s*(?:include|embed)\w*|__has_include\w*\s*\()\s*["<]([^">\n]+)')
_SEARCH_FLAG = re.compile(r"-(?:I|iquote|isystem|idirafter)(.*)")
_SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")


def beside(path: Path, text: str) -> Iterator[str]:
    return (os.path.join(path.parent, name) for name in _INCLUDED.findall(text))


def reads(rules: Path, argv: Sequence[str], own_folder: Path) -> Reads | None:
    """What clang's dependency file lists, and each place where a header would now come first."""
    if not rules.exists():
        return None
    text = os.fsdecode(rules.read_bytes()).replace("\\\n", " ").partition(": ")[2]
    words = re.findall(r"(?:\\ |\S)+", text)
    read = [rules.parent / re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]
    folders = [
        rules.parent / (flag[1] or following)
        for word, following in pairwise(argv)
        if (flag := _SEARCH_FLAG.fullmatch(word))
    ]
    searched = (os.environ.get(name, "") for name in _SEARCH_VARIABLES)
    folders += [Path(folder) for paths in searched for folder in paths.split(os.pathsep) if folder]
    rivals = [
        folder / name
        for path in read
        if path == read[0] or any(map(path.is_relative_to, folders))
        for name in _names_in(path)
        for folder in (path.parent, *folders)
    ]
    outside = (path for path in (*read, *rivals) if not path.is_relative_to(own_folder))
    return Reads(tuple(dict.fromkeys(outside)), (*_SEARCH_VARIABLES, "CCC_OVERRIDE_OPTIONS"))


def _names_in(path: Path) -> list[str]:
    try:
        return _INCLUDED.findall(os.fsdecode(files.read_bytes(path)))
    except FileError:
        return []
