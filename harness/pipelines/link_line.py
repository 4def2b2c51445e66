"""Having rustc print its link instead of running it, so that it can be run later, or changed."""

import re
from pathlib import Path

from harness.base.command import Command
from harness.pipelines import rustc_flags
from harness.pipelines.build import Call
from harness.toolchains.model import Toolchain

_PRINT = "--print=link-args="


def flags(call: Call) -> list[str]:
    """With these rustc links nothing, and keeps the objects. Empty if the call has them."""
    if is_deferred(call):
        return []
    return ["-Csave-temps", "-Clinker=true", f"{_PRINT}{path(call)}"]


def is_deferred(call: Call) -> bool:
    return f"{_PRINT}{path(call)}" in call.arguments


def path(call: Call) -> Path:
    return call.output_folder / "link-line.txt"


def linker(toolchain: Toolchain, call: Call) -> str:
    named = [
        name for name in rustc_flags.settings(call.arguments, "-C", "linker") if name != "true"
    ]
    return [str(toolchain.cc), *named][-1]


def read(toolchain: Toolchain, call: Call) -> Command | None:
    """None if rustc had nothing to link, as for an archive."""
    if not path(call).exists():
        return None
    env: dict[str, str | None] = {}
    argv: list[str] = []
    # Rust's Debug form of a command: NAME="value" ... "program" "argument" ...
    for name, quoted in re.findall(r'(?:(\w+)=)?"((?:[^"\\]|\\.)*)"', path(call).read_text()):
        value = re.sub(r"\\(u\{\w+\}|x\w\w|.)", _unescape, quoted)
        if name:
            env[name] = value
        else:
            argv.append(value)
    if not rustc_flags.is_on(call.arguments, "-C", "linker-plugin-lto"):
        # A hand-off adds that flag, and then compiles the bitcode itself.
        argv = [word for word in argv if not word.startswith("-Wl,-plugin-opt=")]
    return Command((linker(toolchain, call), *argv[1:]), env, call.folder)


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    if code.startswith("u{"):
        return chr(int(code[2:-1], 16))
    if len(code) == 3:
        return bytes.fromhex(code[1:]).decode(errors="surrogateescape")
    return {"n": "\n", "t": "\t", "r": "\r"}.get(code, code)
