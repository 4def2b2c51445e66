"""Reading a rustc call, and making another like it."""

import re
from dataclasses import replace
from pathlib import Path

from harness.pipelines import rustc_flags
from harness.pipelines.build import Call

_OUTPUTS = (
    *("-o", "--out-dir", "--emit", "--json", "--error-format", "--print"),
    *("-Cincremental", "-Cextra-filename", "-Csave-temps"),
)
_MORE_OUTPUTS = re.compile(r"-o.|-Clinker=true$|-Zembed-metadata")


def source(call: Call) -> Path:
    return call.folder / call.arguments[0]


def adding(call: Call, *flags: str) -> Call:
    return replace(call, arguments=(*call.arguments, *flags))


def without(call: Call, *flags: str) -> Call:
    return replace(call, arguments=tuple(rustc_flags.without(call.arguments, *flags)))


def of_source(call: Call, source: Path | None = None) -> Call:
    """The call without what says where its outputs go, or which they are."""
    kept = (w for w in without(call, *_OUTPUTS).arguments[1:] if not _MORE_OUTPUTS.match(w))
    return replace(call, arguments=(str(source or call.arguments[0]), *kept), output=None)


def crate_name(call: Call) -> str:
    stem = source(call).stem.replace("-", "_")
    return [stem, *rustc_flags.values(call.arguments, "--crate-name")][-1]


def externs(call: Call) -> list[tuple[str, str]]:
    """Each --extern's name, with any modifiers, and its file if it has one."""
    pairs = (value.partition("=") for value in rustc_flags.values(call.arguments, "--extern"))
    return [(name, file) for name, _, file in pairs]


def library(call: Call) -> Path:
    """The rlib that it writes."""
    folder = [".", *rustc_flags.values(call.arguments, "--out-dir")][-1]
    extra = ["", *rustc_flags.settings(call.arguments, "-C", "extra-filename")][-1]
    return call.folder / folder / f"lib{crate_name(call)}{extra}.rlib"
