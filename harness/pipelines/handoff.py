"""rustc, then Enzyme beside it, behaving as one rustc with Enzyme inside (docs/toolchains.md)."""

import glob
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from harness.base.command import Command
from harness.base.errors import Unsupported
from harness.pipelines import link_line, llvm, respell, rustc_flags
from harness.pipelines.build import Build, Call, Module, Stage
from harness.pipelines.rustc import run_rustc
from harness.toolchains.model import Toolchain
from harness.worker.backend import REST_SUFFIX, SPLIT

_ALWAYS = ("-enzyme-strict-aliasing=0", "-enzyme-rust-type=1")
_ENZYME_OPTIONS = {
    "LooseTypes": "-enzyme-loose-types",
    "Inline": "-enzyme-inline",
    "PrintTA": "-enzyme-print-type",
    "PrintTAFn": "-enzyme-print-type -type-analysis-func={}",
    "PrintAA": "-enzyme-print-activity",
    "PrintPerf": "-enzyme-print-perf",
    "PrintSteps": "-enzyme-print",
}
_HONOURED = {"Enable", "NoTT", "NoPostopt", *_ENZYME_OPTIONS}
_MADE_AFTER_ENZYME = {"llvm-ir", "llvm-bc", "asm", "obj", "link"}
_NEVER_MERGED = {"lib", "rlib", "dylib", "proc-macro"}
# With this rustc writes the merged module where its object would be, and generates no code.
_NO_CODE = "-Clinker-plugin-lto"
# Enough of the end of a temporary's name to tell its codegen unit.
_UNIT_NAME_LENGTH = 24
DIFFERENTIATED = "after-enzyme.ll"


def may_reach_enzyme(call: Call) -> bool:
    arguments = call.arguments
    return (
        "Enable" in rustc_flags.autodiff(arguments)
        and rustc_flags.has_fat_lto(arguments)
        and bool(rustc_flags.emits(arguments) & _MADE_AFTER_ENZYME)
    )


def stop_before_enzyme(
    toolchain: Toolchain, call: Call, timeout: float
) -> tuple[Stage, Module | None]:
    """Runs rustc. There is a module only if it came to the point at which it would call Enzyme."""
    folder = call.output_folder
    emits = rustc_flags.emits(call.arguments)
    added = ["-Zautodiff=NoPostopt", "-Csave-temps"]
    if "link" in emits:
        added += link_line.flags(call)
    types = set(",".join(rustc_flags.values(call.arguments, "--crate-type")).split(","))
    skips_code = emits & _MADE_AFTER_ENZYME == {"link"} and not types & _NEVER_MERGED
    for stale in (*folder.glob("*.rcgu.*"), link_line.path(call)):
        stale.unlink(missing_ok=True)
    stage = run_rustc(toolchain, call, timeout, *added, *[_NO_CODE] * skips_code)
    # Enzyme runs in fat LTO, which rustc passes over for an rlib. Its temporaries tell which.
    merged = next(folder.glob("*.rcgu.lto.input.bc"), None)
    if skips_code and stage.outcome.ok and merged is None:
        stage = run_rustc(toolchain, call, timeout, *added)
    if not stage.outcome.ok or merged is None:
        return stage, None
    # rustc replaces the head of a long name by a hash, which differs for each of these files.
    tail = glob.escape(merged.name.removesuffix(".lto.input.bc")[-_UNIT_NAME_LENGTH:])
    written, *_ = (*folder.glob(f"*{tail}.ll"), *folder.glob(f"*{tail}.bc"))
    path = written.rename(folder / f"before-enzyme{written.suffix}")
    for temporary in folder.glob("*.rcgu*.bc"):
        temporary.unlink()
    flags = list(_ALWAYS)
    for option in rustc_flags.autodiff(call.arguments):
        name, _, value = option.partition("=")
        flags += [flag.format(value) for flag in _ENZYME_OPTIONS.get(name, "").split()]
    return stage, Module(path, flags=tuple(dict.fromkeys(flags)))


def without_panics(toolchain: Toolchain, module: Module, timeout: float) -> tuple[Stage, Module]:
    """The part of a whole program that Enzyme can reach, as text. See `worker.splitting`."""
    path = module.path.with_suffix(".ll")
    stage = llvm.optimise(toolchain, module.path, [f"-passes={SPLIT}"], path, timeout)
    return stage, replace(module, path=path)


def compile(toolchain: Toolchain, call: Call, timeout: float) -> Build:
    stage, module = stop_before_enzyme(toolchain, call, timeout)
    build = Build((stage,), call.output, module)
    if not stage.outcome.ok:
        return build
    if module is None:
        return _then(build, *_link(toolchain, call, timeout))
    _refuse_what_would_differ(toolchain, call)
    if "link" in rustc_flags.emits(call.arguments):
        return _finish_program(toolchain, call, build, module, timeout)
    call = replace(call, output=call.output or _named_by_rustc(toolchain, call, module))
    return _finish_ir(toolchain, call, replace(build, output=call.output), module, timeout)


def _named_by_rustc(toolchain: Toolchain, call: Call, module: Module) -> Path:
    for path in call.output_folder.glob("*.ll"):
        if path != module.path and path.read_bytes() == module.path.read_bytes():
            return path
    raise Unsupported(f"`{toolchain.name}` cannot follow this --emit; name the output with -o")


def _refuse_what_would_differ(toolchain: Toolchain, call: Call) -> None:
    options = [option.partition("=")[0] for option in rustc_flags.autodiff(call.arguments)]
    refused = [f"-Zautodiff={option}" for option in options if option not in _HONOURED]
    unstable = (value.partition("=")[0] for value in rustc_flags.values(call.arguments, "-Z"))
    refused += [f"-Z{name}" for name in unstable if re.match("autodiff[-_]", name)]
    emits = rustc_flags.emits(call.arguments) & _MADE_AFTER_ENZYME
    if emits not in ({"link"}, {"llvm-ir"}):
        refused.append(f"--emit={','.join(sorted(emits))}")
    if refused:
        raise Unsupported(
            f"`{toolchain.name}` runs Enzyme outside rustc, and cannot honour {refused[0]}"
        )


def _then(build: Build, *stages: Stage) -> Build:
    return replace(build, stages=build.stages + stages)


def passes_after_enzyme(toolchain: Toolchain, call: Call) -> list[str]:
    """The backend's flags for the second optimisation, tuned as rustc tunes it."""
    arguments = call.arguments
    if "NoPostopt" in rustc_flags.autodiff(arguments):
        return []
    if rustc_flags.is_on(arguments, "-C", "no-prepopulate-passes"):
        return []
    level = rustc_flags.opt_level(arguments)
    merging = ["aliases", *rustc_flags.settings(arguments, "-Z", "merge-functions")][-1]
    no_loops, no_slp = (
        rustc_flags.is_on(arguments, "-C", f"no-vectorize-{n}") for n in ("loops", "slp")
    )
    tuning = {
        "MergeFunctions": level not in "01" and merging != "disabled",
        "LoopUnrolling": level not in "sz",
        "LoopInterleaving": level not in "sz",
        "LoopVectorization": level in "23" and not no_loops,
        "SLPVectorization": level == "3" and not no_slp,
    }
    if level in "sz" and llvm.lacks_size_levels(toolchain):
        level = "2"  # rustc has marked the functions
    flags = [f"-passes=lto<O{level}>", f"-tune={','.join(name for name in tuning if tuning[name])}"]
    return [*flags, "-mergefunc-use-aliases"] if merging == "aliases" else flags


def _finish_ir(
    toolchain: Toolchain, call: Call, build: Build, module: Module, timeout: float
) -> Build:
    assert call.output
    # Never leave the undifferentiated module where the result is expected.
    call.output.unlink(missing_ok=True)
    passes = passes_after_enzyme(toolchain, call)
    differentiated = call.output_folder / DIFFERENTIATED if passes else call.output
    build = _then(build, *llvm.differentiate(toolchain, module, differentiated, timeout).stages)
    if build.ok and passes:
        build = _then(build, llvm.optimise(toolchain, differentiated, passes, call.output, timeout))
    if build.ok:
        respell.carry_comments(module.path, call.output)
    return build


def _finish_program(
    toolchain: Toolchain, call: Call, build: Build, module: Module, timeout: float
) -> Build:
    folder = call.output_folder
    (object_file,) = folder.glob("*.rcgu.o")
    split, module = without_panics(toolchain, module, timeout)
    if not split.outcome.ok:
        return _then(build, split)
    build = replace(_then(build, split), enzyme_input=module)
    differentiated, rest = folder / DIFFERENTIATED, Path(f"{module.path}{REST_SUFFIX}")
    halves = [folder / "main-part.o", folder / "panics.o"]
    level = {"0": 0, "1": 1, "3": 3}.get(rustc_flags.opt_level(call.arguments), 2)
    passes = passes_after_enzyme(toolchain, call)
    # Enzyme learns types from debug information, so that goes only after it.
    strip = ["-passes=strip"] if _drops_debuginfo(call) else []
    module = replace(module, passes="enzyme,strip") if strip else module
    join = (link_line.linker(toolchain, call), "-r", "-nostdlib", "-o", object_file, *halves)
    steps: list[Callable[[], Sequence[Stage]]] = [
        lambda: llvm.differentiate(toolchain, module, differentiated, timeout).stages,
        lambda: [llvm.emit_object(toolchain, differentiated, halves[0], timeout, level, passes)],
        lambda: [llvm.emit_object(toolchain, rest, halves[1], timeout, 0, strip)],
        lambda: [Stage.run("cc", Command(tuple(map(str, join)), cwd=call.folder), timeout)],
        lambda: (
            _link(toolchain, call, timeout) or _update_archives(toolchain, object_file, timeout)
        ),
    ]
    for step in steps:
        if not (build := _then(build, *step())).ok:
            break
    return build


def _drops_debuginfo(call: Call) -> bool:
    return ["none", *rustc_flags.settings(call.arguments, "-C", "strip")][-1] != "none"


def _link(toolchain: Toolchain, call: Call, timeout: float) -> list[Stage]:
    """Runs the link that rustc printed, if it printed one and the caller does not keep it."""
    command = None if link_line.is_deferred(call) else link_line.read(toolchain, call)
    return [Stage.run("cc", command, timeout)] if command else []


def _update_archives(toolchain: Toolchain, object_file: Path, timeout: float) -> list[Stage]:
    """A staticlib has no link: its object is replaced in the archive."""
    beside_cc = str(toolchain.cc).removesuffix("cc") + "ar"
    archiver = shutil.which("ar") or beside_cc
    member = object_file.name.encode()
    return [
        Stage.run("ar", Command((archiver, "r", str(archive), str(object_file))), timeout)
        for archive in object_file.parent.glob("*.a")
        if member in archive.read_bytes()
    ]
