"""Reading a rustc command line the way rustc does."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.base import files
from harness.base.errors import FileError

_LONG_NAMES = {"--codegen": "-C"}


def values(arguments: Sequence[str], flag: str) -> Iterator[str]:
    """Each value of `flag`, however it is spelt: `-Cx`, `-C x`, `--emit=x` or `--emit x`."""
    words, starts = iter(arguments), (flag, *_LONG_NAMES)
    for word in words:
        if not word.startswith(starts):
            continue
        name, equals, value = word.partition("=")
        if _LONG_NAMES.get(word, word) == flag:
            yield next(words, "")
        elif equals and name.startswith("--") and _LONG_NAMES.get(name, name) == flag:
            yield value
        elif len(flag) == 2 and word.startswith(flag):
            yield word[2:]


def settings(arguments: Sequence[str], flag: str, name: str) -> list[str]:
    """Each value of `-C name` or `-Z name`, in order. A bare one gives an empty string."""
    pairs = (value.partition("=") for value in values(arguments, flag))
    return [value for key, _, value in pairs if key.replace("_", "-") == name]


def is_on(arguments: Sequence[str], flag: str, name: str) -> bool:
    given = settings(arguments, flag, name)
    return bool(given) and given[-1] not in ("n", "no", "off", "false")


def autodiff(arguments: Sequence[str]) -> list[str]:
    return [word for value in settings(arguments, "-Z", "autodiff") for word in value.split(",")]


def opt_level(arguments: Sequence[str]) -> str:
    spelt_out = ["-Copt-level=3" if word == "-O" else word for word in arguments]
    return ["0", *settings(spelt_out, "-C", "opt-level")][-1]


def has_fat_lto(arguments: Sequence[str]) -> bool:
    return is_on(arguments, "-C", "lto") and settings(arguments, "-C", "lto")[-1] != "thin"


def emits(arguments: Sequence[str]) -> set[str]:
    listed = (word for value in values(arguments, "--emit") for word in value.split(","))
    return {word.partition("=")[0] for word in listed} or {"link"}


def with_files_read(arguments: Sequence[str]) -> list[str]:
    """With the lines of each `@FILE` after it."""
    words = []
    for word in arguments:
        words.append(word)
        if word.startswith("@"):
            with contextlib.suppress(FileError):
                words += files.read_text(Path(word[1:])).splitlines()
    return words


def without(arguments: Sequence[str], *unwanted: str) -> list[str]:
    """Drops each such `--flag`, with its value, and `-Cname`. What follows a -C is joined to it."""
    kept, words = [], iter(arguments)
    for word in words:
        if word in ("-C", *_LONG_NAMES):
            word = f"-C{next(words, '')}"
        name = word.partition("=")[0].replace("_", "-")
        if name not in unwanted:
            kept.append(word)
        elif word == name and not name.startswith("-C"):
            next(words, None)
    return kept
