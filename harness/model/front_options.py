"""The one table of a run's options, from which the command line, lit and pytest take theirs."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.base import limits
from harness.base.errors import UsageError
from harness.model.options import Options
from harness.model.registry import Extra, Mode
from harness.model.settings import CHANNELS, MATCHERS

_ON, _OFF = ("", "1", "true", "yes", "on"), ("0", "false", "no", "off")


@dataclass(frozen=True, slots=True)
class Option:
    help: str
    # Empty for a switch.
    metavar: str = ""
    # From its text to its value. The message of a ValueError follows the option's name.
    read: Callable[[str], Any] = lambda text: _chosen(text, _ON + _OFF) in _ON
    # Its value is a tuple, to which it adds each time that it is given.
    adds: bool = False


def _chosen(text: str, known: tuple[str, ...]) -> str:
    if text.lower() not in known:
        raise ValueError(f"cannot be `{text}`; choose from {', '.join(filter(None, known))}")
    return text.lower()


def _choice(help: str, known: tuple[str, ...], make: Callable[[str], object] = str) -> Option:
    return Option(help, f"{{{','.join(known)}}}", lambda text: make(_chosen(text, known)))


def whole_number(least: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not re.fullmatch("[0-9]{1,9}", text) or int(text) < least:
            raise ValueError(f"takes a whole number from {least}, not `{text}`")
        return int(text)

    return read


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


FOR_PACKAGES = {
    "features": Option("turn these on (default: what its derivatives need)", "A,B", _names, True),
    "no-default-features": Option("leave the default features off"),
    "all-features": Option("turn every feature on"),
    "package": Option("only this member of the workspace", "NAME", _names, True),
    "profile": Option("build under this profile (default: release)", "NAME", str),
}
_STRICT = ", ".join(f"--{extra}" for extra in Extra if extra.row.in_strict)
# But for the checks and `no-cache`, each is the field of its name in Options.
TABLE = {
    "toolchain": Option(
        "bundled, +NAME (rustup), nightly-YYYY-MM-DD, ci-COMMIT, a sysroot, a folder of tarballs, "
        "an LLVMEnzyme-N.so, enzyme-ad==VERSION, or a name from harness.yaml",
        "T",
        str,
    ),
    "mode": _choice("for tests under no folder named for a mode", tuple(Mode), Mode),
    **{extra.value: Option(extra.row.help) for extra in Extra},
    "strict": Option(f"{_STRICT}, and fail on a misspelt CHECK"),
    "deny-skips": Option("fail the run if any test is skipped"),
    "filecheck": _choice("default: LLVM's where there is one", MATCHERS),
    "channel": _choice("default: nightly", CHANNELS),
    "timeout": Option(
        f"for each process (default: {limits.TIMEOUT_SECONDS:g})", "SECONDS", limits.parse_seconds
    ),
    "bless": Option("update snapshots and generated CHECK lines"),
    "retries": Option("run a failure up to N more times; flaky if it passes", "N", whole_number(0)),
    "repeat": Option("run each case N times; flaky if they differ", "N", whole_number(1)),
    "build-dir": Option(
        "build here, and keep every case's files",
        "DIR",
        lambda text: Path(text).absolute() if text else None,
    ),
    "no-cache": Option("reuse no earlier result"),
    **FOR_PACKAGES,
}
SWITCHES = {name: option.help for name, option in TABLE.items() if not option.metavar}
VALUED = {name: option.help for name, option in TABLE.items() if option.metavar}


def parse(given: Mapping[str, str]) -> Options:
    """From text, as lit and pytest have it. Other names are passed over."""
    values = {}
    for name in TABLE.keys() & given.keys():
        try:
            values[name] = TABLE[name].read(given[name])
        except ValueError as error:
            raise UsageError(f"`{name}` {error}") from None
    return assemble(values)


def assemble(values: Mapping[str, Any]) -> Options:
    """From values that have been read. None stands for one that was not given."""
    given = {name: value for name, value in values.items() if value is not None}
    given |= {name: tuple(given[name]) for name in given if TABLE[name].adds}
    extras = tuple(extra for extra in Extra if given.pop(extra, False))
    cache = not given.pop("no-cache", False)
    fields = {name.replace("-", "_"): value for name, value in given.items()}
    return Options(extras=extras, cache=cache, **fields)
