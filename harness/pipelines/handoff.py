"""rustc, then Enzyme beside it, behaving as one rustc with Enzyme inside (docs/toolchains.md)."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from harness.base.command import Command
from harness.base.errors import Unsupported
from harness.pipelines import llvm, respell, rustc_flags
from harness.pipelines.build import Build, Call, Module, Stage
from harness.pipelines.rustc import run_rustc
from harness.toolchains.model import Toolchain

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
_LINK_LINE = "link-line.txt"


def may_reach_enzyme(call: Call) -> bool:
    arguments = call.arguments
    return (
        "Enable" in rustc_flags.autodiff(arguments)
        and rustc_flags.has_fat_lto(arguments)
        and not rustc_flags.is_on(arguments, "-C", "linker-plugin-lto")
        and bool(rustc_flags.emits(arguments) & _MADE_AFTER_ENZYME)
    )


def stop_before_enzyme(
    toolchain: Toolchain, call: Call, timeout: float
) -> tuple[Stage, Module | None]:
    """Runs rustc. There is a module only if it came to the point at which it would call Enzyme."""
    folder = call.output_folder
    links = "link" in rustc_flags.emits(call.arguments)
    added = ["-Zautodiff=NoPostopt", "-Csave-temps"]
    if links:
        added += ["-Clinker=true", "--print", f"link-args={folder / _LINK_LINE}"]
    for stale in (*folder.glob("*.rcgu.*"), folder / _LINK_LINE):
        stale.unlink(missing_ok=True)
    stage = run_rustc(toolchain, call, timeout, *added)
    # Enzyme runs in fat LTO, which rustc passes over for an rlib. Its temporaries tell which.
    merged = next(folder.glob("*.rcgu.lto.input.bc"), None)
    if not stage.outcome.ok or merged is None:
        return stage, None
    stem = merged.name.removesuffix(".lto.input.bc")
    if (text := folder / f"{stem}.ll").exists():
        path = text.rename(folder / "before-enzyme.ll")
    else:
        path = (folder / f"{stem}.bc").rename(folder / "before-enzyme.bc")
    for temporary in folder.glob("*.rcgu*.bc"):
        temporary.unlink()
    flags = list(_ALWAYS)
    for option in rustc_flags.autodiff(call.arguments):
        name, _, value = option.partition("=")
        flags += [flag.format(value) for flag in _ENZYME_OPTIONS.get(name, "").split()]
    return stage, Module(path, flags=tuple(dict.fromkeys(flags)))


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


def _passes_after_enzyme(call: Call) -> list[str]:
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
    flags = [f"-passes=lto<O{level}>", f"-tune={','.join(name for name in tuning if tuning[name])}"]
    return [*flags, "-mergefunc-use-aliases"] if merging == "aliases" else flags


def _finish_ir(
    toolchain: Toolchain, call: Call, build: Build, module: Module, timeout: float
) -> Build:
    assert call.output
    # Never leave the undifferentiated module where the result is expected.
    call.output.unlink(missing_ok=True)
    passes = _passes_after_enzyme(call)
    differentiated = call.output_folder / "after-enzyme.ll" if passes else call.output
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
    if b"__enzyme_" in object_file.read_bytes():
        differentiated = folder / "after-enzyme.ll"
        # Nine tenths of the merged module is std's debug information.
        stripped = _drops_debuginfo(call)
        module = replace(module, passes="enzyme,strip") if stripped else module
        build = _then(build, *llvm.differentiate(toolchain, module, differentiated, timeout).stages)
        if build.ok:
            level = {"0": 0, "1": 1, "3": 3}.get(rustc_flags.opt_level(call.arguments), 2)
            passes = _passes_after_enzyme(call)
            stage = llvm.emit_object(toolchain, differentiated, object_file, timeout, level, passes)
            build = _then(build, stage)
    if not build.ok:
        return build
    if links := _link(toolchain, call, timeout):
        return _then(build, *links)
    return _then(build, *_update_archives(toolchain, object_file, timeout))


def _drops_debuginfo(call: Call) -> bool:
    return ["none", *rustc_flags.settings(call.arguments, "-C", "strip")][-1] != "none"


def _link(toolchain: Toolchain, call: Call, timeout: float) -> list[Stage]:
    """Runs the link that rustc printed instead of running, if it printed one."""
    printed = call.output_folder / _LINK_LINE
    if not printed.exists():
        return []
    env: dict[str, str | None] = {}
    argv: list[str] = []
    # Rust's Debug form of a command: NAME="value" ... "program" "argument" ...
    for name, quoted in re.findall(r'(?:(\w+)=)?"((?:[^"\\]|\\.)*)"', printed.read_text()):
        value = re.sub(r"\\(u\{\w+\}|x\w\w|.)", _unescape, quoted)
        if name:
            env[name] = value
        else:
            argv.append(value)
    linker = [str(toolchain.cc), *rustc_flags.settings(call.arguments, "-C", "linker")][-1]
    return [Stage.run("cc", Command((linker, *argv[1:]), env, call.folder), timeout)]


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    if code.startswith("u{"):
        return chr(int(code[2:-1], 16))
    if len(code) == 3:
        return bytes.fromhex(code[1:]).decode(errors="surrogateescape")
    return {"n": "\n", "t": "\t", "r": "\r"}.get(code, code)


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
