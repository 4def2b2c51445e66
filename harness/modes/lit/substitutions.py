"""The substitutions that Enzyme's build would define, taken from a toolchain instead."""

import os
import re
import sys
from collections.abc import Sequence

from harness.modes.lit.words import TOOL, UNKNOWN, Verbatim
from harness.toolchains.model import Toolchain, ToolchainKind, parse_version

# Among clang's arguments, it asks for Enzyme inside clang.
CLANG_ENZYME = f"{TOOL}loadClangEnzyme"
# Parts of Enzyme that no toolchain holds.
ABSENT = {
    "eopt": "enzymemlir-opt",
    "loadBC": "the BCPass plugin",
    "BClibdir": "Enzyme's bclib folder",
}
_NAME = re.compile(rf"(?:^|^-[A-Za-z]|[=,(])[%{UNKNOWN}](\{{[^}}]*\}}|[A-Za-z_][\w+]+)")
# For these a `%` has meanings of its own.
_OF_TEXT = ("grep", "egrep", "fgrep", "sed", "awk", "printf", "date", "find", "stat", "FileCheck")


def of_toolchain(toolchain: Toolchain, verbatim: Verbatim, text: str) -> dict[str, str]:
    """For a test with this `text`."""
    llvm = parse_version(toolchain.llvm_version)[0]
    new = old = "--enzyme-attributor=0" if llvm >= 13 else ""
    if toolchain.kind is ToolchainKind.PLUGIN:
        plugin = verbatim.hide(str(toolchain.enzyme))
        old = f"{'--enable-new-pm=0' * (llvm >= 13)} -load={plugin} {old}"
        new = f"-load-pass-plugin={plugin} -load={plugin} {new}"
        new = f"--enable-new-pm=1 {new}" if llvm in (12, 13) else new
    usual, typed = old if llvm < 16 else new, " -opaque-pointers=0" * (llvm == 16)
    return {
        **{f"%{name}": TOOL + name for name in ("opt", "lli", "clang", "FileCheck", *ABSENT)},
        "%llvmver": str(llvm),
        "%loadEnzyme": usual + typed,
        "%newLoadEnzyme": new + typed,
        "%OPloadEnzyme": usual,
        "%OPnewLoadEnzyme": new,
        "%loadClangEnzyme": CLANG_ENZYME,
        "%newLoadClangEnzyme": CLANG_ENZYME,
        "%enzyme": "-enzyme" if llvm < 16 else "-passes=enzyme",
        "%simplifycfg": "simplifycfg",
        "%loopmssa": "loop-mssa",
        "%O0TBAA": "-O1 -Xclang -disable-llvm-passes",
        "%shlibext": ".dylib" if sys.platform == "darwin" else ".so",
        "%hasMPFR": "yes" if "%hasMPFR" in text and _has_mpfr() else "no",
    }


def unknown_in(words: Sequence[str]) -> str | None:
    """Names a `%name` that is left in a command, and does not look meant for its program."""
    programs = (
        word for word in words if word not in ("not", "env", "!", "if", "then", "else", "do")
    )
    takes_percents = os.path.basename(next(programs, "")).lstrip(TOOL) in _OF_TEXT
    for word in words:
        meant = " " in word or (takes_percents and not re.match(rf"%\{{|{UNKNOWN}", word))
        if not meant and (found := _NAME.search(word)):
            return f"unknown substitution `%{found[1]}`; define it in harness.yaml"
    return None


def _has_mpfr() -> bool:
    folders = ("/usr/include", "/usr/local/include", "/opt/homebrew/include")
    return any(os.path.exists(f"{folder}/mpfr.h") for folder in folders)
