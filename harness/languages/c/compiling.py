"""Running clang: its front end alone, and then Enzyme amid the optimiser."""

import re
from collections.abc import Sequence
from pathlib import Path

from harness.base.command import Command
from harness.base.errors import Unsupported
from harness.job import Job
from harness.languages.c import headers
from harness.pipelines import respell
from harness.pipelines.build import Build, Module, Reads, Stage
from harness.toolchains import clang
from harness.toolchains.clang import Clang

_LEVEL = re.compile(r"-O([0-3sz]|fast|g|)")
_LEVELS = {"": "1", "g": "1", "fast": "3"}
# An older clang leaves the namespace out of its warning, but quotes the line.
_IGNORED_ATTRIBUTE = re.compile(r"unknown attribute '(?:(enzyme[\w:]*)'|(\w+)'.*\n.*enzyme::\2)")
_NO_MACRO_NAME = re.compile(r"\d.*|defined|(and|or|xor|not)(_eq)?|bitand|bitor|compl")
_FOR_THE_LINKER = re.compile(r"-[lL].+|-Wl,.+|-pthread|[^-].*\.(a|o|so|dylib)")


def flags(job: Job) -> list[str]:
    """What the test asks of clang."""
    case = job.case
    words = case.directives.flags("compile-flags", job.expand)
    if (asked := case.directives.last("opt-level")) and any(map(_LEVEL.fullmatch, words)):
        raise case.directives.error(asked, "`opt-level` is overridden by -O in `compile-flags`")
    if case.revision and not _NO_MACRO_NAME.fullmatch(name := case.revision.replace("-", "_")):
        words.insert(0, f"-D{name}={name}")  # `#ifdef` sees it, and a variable of its name survives
    return [f"-{case.level_name}", *words] if case.level_name else words


def link_flags(job: Job) -> list[str]:
    words = flags(job)
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if _FOR_THE_LINKER.fullmatch(word) or {before, word} & {"-l", "-L"}
    ]


def front_end_flags(found: Clang) -> list[str]:
    plugin = [f"-fplugin={found.plugin}"] if found.plugin else []
    return [*plugin, "-Xclang", "-disable-llvm-passes", "-fno-discard-value-names"]


def front_end(job: Job, source: Path, output: Path, *, lines: bool = False) -> Build:
    """IR on which no pass has run."""
    found, rules = clang.find(job.toolchain), output.with_suffix(".d")
    # The warning of an ignored attribute must not be silenced.
    words = [word for word in flags(job) if word != "-w"] + ["-gline-tables-only"] * lines
    argv = (
        *((str(found.c),) if job.case.path.suffix == ".c" else found.cxx),
        *("-iquote", str(job.case.path.parent), *words, "-Qunused-arguments"),
        *("-Wunknown-attributes", "-fno-crash-diagnostics", *front_end_flags(found)),
        *("-MD", "-MF", str(rules), "-S", "-emit-llvm", str(source), "-o", str(output)),
    )
    stage = Stage.run("clang", Command(argv, cwd=output.parent), job.timeout, [source], [output])
    refuse_ignored_attributes(found, stage.outcome.stderr)
    if stage.outcome.ok and not output.exists():
        asked = job.case.directives.all("compile-flags")[-1]
        raise job.case.directives.error(asked, "with these `compile-flags`, clang writes no IR")
    return job.record(Build((stage,), output, reads=headers.reads(rules, argv, job.folder)))


def refuse_ignored_attributes(found: Clang, warnings: str) -> None:
    if ignored := _IGNORED_ATTRIBUTE.search(warnings):
        raise Unsupported(
            f"the attribute `{ignored[1] or ignored[2]}` needs ClangEnzyme-{found.major}: without "
            "it clang ignores the attribute, and the derivative is another"
        )


def module(job: Job, ir: Path) -> Module:
    return Module(ir, _passes(job), tuple(job.case.directives.flags("enzyme-flags", job.expand)))


def differentiate(job: Job, module: Module, output: Path) -> Build:
    if not runs_inside_clang(job, module):
        return job.differentiate(module, output)
    found = clang.find(job.toolchain)
    argv = (
        *(str(found.c), f"-O{_level(flags(job))}", *plugin_flags(found, module)),
        *("-fno-crash-diagnostics", "-fno-discard-value-names", "-S", "-emit-llvm"),
        *(str(module.path), "-o", str(output)),
    )
    command = Command(argv, cwd=output.parent)
    stage = Stage.run("clang", command, job.timeout, [module.path], [output])
    if stage.outcome.ok:
        respell.forget_folder(output)
    return job.record(Build((stage,), output, module, reads=Reads()))


def runs_inside_clang(job: Job, module: Module) -> bool:
    """Where the toolchain is ClangEnzyme itself, and the test names no passes."""
    is_usual = module.passes == _passes(job) and not job.case.directives.has("passes")
    return is_usual and clang.find(job.toolchain).plugin == job.toolchain.enzyme


def plugin_flags(found: Clang, module: Module) -> list[str]:
    options = [word for flag in module.flags for word in ("-mllvm", flag)]
    return [f"-fplugin={found.plugin}", f"-fpass-plugin={found.plugin}", *options]


def _level(words: Sequence[str]) -> str:
    given = ["0", *(found[1] for found in map(_LEVEL.fullmatch, words) if found)]
    return _LEVELS.get(given[-1], given[-1])


def _passes(job: Job) -> str:
    item = job.case.directives.last("passes")
    return pipeline(flags(job), item.value if item else "enzyme")


def pipeline(words: Sequence[str], passes: str = "enzyme") -> str:
    """Enzyme stands where ClangEnzyme puts it: after simplification, and before vectorising."""
    level = _level(words)
    if level == "0":
        return f"preserve-nvvm,always-inline,{passes}"
    # clang has marked each function that is to be small.
    speed = level if level.isdigit() else "2"
    return f"preserve-nvvm,thinlto-pre-link<O{speed}>,{passes},default<O{level}>"
