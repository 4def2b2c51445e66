"""Reading a rustc call, and making another like it."""

import re
from dataclasses import replace
from pathlib import Path

from harness.pipelines import rustc_flags
from harness.pipelines.build import Call

_WITH_VALUE = ("-o", "--out-dir", "--emit", "--json", "--error-format", "--print")
_OUTPUT = re.compile(
    rf"-o.|({'|'.join(_WITH_VALUE)})=|-C(incremental=|extra-filename=|save-temps|linker=true$)"
)


def source(call: Call) -> Path:
    return call.folder / call.arguments[0]


def adding(call: Call, *flags: str) -> Call:
    return replace(call, arguments=(*call.arguments, *flags))


def of_source(call: Call, source: Path | None = None) -> Call:
    """The call without what says where its outputs go, or which they are."""
    kept, words = [str(source or call.arguments[0])], iter(call.arguments[1:])
    for word in words:
        if word in _WITH_VALUE:
            next(words, None)
        elif word in ("-C", "--codegen"):
            kept.append(f"-C{next(words, '')}")
        else:
            kept.append(word)
    return replace(call, arguments=tuple(w for w in kept if not _OUTPUT.match(w)), output=None)


def crate_name(call: Call) -> str:
    stem = source(call).stem.replace("-", "_")
    return [stem, *rustc_flags.values(call.arguments, "--crate-name")][-1]
