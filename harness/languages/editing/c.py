"""C and C++ for `reduce`: a test with its own headers written in. It fits `seams.Editor`."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from harness.base import files, limits, process
from harness.base.command import Command
from harness.job import Job
from harness.languages import editing
from harness.languages.c import compiling
from harness.languages.editing import c_main, c_syntax, layout, nodes
from harness.model.drafts import Draft, Edit, Showing
from harness.pipelines.build import Build
from harness.toolchains import clang

_INCLUDE = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*(["<])([^">\n]+)[">].*')
# What an edit most often breaks, and clang lets pass.
_UNDEFINED = (
    *("uninitialized", "conditional-uninitialized", "return-type", "return-stack-address"),
    *("implicit-function-declaration", "implicit-int", "int-conversion", "array-bounds"),
    *("incompatible-pointer-types", "division-by-zero", "null-dereference", "infinite-recursion"),
    "nonnull",
)


def drafts(job: Job, derivative: str) -> Iterator[Draft]:
    case, flags = job.case, compiling.flags(job)
    suffix = ".c" if case.path.suffix == ".c" else ".cpp"
    syntax = c_syntax.of_suffix(suffix)
    directives = [*editing.own_directives(job, "enzyme-flags", "passes")]
    directives += [
        editing.compile_flags(f) for f in flags[:2] if f.startswith(f"-D{case.revision}=")
    ]
    folders = [
        Path(flag[2:] or following)
        for flag, following in pairwise([*flags, ""])
        if flag[:2] == "-I"
    ]
    whole = _with_headers(case.text, case.path.parent, folders, {case.path}, limits.AUXILIARY_DEPTH)
    if len(whole) <= limits.REDUCED_SOURCE_BYTES:  # a library of headers stays where it is
        code = syntax.without_comments(whole)
        for form in dict.fromkeys((syntax.pruned(code, {"main"}), code)):
            yield Draft(suffix, tuple(directives), form)
    beside = editing.compile_flags("-iquote", str(case.path.parent))
    yield Draft(suffix, (*directives, beside), syntax.without_comments(case.text))


def _with_headers(
    code: str, own: Path, folders: Sequence[Path], seen: set[Path], depth: int
) -> str:
    def written_in(include: re.Match[str]) -> str:
        searched = [own, *folders] if include[1] == '"' else folders
        path = next(filter(Path.is_file, (folder / include[2] for folder in searched)), None)
        if path is None or not depth:
            return include[0]
        if path.resolve() in seen:
            return ""
        seen.add(path.resolve())
        inner = re.sub(r"(?m)^[ \t]*#[ \t]*pragma once\b", "", files.read_text(path))
        return _with_headers(inner, path.parent, folders, seen, depth - 1)

    return _INCLUDE.sub(written_in, code)


def edits(draft: Draft) -> Sequence[Iterator[Edit]]:
    return c_syntax.of_suffix(draft.suffix).edits(draft)


def tidied(draft: Draft) -> Sequence[str]:
    return [layout.tidied(c_syntax.of_suffix(draft.suffix), draft.code)]


def outline(job: Job) -> Build | None:
    front = compiling.front_end(job, job.case.path, job.folder / "outline.ll")
    if not (front.ok and front.output):
        return None
    return replace(front, enzyme_input=compiling.module(job, front.output))


def complaints(job: Job) -> frozenset[str]:
    found = clang.find(job.toolchain)
    argv = (
        *((str(found.c),) if job.case.path.suffix == ".c" else found.cxx),
        *(word for word in compiling.flags(job) if word != "-w"),
        *("-Wno-everything", *(f"-W{name}" for name in _UNDEFINED)),
        *("-fno-crash-diagnostics", "-fsyntax-only", str(job.case.path)),
    )
    said = process.run(Command(argv, cwd=job.folder), job.timeout).stderr
    lines = re.findall(r"(?m)^\S.*?: (?:warning|error): (.*)", said)
    return frozenset(re.sub(r".*\[-W|'.*'", "", line) for line in lines)


def with_main(job: Job, build: Build, draft: Draft, showing: Showing) -> Draft:
    syntax = c_syntax.of_suffix(job.case.path.suffix)
    name = re.sub(r"\.\d+$", "", showing.function.name)
    code = syntax.without_main(syntax.without_comments(job.case.text))
    # Its own requests go: each could bring another failure, or need what it no longer has.
    asking = (
        unit
        for unit in syntax.units(syntax.parse(code))
        if re.search(r"__enzyme_(?:auto|fwd)diff", nodes.text(unit[-1]))
        and syntax.parameters(unit[-1]) is not None
        and not re.search(rf"\b{re.escape(name)}\s*\(", nodes.text(unit[-1]))
    )
    main = c_main.write(job, build, showing, name, code)
    code = nodes.changed(code, map(nodes.span, asking))
    code = syntax.pruned(f"#include <stdio.h>\n{code}{main}", {"main"})
    return replace(draft, code=layout.indented(code))


def command(job: Job) -> str:
    path, major = job.case.path, clang.find(job.toolchain).major
    options = (("-mllvm", flag) for flag in job.case.directives.flags("enzyme-flags"))
    words = [
        *("clang" if path.suffix == ".c" else "clang++", path.name, *compiling.flags(job)),
        *(f"-fplugin=ClangEnzyme-{major}.so", *(word for pair in options for word in pair)),
    ]
    return f"{shlex.join(words)} -lm -o {path.stem} && ./{path.stem}"
