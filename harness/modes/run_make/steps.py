"""Running the commands that a recipe asks for, and telling which of them made it fail.

For step N the recipe writes `N.stdin`, then `N.request`, and prints a NUL. The request's fields,
with a NUL between them, are the tool, the ending expected, the line, the folder, the environment,
an empty field, and the arguments. The answer is `N.stdout`, `N.stderr` and, last, `N.status`.
"""

import os
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base import files, limits
from harness.base.command import Command
from harness.base.errors import FileError
from harness.base.process import Outcome
from harness.base.text import head_and_tail
from harness.checks import execute
from harness.job import Failed, Job
from harness.model.results import Evidence, Failure, Kind
from harness.modes.commands import llvm_tools, programs
from harness.modes.commands.programs import Invocation, Status
from harness.pipelines import rustc, rustc_flags
from harness.pipelines.build import Call
from harness.toolchains.model import Feature
from harness.triage.classify import CRASH_KINDS

_LIBRARY_PATH = "DYLD_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"


@dataclass(frozen=True)
class _Step:
    call: Invocation
    # "success", "failure" or "either".
    expected: str
    line: int | None
    status: Status


class Steps:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.folder = job.folder / "steps"
        self.folder.mkdir()
        self._done: list[_Step] = []

    def serve(self, _: bytes) -> None:
        """Call it whenever the recipe prints. Raises Unsupported, FileError or Failed."""
        request = self.folder / f"{len(self._done) + 1}.request"
        if not request.exists():
            return
        if len(self._done) == limits.RUN_MAKE_STEPS:
            cause = f"it runs more than the limit of {limits.RUN_MAKE_STEPS} commands"
            raise FileError(self._job.case.directives.path, None, cause)
        self._done.append(step := self._read(request))
        try:
            status = _TOOLS.get(step.call.name, _program)(step.call)
        except Failed as failed:
            raise Failed(self._placed(failed.failure)) from None
        except FileError as error:
            # The recipe's own files are named as they are beside it.
            failure = Failure.of_file(error)
            summary = failure.summary.removeprefix(f"{step.call.cwd}/")
            raise Failed(self._placed(replace(failure, summary=summary))) from None
        self._done[-1] = replace(step, status=status)
        files.write_atomically(step.call.file(".status"), str(_as_wait_gives_it(status)))

    def _read(self, request: Path) -> _Step:
        tool, expected, line, folder, *rest = os.fsdecode(request.read_bytes()).split("\0")
        words = rest[rest.index("") + 1 :]
        pairs = (field.partition("=") for field in rest[: rest.index("")])
        env = dict.fromkeys(os.environ) | {k: v if is_set else None for k, is_set, v in pairs}
        changed = {k: v for k, v in env.items() if v != os.environ.get(k) or k == "PATH"}
        base = request.with_suffix("")
        stdin, stdout, stderr = (base.with_suffix(f".std{name}") for name in ("in", "out", "err"))
        stdout.touch()
        stderr.touch()
        name = words.pop(0) if tool == "program" else tool
        call = Invocation(
            self._job, name, tuple(words), changed, Path(folder), base, stdin, stdout, stderr
        )
        return _Step(call, expected, int(line) or None, Status())

    def explain(self, recipe: Command, outcome: Outcome) -> Failure:
        """Why the recipe failed: by its last step, unless that went as the recipe expected."""
        own = replace(outcome, stdout=outcome.stdout.replace("\0", ""))
        if not self._done:
            return _of_recipe(self._job, recipe, own)
        last = self._done[-1]
        name = os.path.basename(last.call.name)
        if last.status.explain:
            failure = last.status.explain()
            if last.expected == "success" or failure.kind in CRASH_KINDS:
                return self._placed(failure)
        elif last.expected == "failure":
            summary = f"{name} succeeded, but was to fail"
            kind = Kind.UNEXPECTED_SUCCESS
            return self._placed(Failure(kind, f"{kind}: {summary}", summary))
        failure = _of_recipe(self._job, recipe, own)
        summary = f"after step {len(self._done)}, {name}: {failure.summary}"
        return replace(failure, summary=summary, evidence=(*failure.evidence, *_printed(last)))

    def _placed(self, failure: Failure) -> Failure:
        last = self._done[-1]
        evidence = list(failure.evidence)
        if last.call.name == "FileCheck":
            evidence += [item for step in self._done[-2:-1] for item in _printed(step)]
        if (
            "enzyme_type" in failure.summary
            and Feature.TYPE_TREES not in self._job.toolchain.features
        ):
            remark = "this rustc writes none; `//@ needs-type-trees` skips a test that needs them"
            evidence.append(Evidence("about type trees", remark))
        summary = f"step {len(self._done)}, {os.path.basename(last.call.name)}: {failure.summary}"
        return replace(failure, summary=summary, evidence=tuple(evidence), line=last.line)


def _of_recipe(job: Job, recipe: Command, outcome: Outcome) -> Failure:
    # Run again, it would find nobody to serve it.
    from harness.triage.backtrace import Tracer

    failure = execute.died(replace(job, tracer=lambda: Tracer(may_debug=False)), recipe, outcome)
    shown = (item for item in failure.evidence if item.title != "the command that failed")
    summary = re.sub("^the test program", "rmake.rs", failure.summary)
    return replace(failure, summary=summary, evidence=tuple(shown))


def _printed(step: _Step) -> list[Evidence]:
    name, streams = os.path.basename(step.call.name), {"output": ".stdout", "error": ".stderr"}
    texts = {
        what: step.call.file(suffix).read_text(errors="replace") for what, suffix in streams.items()
    }
    return [
        Evidence(f"standard {what} of {name}, the step before", head_and_tail(text, 8, 8, 240))
        for what, text in texts.items()
        if text.strip()
    ]


def _rustc(call: Invocation) -> Status:
    words = call.arguments
    output = next(rustc_flags.values(words, "-o"), None)
    if not output and (folder := next(rustc_flags.values(words, "--out-dir"), None)):
        stems = (Path(word).stem.replace("-", "_") for word in words if word.endswith(".rs"))
        name = next(rustc_flags.values(words, "--crate-name"), None) or next(stems, "rust_out")
        output = f"{folder}/{name}{''.join(rustc_flags.settings(words, '-C', 'extra-filename'))}.ll"
    where = call.cwd / output if output else None
    build = call.job.compile(Call(words, call.cwd, where, call.env, call.stdin))
    call.file(".stdout").write_text(build.outcome.stdout)
    call.file(".stderr").write_text(build.outcome.stderr)
    return programs.status_of(call.job, build)


def _program(call: Invocation) -> Status:
    """It may need the test's own libraries, and std's."""
    libraries = rustc.require_rustc(call.job.toolchain).target_libraries
    inherited = call.env.get(_LIBRARY_PATH, os.environ.get(_LIBRARY_PATH))
    folders = os.pathsep.join(filter(None, (str(call.cwd), str(libraries), inherited)))
    return programs.other(replace(call, env={**call.env, _LIBRARY_PATH: folders}))


def _as_wait_gives_it(status: Status) -> int:
    return -status.code if status.code < 0 else status.code << 8


_TOOLS = {"rustc": _rustc, "FileCheck": llvm_tools.file_check}
