"""Handing bash a line that needs it."""

import os
import re
import shlex
import signal
import sys
from dataclasses import replace
from pathlib import Path

from harness.base.errors import Unsupported
from harness.base.process import Ending
from harness.job import Job
from harness.modes.commands import llvm_tools, programs
from harness.modes.commands.programs import Invocation, Status
from harness.modes.lit import clang_tool
from harness.modes.lit.substitutions import CLANG_ENZYME
from harness.modes.lit.words import HIDDEN, TOOL, Verbatim
from harness.pipelines.build import Build, Stage
from harness.toolchains import clang

# `set -a` exports all that the line sets, so that the next line can start from it.
_SCRIPT = """\
not() {
  if [ "$1" = --crash ]; then shift; "$@"; [ $? -gt 128 ]; return; fi
  "$@"; set -- $?; [ "$1" -gt 0 ] && [ "$1" -lt 126 ]
}
FileCheck() { %(FileCheck)s "$@"; }
trap '{ printf "%%s\\0" "${PIPESTATUS[*]}" "$PWD"; /usr/bin/env -0; } > "$RUN_LINE_STATE"' EXIT
set -aT %(pipefail)s
trap 'printf "%%s;" "$BASH_COMMAND" >> "$RUN_LINE_STATE.ran"' DEBUG
%(line)s
"""
_CRASHES = (signal.SIGABRT, signal.SIGSEGV, signal.SIGILL, signal.SIGBUS, signal.SIGFPE)
_OWN_VARIABLES = ("_", "SHLVL", "PWD", "OLDPWD")
_TOKEN = re.compile(rf"\\.|\$\(|['\"()]|{HIDDEN.pattern}|{TOOL}[\w+]+")
_BAD_GUARD = re.compile(r"(?m)^bash: .*?line \d+: ((?:\[|test): .*|\[\S+: command not found)")
_BAD_SYNTAX = re.compile(r"(?m)^bash: .*?line \d+: ((?:syntax error|unexpected EOF).*)")
_MISSING = re.compile(r"(?m)^(?:bash|environment): .*?line \d+: (\S+): command not found")


class Malformed(Exception):
    """The line is no valid shell, or its guard is not."""


def run(
    call: Invocation, line: str, verbatim: Verbatim, pipefail: bool
) -> tuple[Status, Path, dict[str, str | None]]:
    """Also gives the folder and the variables that the line left."""
    if not (bash := call.which("bash")):
        raise Unsupported("a RUN line needs bash, which is not on PATH")
    text, values = _with_variables(call.job, line, verbatim)
    values["RUN_LINE_STATE"] = str(state := call.file(".state"))
    script = _SCRIPT % {
        "FileCheck": shlex.join(["command", *_words(call.job, "FileCheck")]),
        "pipefail": "-o pipefail" * pipefail,
        "line": text,
    }
    command = replace(
        call.command(bash, "-c", script, "bash"), env={**call.env, **values, "LC_MESSAGES": "C"}
    )
    outcome = call.run(command)
    if fault := _BAD_GUARD.search(outcome.stderr) or _BAD_SYNTAX.search(outcome.stderr):
        raise Malformed(fault[1])
    if (missing := _MISSING.search(outcome.stderr)) and not outcome.ok:
        raise programs.missing(missing[1])
    last_pipe, cwd, *pairs = [*_written(state).split("\0"), ""]
    # The first of a pipe to fail is the cause, whatever the others made of their input.
    first = next((int(code) for code in last_pipe.split() if code != "0"), 0)
    crashes = [code - 128 for code in (first, outcome.exit_code or 0) if code - 128 in _CRASHES]
    if outcome.exit_code and crashes:
        outcome = replace(outcome, ending=Ending.SIGNALLED, exit_code=None, signal=crashes[0])
    status = programs.status_of(
        call.job, call.job.record(Build((Stage("bash", command, outcome),)))
    )
    left = dict(pair.split("=", 1) for pair in pairs if "=" in pair)
    if not left:
        return status, call.cwd, dict(call.env)
    kept = {name for name in (*left, *os.environ) if name not in (*values, *_OWN_VARIABLES)}
    changed = {name: left.get(name) for name in kept if left.get(name) != os.environ.get(name)}
    return status, Path(cwd), {**changed, "PATH": left.get("PATH")}


def commands_run(call: Invocation) -> str:
    """Those that `run` has started, as they were written."""
    return _written(call.file(".state.ran"))


def _written(path: Path) -> str:
    return os.fsdecode(path.read_bytes() if path.exists() else b"")


def _with_variables(job: Job, line: str, verbatim: Verbatim) -> tuple[str, dict[str, str]]:
    """Each path becomes a variable, which bash never reads as code."""
    values: dict[str, str] = {}
    within = [""]

    def variable(value: str) -> str:
        values[name := f"RUN_LINE_WORD_{len(values)}"] = value
        return {'"': "${%s}", "'": "'\"${%s}\"'"}.get(within[-1], '"${%s}"') % name

    def respell(token: re.Match[str]) -> str:
        text = token[0]
        if HIDDEN.match(text):
            return variable(verbatim.reveal(text))
        if text.startswith(TOOL):
            return " ".join(map(variable, _words(job, text[1:])))
        if text == {"(": ")"}.get(within[-1], within[-1]):
            within.pop()
        elif (text == "$(" and within[-1] != "'") or (text in "'\"(" and within[-1] in "("):
            within.append(text[-1])
        return text

    return verbatim.reveal(_TOKEN.sub(respell, line)), values


def _words(job: Job, name: str) -> list[str]:
    """A tool of the toolchain, as bash can start it."""
    toolchain = job.toolchain
    if name == "FileCheck":
        binary = job.matcher().binary
        return [str(binary)] if binary else [sys.executable, "-P", "-m", "filecheck"]
    if name.startswith("clang"):
        return list(clang_tool.driver(clang.find(toolchain), name))
    if TOOL + name == CLANG_ENZYME:
        return clang_tool.plugin_flags(clang.find(toolchain))
    if real := llvm_tools.own(toolchain, name):
        return [real, *["--jit-kind=mcjit"] * (name == "lli")]
    if name == "opt" and toolchain.opt:
        return list(toolchain.opt.argv)
    raise Unsupported(f"a RUN line needs bash, and `{toolchain.name}` has no `{name}` to give it")
