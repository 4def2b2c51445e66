"""`opt`, FileCheck and `lli` on any toolchain, and warm where they can be."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness import filecheck
from harness.base import files
from harness.base.errors import FileError, Unsupported
from harness.filecheck import Matcher, flags
from harness.filecheck.mismatch import empty_ir
from harness.job import Failed
from harness.languages import linking
from harness.languages.llvm import cxx_library
from harness.model.results import CheckState, Evidence, Failure, Kind
from harness.modes.commands import programs
from harness.modes.commands.programs import Invocation, Status
from harness.pipelines import llvm, program, respell
from harness.pipelines.build import Module, Reads
from harness.toolchains import workers
from harness.toolchains.model import Tool, Toolchain, ToolchainKind
from harness.worker.request import Request

_LOAD = re.compile(r"--?load(-pass-plugin)?=(.*)")
_UP_TO_ENZYME = re.compile(r"(?:.*?,)??enzyme(?=,|$)")
# With no others, `opt` reads nothing but its input and the toolchain.
_SELF_CONTAINED = re.compile(r"--?(?!.*file|load)[\w-]+(=[^/]*)?|--?passes=[^/]*")


def own(toolchain: Toolchain, name: str) -> str | None:
    """The program of that name from a plugin's LLVM."""
    if toolchain.kind is not ToolchainKind.PLUGIN or not toolchain.opt:
        return None
    if name == "opt":
        return toolchain.opt.argv[0]
    paths = (folder / name for folder in toolchain.tool_folders)
    return next((str(path) for path in paths if path.exists()), None)


def opt(call: Invocation) -> Status:
    """The toolchain's, or the one at the path that `call` names."""
    toolchain, (loads, arguments) = call.job.toolchain, _loads(call.arguments)
    request, ours = Request(arguments), own(toolchain, "opt")
    real = call.name if "/" in call.name else ours
    source, others = call.input(request.input), request.others
    foreign = [word for word in loads if not _is(word.partition("=")[2], toolchain.enzyme)]
    is_ours = not foreign and (real is None or _is(real, ours))
    known = is_ours and all(map(_SELF_CONTAINED.fullmatch, others))
    reads = Reads((source,)) if known else None
    module = _enzyme_input(source, request) if is_ours else None
    if real:
        # A fork server loads what `-load=` names before it forks.
        early = loads if all("=/" in word for word in loads) else []
        tool = Tool((real, *early), preload=workers.fork_server())
        command = tool.command(*loads[len(early) :], *arguments, cwd=call.cwd)
        command = replace(command, env=call.env, stdin=call.stdin)
        return programs.tool(call, command, "opt", module, reads)
    if foreign:
        raise Unsupported(f"the `opt` of `{toolchain.name}` cannot load a plugin: {foreign[0]}")
    whole = Module(source, os.fsdecode(request.passes), tuple(others))
    status = differentiate(call, whole, made := call.file(".opt.ll"), module, reads)
    if status.ok:
        call.deliver(made, request.output)
    return status


def differentiate(
    call: Invocation, whole: Module, made: Path, given: Module | None, reads: Reads | None = None
) -> Status:
    """Runs `whole` through the toolchain's `opt`. Of that, Enzyme's part is `given`."""
    toolchain = call.job.toolchain
    command = llvm.opt_command(toolchain, whole, made)
    status = programs.tool(call, replace(command, env=call.env, cwd=call.cwd), "opt", given, reads)
    if status.ok:
        made.touch()
        if toolchain.kind is ToolchainKind.HANDOFF:
            respell.for_llvm_22(made)
    return status


def _is(path: str, other: str | Path | None) -> bool:
    return other is not None and (
        path == str(other) or os.path.realpath(path) == os.path.realpath(other)
    )


def _loads(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The options that load plugins, in one spelling; and the other arguments."""
    loads, others, words = [], [], iter(arguments)
    for word in words:
        joined = (
            f"{word}={next(words, '')}" if _LOAD.fullmatch(f"{word}=") and "=" not in word else word
        )
        if found := _LOAD.fullmatch(joined):
            loads.append(f"-load{found[1] or ''}={found[2]}")
        else:
            others.append(word)
    return loads, others


def _enzyme_input(source: Path, request: Request) -> Module | None:
    """What it takes to run Enzyme again as this does, without the passes that follow."""
    names = [word.lstrip("-") for word in request.others]
    if found := _UP_TO_ENZYME.match(os.fsdecode(request.passes)):
        passes = found[0]
    elif "enzyme" in names:
        passes = "preserve-nvvm,enzyme" if "preserve-nvvm" in names else "enzyme"
    else:
        return None
    return Module(source, passes, enzyme_flags(request.others)) if source.is_file() else None


def enzyme_flags(options: Sequence[str]) -> tuple[str, ...]:
    return tuple(word for word in options if re.match(r"--?enzyme-(?!print)", word))


def file_check(call: Invocation) -> Status:
    """The run's, or the one at the path that `call` names."""
    job = call.job
    matcher = Matcher("llvm", "", Path(call.name)) if "/" in call.name else job.matcher()
    named, arguments = programs.option(call.arguments, "input-file")
    positional = [value for name, value in flags.split(arguments) if not name and value]
    if len(positional) != 1 or call.env.get("FILECHECK_OPTS"):
        return programs.other(replace(call, name=str(matcher.binary or call.name)))
    arguments.pop(len(arguments) - 1 - arguments[::-1].index(positional[0]))
    checks, subject = call.cwd / positional[0], call.input(named or "-")
    is_own = checks in (job.case.path, job.folder / job.case.path.name)
    job.reads.append(Reads((checks, subject, *filter(None, [matcher.binary]))))
    if not subject.is_file():
        raise FileError(subject, None, "FileCheck's input is not there")
    check = filecheck.run(
        matcher,
        job.case.path if is_own else checks,
        job.case.text if is_own else files.read_text(checks),
        subject,
        arguments,
        job.folder,
        job.timeout,
    )
    if check.state is CheckState.UNCHECKED:
        raise Unsupported(check.reason)
    if not (failure := check.failure):
        return Status()
    if failure.kind in (Kind.TIMEOUT, Kind.TOOLCHAIN):
        raise Failed(failure)
    if failure == empty_ir():  # here it need not be IR
        summary = "the input to check is empty"
        failure = Failure(failure.kind, f"{failure.kind}: {summary}", summary)
    if call.stderr:
        with call.stderr.open("a") as errors:
            print(f"error: {failure.summary}", file=errors)
    evidence = (*failure.evidence, Evidence("FileCheck's input", str(subject)))
    return Status.of(replace(failure, evidence=evidence, line=failure.line if is_own else None))


def lli(call: Invocation) -> Status:
    """Where the toolchain has none, the module is linked and run."""
    job = call.job
    if "/" in call.name:
        return programs.test_program(call, call.command(call.name, *call.arguments))
    if real := own(job.toolchain, "lli"):
        return programs.test_program(call, call.command(real, "--jit-kind=mcjit", *call.arguments))
    words = [*call.arguments, "-"]
    at = next(at for at, word in enumerate(words) if word == "-" or not word.startswith("-"))
    if unknown := [word for word in words[:at] if not re.match(r"--?(O\d|jit-kind=)", word)]:
        raise Unsupported(f"`{job.toolchain.name}` has no lli to take `{unknown[0]}`")
    source, made = call.input(words[at]), call.file(".run")
    if not source.is_file():
        raise FileError(source, None, "lli's input is not there")
    libraries = cxx_library(source.read_bytes())
    linked = program.link(job.toolchain, source, made, job.timeout, inputs=libraries)
    if not job.record(linked).ok:
        return Status(lambda: linking.not_linked(job, linked), 1)
    command = call.command(str(made), *call.arguments[at + 1 :])
    return programs.test_program(
        call, replace(command, stdin=None if words[at] == "-" else call.stdin)
    )
