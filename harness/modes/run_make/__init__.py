"""Run-make mode: a folder's `rmake.rs` is built and run, and must succeed (docs/run-make.md)."""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

from harness.base import limits, memo, process
from harness.base.command import Command
from harness.base.errors import FileError, ToolchainError, Unsupported
from harness.base.text import head_and_tail
from harness.job import Failed, Findings, Job
from harness.model.results import Check
from harness.pipelines import rustc
from harness.pipelines.build import Build, Call
from harness.toolchains import store

NAME = "rmake"
_CRATE = "run_make_support"
_SUPPORT = Path(__file__).with_name("support.rs")
_OURS = rf"(?:{_CRATE}::)?(?:{_CRATE}|rfs|Rustc|LlvmFilecheck|CompletedProcess)|{_CRATE}::Command"
# What rustc says of a name that the support crate lacks.
_LACKING = re.compile(
    rf"no `(\w+)` in (?:the root|`rfs`)"
    rf"|(?:cannot|could not) find (?:\w+ )?`(\w+)` in (?:crate |module )?`(?:{_OURS})`"
    rf"|no (?:method|function or associated item) named `(\w+)` found for .*"
    rf"`(?:&(?:mut )?)?(?:{_OURS})`"
)
_UNRESOLVED = re.compile(r"cannot find \w+ `(\w+)` in this scope")


def judge(job: Job) -> Findings:
    from harness.modes.run_make.steps import Steps
    from harness.pipelines import shims

    recipe, steps = _built_recipe(job), Steps(job)
    compiler = rustc.require_rustc(job.toolchain)
    env = {
        **shims.environment(job.toolchain, as_given=True),
        "TARGET": compiler.host,
        "RMAKE_STEPS": str(steps.folder),
        "RUST_BACKTRACE": "0",
    }
    command = Command((str(recipe),), env, _copy_of_folder(job))
    job.reads.append(None)  # it is a program, and may read anything
    outcome = process.run(command, job.timeout, steps.serve)
    return Findings((Check.of(NAME, None if outcome.ok else steps.explain(command, outcome)),))


def _built_recipe(job: Job) -> Path:
    output = job.folder / "rmake"
    arguments = (
        *(str(job.case.path), "-o", str(output), "--edition=2024", "-Cstrip=debuginfo"),
        *("-Dunused_must_use", f"--extern={_CRATE}={_support(job)}"),
    )
    stage = rustc.run_rustc(job.toolchain, Call(arguments, job.folder, output), job.timeout)
    if stage.outcome.ok:
        return output
    said = stage.outcome.stderr
    lacking = ["".join(groups) for groups in _LACKING.findall(said)]
    lacking += _UNRESOLVED.findall(said) if f"{_CRATE}::*" in job.case.text else []
    if lacking and _CRATE in job.case.text:
        names = ", ".join(f"`{name}`" for name in dict.fromkeys(lacking))
        raise Unsupported(f"it needs {names}, which the harness's {_CRATE} lacks")
    failure = job.explain(Build((stage,)))
    raise Failed(replace(failure, summary=f"rmake.rs does not compile: {failure.summary}"))


def _support(job: Job) -> Path:
    compiler = rustc.require_rustc(job.toolchain)

    def fill(draft: Path) -> None:
        arguments = (str(_SUPPORT), "--edition=2021", "--crate-type=rlib", f"--crate-name={_CRATE}")
        call = Call(arguments, draft)
        outcome = rustc.run_rustc(job.toolchain, call, limits.TIMEOUT_SECONDS).outcome
        if not outcome.ok:
            said = head_and_tail(outcome.stderr, 10, 5)
            raise ToolchainError(f"cannot build {_CRATE}: rustc {outcome.describe()}\n{said}")

    key = memo.digest(compiler.version, job.toolchain.fingerprint, _SUPPORT.read_bytes())
    return store.ensure(f"_rmake-{key[:12]}", fill) / f"lib{_CRATE}.rlib"


def _copy_of_folder(job: Job) -> Path:
    """The recipe works in a copy, which it may write to whatever the original allows."""
    source, copy = job.case.path.parent, job.folder / "rmake_out"
    entries = size = 0
    for name, folders, names in os.walk(source, followlinks=True):
        folder = Path(name)
        folders[:] = [one for one in folders if not job.folder.is_relative_to(folder / one)]
        present = [path for one in names if (path := folder / one).is_file()]
        entries += 1 + len(present)
        size += sum(path.stat().st_size for path in present)
        if entries > limits.RUN_MAKE_FILES or size > limits.RUN_MAKE_BYTES:
            most = f"{limits.RUN_MAKE_FILES:,} files and {limits.in_units(limits.RUN_MAKE_BYTES)}"
            raise FileError(
                job.case.directives.path, None, f"its folder is past the limit of {most}"
            )
        (target := copy / folder.relative_to(source)).mkdir()
        for path in present:
            if path != job.case.path:
                shutil.copyfile(path, target / path.name)
                (target / path.name).chmod(path.stat().st_mode | 0o600)
    return copy
