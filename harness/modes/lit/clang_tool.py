"""`clang` in a RUN line, with Enzyme inside it or, failing that, in the middle of it."""

from pathlib import Path

from harness.base.errors import Unsupported
from harness.languages.c import compiling
from harness.modes.commands import llvm_tools, programs
from harness.modes.commands.programs import Invocation, Status
from harness.modes.lit.substitutions import CLANG_ENZYME
from harness.pipelines.build import Module
from harness.toolchains import clang
from harness.toolchains.clang import Clang
from harness.toolchains.model import ToolchainKind
from harness.worker.request import AS_IN_CLANG

_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".ll")
_LINKED = (".o", ".a", ".so", ".dylib")


def driver(found: Clang, name: str) -> tuple[str, ...]:
    return (*(found.cxx if name.endswith("++") else [str(found.c)]), "-fno-crash-diagnostics")


def plugin_flags(found: Clang) -> list[str]:
    if not found.plugin:
        raise Unsupported(f"this line needs ClangEnzyme-{found.major}, which the toolchain lacks")
    return [f"-fpass-plugin={found.plugin}", f"-fplugin={found.plugin}"]


def run(call: Invocation) -> Status:
    found = clang.find(call.job.toolchain)
    words = [word for word in call.arguments if word != CLANG_ENZYME]
    if CLANG_ENZYME in call.arguments:
        if not found.plugin:
            return _in_three_steps(call, found, words)
        words += plugin_flags(found)
    return programs.tool(call, call.command(*driver(found, call.name), *words), "clang")


def _in_three_steps(call: Invocation, found: Clang, arguments: list[str]) -> Status:
    """clang's front end, the toolchain's `opt`, and the rest of clang."""
    output, words = programs.option(arguments, "o")
    sources = [word for word in words if word.endswith(_SOURCES) or word == "-"]
    if "-verify" in words or len(sources) != 1:
        what = "`-verify`" if "-verify" in words else "a line with other than one source file"
        raise Unsupported(f"{what} needs ClangEnzyme-{found.major}, which the toolchain lacks")
    options = [
        word for before, word in zip(["", *words], words, strict=False) if before == "-mllvm"
    ]
    for word in (word for word in options if word.lstrip("-").startswith("enzyme")):
        del words[words.index(word) - 1 : words.index(word) + 1]

    start, raw, made = driver(found, call.name), call.file(".clang.ll"), call.file(".opt.ll")
    start += ("-Qunused-arguments",)
    front = (
        *(word for word in words if word not in ("-w", "-c") and not word.endswith(_LINKED)),
        *(*_enzyme_headers(call.job.case.path), "-Wunknown-attributes"),
        *("-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-o", str(raw)),
    )
    status = programs.tool(call, call.command(*start, *front), "clang")
    compiling.refuse_ignored_attributes(found, call.job.builds[-1].outcome.stderr)
    if not status.ok:
        return status
    given = Module(raw, compiling.pipeline(words), llvm_tools.enzyme_flags(options))
    if call.job.toolchain.kind is ToolchainKind.PLUGIN:
        # LLVMEnzyme has the pass alone. These stand around it in ClangEnzyme.
        around = compiling.pipeline(words, "function(gvn,sroa),enzyme,function(gvn,sroa),globalopt")
        whole = Module(raw, around, tuple(options))
    else:
        whole = Module(raw, _usual_pipeline(given.passes), (AS_IN_CLANG, *options))
    if not (status := llvm_tools.differentiate(call, whole, made, given)).ok:
        return status
    stem = Path(sources[0]).stem
    if "-S" in words and "-emit-llvm" in words:
        call.deliver(made, output or f"{stem}.ll")
        return status
    named = made.rename(call.file(f".{stem}.ll"))
    rest = [
        part
        for word in words
        for part in (["-x", "ir", str(named), "-x", "none"] if word == sources[0] else [word])
    ]
    kind = "s" if "-S" in words else "o" if "-c" in words else ""
    rest += [
        "-Xclang",
        "-disable-llvm-passes",
        "-o",
        output or (f"{stem}.{kind}" if kind else "a.out"),
    ]
    return programs.tool(call, call.command(*start, *rest), "clang")


def _usual_pipeline(passes: str) -> str:
    """The `default<On>` in which `passes` ends; at O0 it has none."""
    return passes[passes.index("default<") :] if "default<" in passes else "default<O0>"


def _enzyme_headers(test: Path) -> list[str]:
    """ClangEnzyme carries <enzyme/enzyme> and the like. A checkout has them beside its tests."""
    folders = (folder / "include" for folder in test.parents)
    return next((["-idirafter", str(one)] for one in folders if (one / "enzyme").is_dir()), [])
