"""Options by name, for the fronts that have another program's command line."""

from collections.abc import Mapping
from pathlib import Path

from harness.base import limits
from harness.base.errors import UsageError
from harness.model.options import Options
from harness.model.registry import Extra, Mode
from harness.model.settings import CHANNELS, MATCHERS

SWITCHES = {
    "bless": "update snapshots and generated CHECK lines",
    "execute": "also run the IR that FileCheck saw",
    "gradcheck": "check derivatives against finite differences",
    "lint-ir": "verify the IR, and look for known miscompiles",
    "strict": "those three, and fail on a misspelt CHECK",
    "no-cache": "reuse no earlier result",
}
VALUED = {
    "toolchain": "as for `harness run --toolchain`",
    "mode": "for tests under no folder named for a mode",
    "filecheck": "llvm or python",
    "channel": "nightly, beta or stable",
    "timeout": "seconds for each process",
    "build-dir": "build here, and keep every case's files",
    "retries": "run a failure up to this many more times",
    "repeat": "run each case this many times",
}
_ON, _OFF = ("", "1", "true", "yes", "on"), ("0", "false", "no", "off")


def parse(given: Mapping[str, str]) -> Options:
    def choice(name: str, known: tuple[str, ...]) -> str | None:
        if name in given and given[name].lower() not in known:
            wanted = ", ".join(filter(None, known))
            raise UsageError(f"`{name}` cannot be `{given[name]}`; choose from {wanted}")
        return given[name].lower() if name in given else None

    def switch(name: str) -> bool:
        return choice(name, _ON + _OFF) in _ON

    def number(name: str, least: int) -> int:
        text = given.get(name, str(least))
        if not text.isdecimal() or int(text) < least:
            raise UsageError(f"`{name}` takes a whole number from {least}, not `{text}`")
        return int(text)

    try:
        timeout = limits.parse_seconds(given["timeout"]) if "timeout" in given else None
    except ValueError as error:
        raise UsageError(f"`timeout` {error}") from None
    return Options(
        toolchain=given.get("toolchain"),
        mode=Mode(mode) if (mode := choice("mode", tuple(Mode))) else None,
        timeout=timeout,
        bless=switch("bless"),
        extras=tuple(extra for extra in Extra if switch(extra)),
        strict=switch("strict"),
        filecheck=choice("filecheck", MATCHERS),
        channel=choice("channel", CHANNELS),
        build_dir=Path(given["build-dir"]).absolute() if given.get("build-dir") else None,
        cache=not switch("no-cache"),
        retries=number("retries", 0),
        repeat=number("repeat", 1),
    )
