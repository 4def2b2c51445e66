"""Running parsed RUN lines as a shell would: one program at a time, each with its own outcome."""

import glob
import itertools
import operator
import os
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from harness.base.errors import Unsupported
from harness.base.text import one_line
from harness.job import Job
from harness.model.results import Failure, Kind
from harness.model.settings import LitSuite
from harness.modes.commands import llvm_tools, programs
from harness.modes.commands.programs import Invocation, Status
from harness.modes.lit import bash, clang_tool, substitutions, syntax
from harness.modes.lit.bash import Malformed
from harness.modes.lit.syntax import ASSIGNMENT, Call, If, Pattern, Pipeline, Steps
from harness.modes.lit.words import TOOL, Verbatim

_TOOLS: dict[str, Callable[[Invocation], Status]] = {
    "opt": llvm_tools.opt,
    "FileCheck": llvm_tools.file_check,
    "lli": llvm_tools.lli,
    "clang": clang_tool.run,
    "clang++": clang_tool.run,
}
_NUMERIC = {f"-{name}": getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")}
_TEXTUAL = {"=": operator.eq, "==": operator.eq, "!=": operator.ne}
_STREAMS = {"/dev/stdout": "1", "/dev/stderr": "2"}


class Shell:
    def __init__(self, job: Job, verbatim: Verbatim) -> None:
        self._job, self._verbatim = job, verbatim
        self._suite = job.case.place.config.lit or LitSuite()
        self._cwd = job.folder
        self._env = _environment(job, self._suite)
        self._numbers = itertools.count(len(job.builds) + 1)
        self._in_condition = 0
        # Each command that has run, but for guards.
        self.ran: list[str] = []

    def run(self, steps: Steps) -> Status:
        """Raises Malformed, Unsupported, FileError or Failed."""
        status = Status()
        for joint, step in steps:
            if joint == ";" or status.ok == (joint == "&&"):
                status = self._if(step) if isinstance(step, If) else self._pipeline(step)
        return status

    def run_in_bash(self, line: str) -> Status:
        call, pipefail = self._invocation(["bash"]), self._suite.pipefail
        status, self._cwd, self._env = bash.run(call, line, self._verbatim, pipefail)
        self.ran.append(line if syntax.does_work(bash.commands_run(call)) else ":")
        return status

    def _if(self, step: If) -> Status:
        self._in_condition += 1
        holds = self.run(step.condition).ok
        self._in_condition -= 1
        return self.run(step.then if holds else step.otherwise)

    def _pipeline(self, pipeline: Pipeline) -> Status:
        statuses, piped = [], None
        for at, call in enumerate(pipeline.calls, 1):
            if cause := substitutions.unknown_in(call.words):
                raise Malformed(cause)
            started = replace(self._invocation(self._expanded(call.words)), stdin=piped)
            if at < len(pipeline.calls):
                (piped := started.file(".out")).write_bytes(b"")
                started = replace(started, stdout=piped)
            statuses.append(self._redirected(started, call))
        # The first to fail is the cause: those after it saw a part of their input, or none.
        failed = (one for one in statuses if not one.ok)
        status = next(failed, Status()) if self._suite.pipefail or not statuses[-1].ok else Status()
        if pipeline.negated:
            return _succeeded(pipeline.calls[-1].words[0], "fail") if status.ok else Status()
        return status

    def _invocation(self, words: Sequence[str]) -> Invocation:
        scratch = self._job.folder / f"step{next(self._numbers)}"
        return Invocation(self._job, words[0], tuple(words[1:]), self._env, self._cwd, scratch)

    def _expanded(self, words: Sequence[str]) -> list[str]:
        expanded = []
        for word in words:
            matches = []
            if isinstance(word, Pattern):
                self._job.reads.append(None)
                pattern = self._verbatim.reveal(word, glob.escape)
                matches = sorted(glob.glob(pattern, root_dir=self._cwd))
            expanded += matches or [self._verbatim.reveal(word)]
        return expanded

    def _redirected(self, started: Invocation, call: Call) -> Status:
        streams = {0: started.stdin, 1: started.stdout, 2: started.stderr}
        try:
            for redirect in call.redirects:
                target = self._verbatim.reveal(redirect.target)
                if redirect.operator == ">&" or target in _STREAMS:
                    streams[redirect.descriptor] = streams[int(_STREAMS.get(target, target))]
                    continue
                path = streams[redirect.descriptor] = self._cwd / target
                if path.is_fifo():
                    raise Unsupported("a RUN line redirects to a named pipe")
                if redirect.descriptor:
                    self._refuse_overwriting(path)
                path.open({"<": "rb", ">": "wb", ">>": "ab"}[redirect.operator]).close()
            return self._start(
                replace(started, stdin=streams[0], stdout=streams[1], stderr=streams[2])
            )
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
            name = os.path.basename(error.filename or "")
            return _failed(f"cannot open {name}: {error.strerror}")

    def _start(self, call: Invocation) -> Status:
        name, arguments = call.name, call.arguments
        if absent := next(
            (w[1:] for w in (name, *arguments) if w[:1] == TOOL and w[1:] in substitutions.ABSENT),
            None,
        ):
            what = substitutions.ABSENT[absent]
            raise Unsupported(f"it needs {what}; define `%{absent}` in harness.yaml")
        if ASSIGNMENT.match(name):
            variable, _, value = name.partition("=")
            self._job.reads.append(None)
            return self._start(replace(_shifted(call), env={**call.env, variable: value}))
        match name, arguments:
            case "env", (first, _, *_) if not first.startswith("-"):
                return self._start(_shifted(call))
            case "not", ("--crash", _, *_):
                status = self._start(inner := _shifted(_shifted(call)))
                return (
                    Status()
                    if status.crashed
                    else _succeeded(inner.name, "crash")
                    if status.ok
                    else status
                )
            case "not", (_, *_):
                status = self._start(_shifted(call))
                if status.ok:
                    return _succeeded(arguments[0], "fail")
                return status if status.crashed else Status()
            case "[" | "test", _:
                return self._guard(call)
            case "cd", (folder,):
                if not os.path.isdir(call.cwd / folder):
                    return _failed(f"cd: there is no folder {os.path.basename(folder)}")
                self._cwd = call.cwd / folder
                return Status()
            case "export" | "unset", _:
                self._job.reads.append(None)
                pairs = (word.partition("=") for word in arguments)
                unsets = name == "unset"
                self._env = self._env | {
                    k: None if unsets else v for k, has, v in pairs if has or unsets
                }
                return Status()
            case ":", _:
                return Status()
        self._note(call)
        if not (tool := _TOOLS.get(os.path.basename(name).lstrip(TOOL))):
            return programs.other(call)
        if output := programs.option(arguments, "o")[0]:
            self._refuse_overwriting(call.cwd / output)
        # A bare name is the toolchain's, unless the PATH of a lit.cfg.py has it.
        path = call.which(name) if "/" in name or self._job.case.place.config.lit else None
        if not path and "/" not in name:
            # They need nothing from the longer PATH, which would fill the command that is shown.
            env = {key: value for key, value in call.env.items() if key != "PATH"}
            return tool(replace(call, name=name.lstrip(TOOL), env=env))
        if path and tool is not clang_tool.run and _is_binary(path):
            return tool(replace(call, name=path))
        return programs.other(call)

    def _note(self, call: Invocation) -> None:
        if not self._in_condition:
            self.ran.append(f"{call.name} {shlex.join(call.arguments)}")

    def _refuse_overwriting(self, path: Path) -> None:
        if path == self._job.case.path:
            raise Malformed("the line would overwrite the test")

    def _guard(self, call: Invocation) -> Status:
        words = call.arguments[:-1] if call.name == "[" else call.arguments
        self._note(call)
        shown = one_line(" ".join(words), 80)
        match words:
            case left, relation, right if relation in _TEXTUAL:
                holds = _TEXTUAL[relation](left, right)
            case left, relation, right if relation in _NUMERIC:
                if not re.fullmatch(r"[-+]?\d{1,18} [-+]?\d{1,18}", f"{left} {right}", re.ASCII):
                    raise Malformed(f"the guard `{shown}` is malformed: it compares no numbers")
                holds = _NUMERIC[relation](int(left), int(right))
            case _:
                holds = programs.other(replace(call, name="test", arguments=words)).ok
                if (outcome := self._job.builds[-1].outcome).exit_code not in (0, 1):
                    cause = one_line(outcome.stderr.partition(": ")[2])
                    raise Malformed(f"the guard `{shown}` is malformed: {cause}")
        return (
            Status() if holds else _failed(f"`[ {re.sub(r'/[^ ]*/', '', shown)} ]` does not hold")
        )


def _environment(job: Job, suite: LitSuite) -> dict[str, str | None]:
    env: dict[str, str | None] = {
        k: v for k, v in suite.environment.items() if os.environ.get(k) != v
    }
    folders = [suite.environment.get("PATH", ""), *map(str, job.toolchain.tool_folders)]
    folders.append(os.environ.get("PATH", os.defpath))
    if binary := job.matcher().binary:  # `count` and `split-file` lie beside it
        folders.append(os.path.dirname(os.path.realpath(binary)))
    return env | {"PATH": os.pathsep.join(filter(None, folders))}


def _is_binary(path: str) -> bool:
    """A script that wraps a tool may do anything."""
    with open(path, "rb") as file:
        return file.read(2) != b"#!"


def _shifted(call: Invocation) -> Invocation:
    return replace(call, name=call.arguments[0], arguments=call.arguments[1:])


def _failed(summary: str, kind: Kind = Kind.RUN_FAILURE) -> Status:
    return Status.of(Failure(kind, f"{kind}: {one_line(summary)}", one_line(summary)))


def _succeeded(program: str, expected: str) -> Status:
    name = os.path.basename(program).lstrip(TOOL)
    return _failed(f"{name} succeeded, but was to {expected}", Kind.UNEXPECTED_SUCCESS)
