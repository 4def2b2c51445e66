"""A wrong result as LLVM IR, which llvm-reduce shrinks with the gradient check for its judge."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace

from harness.base.errors import Unsupported
from harness.job import Job
from harness.model.drafts import Draft
from harness.model.request_values import split
from harness.pipelines.build import Module
from harness.reduce import crash, report, shrink
from harness.reduce.crash import NoReplay, Replay
from harness.reduce.source import Search

_MOST_MODULES = 3
# llvm-reduce likes to put these in, and with them a function has no right value.
_UNDEFINED = re.compile(rb"\b(?:poison|undef|unreachable)\b")
_OF_RUST = re.compile(rb'^declare (.*@"?(?:_R|_ZN[\w.$]+17h[0-9a-f]{16}E|rust_eh_).*)', re.M)
_ENTRY = re.compile(rb"^define [^@\n]*@(gradcheck_entry_\d+)\(.*?^\}", re.M | re.S)
_CALL = re.compile(r"\b(call [^@\n]*@\"?__enzyme_[^(\n]*)\((.*?)\)(?: #\d+|, !.*)*$", re.M)
_FILE_NAME = re.compile(rb'c"/[^"]*\.rs(?:\\00)?"')
_NAMES_A_RULE = re.compile(r"(?m)^(?:!\d+ = .*|@__enzyme_register.*|define .* !enzyme_[adg].*)")
_TRAP = b"call void @llvm.trap()"


def drafts(job: Job) -> Iterator[tuple[Draft, Module]]:
    """Of the modules that the job gave to Enzyme."""
    (folder := job.folder / "modules").mkdir(exist_ok=True)
    for build in [build for build in job.builds if build.ok][:_MOST_MODULES]:
        try:
            if not (module := job.language.enzyme_input(job, build)):
                continue
            copy = shutil.copyfile(module.path, folder / f"given{module.path.suffix}")
            ir = crash.as_text(job.toolchain, copy, job.timeout)
        except (NoReplay, Unsupported):
            continue
        if b"__enzyme_" not in ir:
            continue
        # It may be a driver, and is now to be given one.
        ir = _ENTRY.sub(_bare_entry, shrink.with_plain_names(_without_std(ir)))
        code = _code(ir.replace(b"gradcheck_", b"caller_"))
        for passes in crash.pipelines(build, module):
            own = Module(folder / "module.ll", passes, module.flags)
            yield Draft(".ll", tuple(report.module_directives(job.toolchain, own)), code), own


def _bare_entry(entry: re.Match[bytes]) -> bytes:
    """A driver's entry with its call to Enzyme alone, whose operands become its parameters."""
    if not (call := _CALL.search(entry[0].decode(errors="replace"))):
        return entry[0]
    parameters, operands = [], []
    for at, operand in enumerate(split(call[2])):
        spelt, _, value = operand.rpartition(" ")
        operands.append(f"{spelt} %a{at}" if value.startswith("%") else operand)
        parameters += operands[-1:] * value.startswith("%")
    head = f"define void @{entry[1].decode()}({', '.join(parameters)})"
    return f"{head} {{\n  {call[1]}({', '.join(operands)})\n  ret void\n}}".encode()


@dataclass(frozen=True, kw_only=True)
class Judge(Replay):
    """Each module that holds becomes a step of `search`."""

    search: Search

    def holds(self, ir: bytes, times: int = 1, *, cold: bool = False) -> bool:
        best = self.search.best.draft
        if len(_UNDEFINED.findall(ir)) > len(_UNDEFINED.findall(best.code.encode())):
            return False
        if not _with_rules(best.code).items() >= _with_rules(_code(ir)).items():
            return False
        return self.search.attempt(replace(best, code=_code(ir)))


def _with_rules(code: str) -> dict[str, str]:
    """The bodies of custom rules and their functions. Almost any edit would make a rule wrong."""
    named = set(re.findall(r"@([\w.$]+)", "".join(_NAMES_A_RULE.findall(code))))
    bodies = re.findall(r"(?ms)^define [^@]*@([\w.$]+)\([^\n]*(.*?)^\}", code)
    return {name: re.sub(r" #\d+|, !.*|;.*", "", body) for name, body in bodies if name in named}


def _without_std(ir: bytes) -> bytes:
    """A module is linked without Rust's library, so a panic becomes a trap."""
    ir = _FILE_NAME.sub(b"zeroinitializer", ir)
    ir, changed = _OF_RUST.subn(rb"define \1 {\n  " + _TRAP + rb"\n  unreachable\n}", ir)
    is_declared = not changed or b"declare void @llvm.trap()" in ir
    return ir if is_declared else ir + b"\ndeclare void @llvm.trap()\n"


def _code(ir: bytes) -> str:
    return "\n" + shrink.without_comments(ir).decode(errors="replace")
