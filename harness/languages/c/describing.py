"""The derivatives of a C or C++ test, found in its IR and placed in its source."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.job import Job
from harness.languages.c import compiling
from harness.languages.llvm import calls, source
from harness.model.signatures import Derivative, Function
from harness.pipelines.build import Build, Module

_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
_REQUEST = re.compile(r"\b(?:__enzyme_|enzyme::)(\w+)[^;{]{0,2000}")


@dataclass(frozen=True)
class Source(source.Source):
    # False for IR that the front end would not write again.
    is_fresh: bool = True

    def build_driver(
        self,
        job: Job,
        build: Build,
        functions: Sequence[Function],
        folder: Path,
        *,
        lines: bool = False,
    ) -> Build:
        code = self.code
        if lines and self.is_fresh:
            folder.mkdir(parents=True, exist_ok=True)
            output = folder / "lines.ll"
            if not (front := compiling.front_end(job, job.case.path, output, lines=True)).ok:
                return front
            code = source.text_of(Module(output))
        return source.Source.build_driver(replace(self, code=code), job, build, functions, folder)

    def differentiate(self, job: Job, module: Module, output: Path) -> Build:
        if compiling.runs_inside_clang(job, module):
            return compiling.differentiate(job, module, output)
        return super().differentiate(job, module, output)


def derivatives(job: Job, build: Build) -> Source:
    module = build.enzyme_input
    assert module
    wanted = source.requests_of(job)
    found = source.read(source.text_of(module), wanted, from_source=True)
    is_fresh = module == compiling.module(job, module.path)
    if _unnamed(found):
        # A wrapper that is given the function names it only once it is inlined.
        passes = f"{module.passes.partition('enzyme')[0]}function(sroa,instsimplify)"
        (copy := job.folder / "wrapped.ll").write_bytes(
            module.path.read_bytes().replace(b" optnone ", b" ")
        )
        inlined = job.differentiate(Module(copy, passes), job.folder / "inlined.ll")
        if inlined.ok and inlined.output:
            other = source.read(source.text_of(Module(inlined.output)), wanted, from_source=True)
            if _count(other) > _count(found):
                found, is_fresh = other, False
    code = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), job.case.text)
    functions = tuple(
        replace(f, derivatives=tuple(replace(d, line=_line(code, d)) for d in f.derivatives))
        for f in found.functions
    )
    return Source(found.code, functions, found.sites, found.undriven, is_fresh)


def _unnamed(found: source.Source) -> bool:
    return any(item.reason == calls.NO_FUNCTION for item in found.undriven)


def _count(found: source.Source) -> int:
    return sum(len(function.derivatives) for function in found.functions)


def _line(code: str, derivative: Derivative) -> int | None:
    """Of the first request that names its function, by preference in its mode."""
    function = re.sub(r"^(fwd)?diffe|.*::|\.\d+$", "", derivative.name)
    found = [r for r in _REQUEST.finditer(code) if function in re.findall(r"\w+", r[0])]
    found.sort(key=lambda request: ("fwd" in request[1]) != derivative.name.startswith("fwd"))
    return code.count("\n", 0, found[0].start()) + 1 if found else None
