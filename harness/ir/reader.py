"""Having an LLVM parse, verify and reprint a module, never in the harness's own process."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from harness.base import process
from harness.base.command import Command
from harness.base.process import Outcome
from harness.base.text import one_line
from harness.ir import derivative_ir, llvmlite_reader
from harness.pipelines import llvm
from harness.toolchains.model import Tool, Toolchain

_LLVMLITE = Tool((sys.executable, "-P", "-m", llvmlite_reader.__name__), warm=True)
_PARSE_ERROR = re.compile(r":(\d+):\d+: error: (.*)")
# The parser itself verifies a module that has debug information, and aborts.
_ABORTED = "Broken module found"


@dataclass(frozen=True)
class Reading:
    """One of the three is set."""

    text: str | None = None
    # What the verifier said.
    broken: str = ""
    # Why it could not be read.
    unreadable: str = ""


def read(toolchain: Toolchain, ir: Path, printed: Path, timeout: float) -> Reading:
    """llvmlite reads it. Where that objects, the toolchain's own LLVM has the last word."""
    outcome = process.run(_LLVMLITE.command(str(ir), "-o", str(printed)), timeout)
    first = _reading("llvmlite", outcome, printed, outcome.exit_code == llvmlite_reader.BROKEN)
    if first.text is not None or not (command := _own_verifier(toolchain, ir, printed)):
        return first
    outcome = process.run(command, timeout)
    refused = outcome.exit_code == 1 and not _PARSE_ERROR.search(outcome.stderr)
    # An exit of 1 may also be a missing target or file; only llvmlite's verdict makes it certain.
    certain = bool(first.broken) or bool(re.search(r"module is broken|!$", outcome.stderr, re.M))
    second = _reading("the toolchain's LLVM", outcome, printed, refused and certain)
    return first if second.unreadable and first.broken else second


def _own_verifier(toolchain: Toolchain, ir: Path, printed: Path) -> Command | None:
    if toolchain.rustc:
        backend = toolchain.backend
        return backend.command(str(ir), "-o", str(printed)) if backend else None
    if toolchain.opt and ir.is_file():
        return llvm.opt_command(toolchain, llvm.Module(ir, "verify"), printed)
    return None


def _reading(reader: str, outcome: Outcome, printed: Path, is_broken: bool) -> Reading:
    if outcome.ok and (text := derivative_ir.read(printed)) is not None:
        return Reading(text)
    said = outcome.stderr.strip()
    if is_broken or _ABORTED in said:
        return Reading(broken=said.removeprefix("error: ") or outcome.describe())
    if error := _PARSE_ERROR.search(said):
        return Reading(unreadable=one_line(f"{reader} stops at line {error[1]}: {error[2]}"))
    last = said.rpartition("\n")[2]
    return Reading(unreadable=one_line(f"{reader} {outcome.describe()}. {last}"))
