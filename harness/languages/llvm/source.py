"""The derivatives that a module's `__enzyme_autodiff` and `__enzyme_fwddiff` calls ask for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base import files
from harness.ir.interpreter.syntax import unquoted
from harness.ir.interpreter.values import Declined
from harness.job import Job
from harness.languages import linking
from harness.languages.llvm import calls, driver, signature
from harness.languages.llvm.calls import ACTIVITIES as ACTIVITIES
from harness.languages.llvm.calls import Call
from harness.languages.llvm.reading import Program
from harness.languages.llvm.shapes import TYPES as TYPES
from harness.languages.llvm.shapes import Sum
from harness.model import requests
from harness.model.requests import Request
from harness.model.signatures import CannotDrive, Derivative, Function, Mode, Undriven
from harness.pipelines.build import Build, Module
from harness.triage.demangle import bare_name, demangle


@dataclass(frozen=True)
class Site:
    # With its `@`, and quotes if it has them.
    symbol: str
    convention: str
    # By the derivative's name.
    switches: Mapping[str, tuple[str, ...]]

    @property
    def primal(self) -> str:
        return unquoted(self.symbol[1:])


@dataclass(frozen=True)
class Source:
    code: str
    functions: tuple[Function, ...]
    # By the function's name.
    sites: Mapping[str, Site]
    undriven: tuple[Undriven, ...]

    def build_driver(
        self,
        job: Job,
        build: Build,
        functions: Sequence[Function],
        folder: Path,
        *,
        lines: bool = False,
    ) -> Build:
        assert build.enzyme_input
        path = folder / f"{job.case.path.stem}.ll"
        files.write_atomically(path, driver.write(self, functions))
        module = replace(build.enzyme_input, path=path)
        return linking.as_driver(self.differentiate(job, module, path.with_suffix(".out.ll")))

    def differentiate(self, job: Job, module: Module, output: Path) -> Build:
        """What no entry reaches is dropped, since it may call what nothing defines."""
        flags = (*module.flags, "-internalize-public-api-list=gradcheck_dispatch")
        pruned = Module(module.path, f"{module.passes},internalize,globaldce", flags)
        return job.differentiate(pruned, output)


def text_of(module: Module) -> str:
    return module.path.read_bytes().decode(errors="surrogateescape").replace("\r\n", "\n")


def requests_of(job: Job) -> list[Request]:
    return [requests.parse(item.value) for item in job.case.directives.all("gradcheck")]


def read(text: str, wanted: Sequence[Request] = (), *, from_source: bool = False) -> Source:
    """`from_source` is for a compiler's IR, whose functions and fields go by the source's names."""
    program = Program(text)
    functions: dict[str, Function] = {}
    sites: dict[str, Site] = {}
    undriven: list[Undriven] = []
    for call in _calls(program, undriven):
        primal, caller = (bare_name(demangle(symbol)) for symbol in (call.primal, call.caller))
        prefix = "fwddiffe" if call.mode is Mode.FORWARD else "diffe"
        shown = primal if from_source else call.primal
        name = prefix + shown if call.mode and shown else caller if from_source else call.caller
        names = frozenset({name, call.caller, call.primal, caller, primal} - {""})
        declared = {
            path: spelt for one in wanted if one.name in names for path, spelt in one.types.items()
        }
        try:
            asked = calls.asked(program, call)
            function, derivative = signature.describe(program, call, asked, declared, from_source)
        except (CannotDrive, Declined) as reason:
            undriven.append(Undriven(name, _worded(reason).replace("NAME(", f"{name}("), names))
            continue
        header = program.header(call.primal)
        stem = f"sum({shown})" if isinstance(function.returns, Sum) else shown
        function = _known(functions, sites, replace(function, name=stem), header.symbol)
        site = sites.get(function.name) or Site(header.symbol, header.convention, {})
        line = program.text.count("\n", 0, call.instruction.offset)
        derivative = replace(derivative, name=name, names=names, line=line)
        taken = {d.name for other in functions.values() for d in other.derivatives}
        functions[function.name], name = _with(function, site, derivative, asked.switches, taken)
        sites[function.name] = replace(site, switches={**site.switches, name: asked.switches})
    return Source(text, tuple(functions.values()), sites, tuple(dict.fromkeys(undriven)))


def _calls(program: Program, undriven: list[Undriven]) -> Iterator[Call]:
    for caller in calls.callers(program):
        try:
            yield from calls.within(program, caller)
        except Declined as reason:
            undriven.append(Undriven(caller, _worded(reason), frozenset({caller})))


def _worded(reason: Exception) -> str:
    return str(reason) if isinstance(reason, CannotDrive) else f"the driver is lost: {reason}"


def _known(
    functions: Mapping[str, Function], sites: Mapping[str, Site], new: Function, symbol: str
) -> Function:
    """Derivatives that take a function's values alike share it. Another gets a number."""
    for name, old in functions.items():
        if sites[name].symbol == symbol and replace(old, name=new.name, derivatives=()) == new:
            return old
    return replace(new, name=_unique(new.name, set(functions)))


def _with(
    function: Function, site: Site, new: Derivative, switches: tuple[str, ...], taken: set[str]
) -> tuple[Function, str]:
    """Calls that ask for the same derivative share it. Another kind gets a number."""
    known = list(function.derivatives)
    for at, old in enumerate(known):
        is_same = replace(new, name=old.name, names=old.names, line=old.line) == old
        if is_same and site.switches[old.name] == switches:
            known[at] = replace(old, names=old.names | new.names)
            return replace(function, derivatives=tuple(known)), old.name
    name = _unique(new.name, taken)
    new = replace(new, name=name, names=new.names | {name})
    return replace(function, derivatives=(*known, new)), name


def _unique(name: str, taken: set[str]) -> str:
    numbered = (f"{name}.{number}" for number in range(1, len(taken) + 1))
    return next(free for free in (name, *numbered) if free not in taken)
