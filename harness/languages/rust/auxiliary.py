"""Building the crates that a test names with `aux-build`, `aux-crate`, `aux-bin` and `proc-macro`.

Each is built once for a run, in the run's shared folder. A test then gets links to the results in
its own `auxiliary` folder, which is where compiletest would have built them.
"""

import fcntl
import json
import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from harness import cases, directives
from harness.base import codec, files, limits, memo
from harness.base.errors import Unsupported
from harness.cases import Case
from harness.directives import Directive
from harness.job import Failed, Job
from harness.languages.rust import invocation
from harness.model import directive_table
from harness.model.directive_table import Support
from harness.model.registry import Mode
from harness.pipelines.build import Build, Call, Reads

# In the order in which compiletest builds them.
DIRECTIVES = ("aux-build", "aux-bin", "aux-crate", "proc-macro")
_FOLDER = "auxiliary"
_DYLIB = "dylib" if sys.platform == "darwin" else "so"
_MODE_FLAGS = {Mode.UI: invocation.UI_FLAGS, Mode.CODEGEN: invocation.CODEGEN_FLAGS}

# From a file's name below an `auxiliary` folder, to the file that was built.
_Products = Mapping[str, Path]
# From what precedes `=` in an --extern, to the name of its library.
_Externs = Mapping[str, str]


@dataclass(frozen=True)
class Crates:
    # -L and --extern, for the test's own command line.
    flags: tuple[str, ...] = ()
    # Where a program finds them when it runs.
    folders: tuple[Path, ...] = ()
    # What built each, in order.
    calls: tuple[Call, ...] = ()


@dataclass(frozen=True)
class _Request:
    directive: Directive
    # As written, from the test's `auxiliary` folder.
    file: str
    # What precedes `=` in its --extern, if it gets one.
    extern: str | None

    @property
    def stem(self) -> str:
        return _stem(self.file)


def build(job: Job) -> Crates:
    """Raises job.Failed if one of them does not build."""
    if not job.case.directives.has(*DIRECTIVES):
        return Crates()
    builder = _Builder(job)
    externs, _ = builder.dependencies(job.case, ())
    folder = _link_into(job.folder, builder.so_far)
    return Crates(_flags(folder, externs), (folder,), tuple(builder.calls))


class _Builder:
    """For one test."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._built: dict[tuple[Path, tuple[str, ...]], _Products] = {}
        # A later file replaces an earlier one of its name, as it would in one folder.
        self.so_far: dict[str, Path] = {}
        self.calls: list[Call] = []

    def dependencies(self, case: Case, trail: tuple[Path, ...]) -> tuple[_Externs, _Products]:
        """Builds what `case` names. Returns its --extern libraries, and all that was built."""
        externs: dict[str, str] = {}
        products: dict[str, Path] = {}
        for request in _requests(self._job, case):
            crate = self._read(case, request, trail)
            type_flags = _type_flags(self._job.case, crate, request)
            if (key := (crate.path, type_flags)) not in self._built:
                self._built[key] = self._build(crate, type_flags, (*trail, crate.path))
            products |= self._built[key]
            self.so_far |= self._built[key]
            if request.extern:
                is_shared = not {"--crate-type=dylib", "--crate-type=proc-macro"}.isdisjoint(key[1])
                externs[request.extern] = f"lib{request.stem}.{_DYLIB if is_shared else 'rlib'}"
        return externs, products

    def _read(self, parent: Case, request: _Request, trail: tuple[Path, ...]) -> Case:
        test = self._job.case
        # Always from the test's folder, however deep the crate that asks.
        path = test.path.parent / _FOLDER / request.file
        shown = cases.shown(path)
        if not os.path.isfile(path):
            cause = f"the auxiliary crate `{request.file}` is missing: there is no {shown}"
        elif path in trail:
            circle = " -> ".join(one.name for one in (*trail[trail.index(path) :], path))
            cause = f"auxiliary crates depend on each other in a circle: {circle}"
        elif len(trail) >= limits.AUXILIARY_DEPTH:
            cause = f"auxiliary crates nest deeper than the limit of {limits.AUXILIARY_DEPTH}"
        else:
            return _as_case(test, path)
        raise parent.directives.error(request.directive, cause)

    def _build(
        self, crate: Case, type_flags: tuple[str, ...], trail: tuple[Path, ...]
    ) -> _Products:
        externs, declared = self.dependencies(crate, trail)
        call, built = _once(self._job, crate, type_flags, externs, declared)
        if isinstance(built, Build) and built.outcome.exit_code == 1 and self.so_far != declared:
            # compiletest lets a crate use any that was built before it, without naming it.
            call, built = _once(self._job, crate, type_flags, externs, self.so_far)
        if isinstance(built, Build):
            failure = replace(self._job, case=crate).explain(built)
            summary = f"the auxiliary crate {crate.directives.path} failed: {failure.summary}"
            raise Failed(replace(failure, summary=summary, line=None))
        self.calls.append(call)
        prefix = "bin/" if "--crate-type=bin" in type_flags else ""
        return {**declared, **{prefix + path.name: path for path in built}}


def _requests(job: Job, case: Case) -> list[_Request]:
    requests = []
    for item in (item for name in DIRECTIVES for item in case.directives.all(name)):
        file, extern = job.expand(item.value), None
        if item.name == "aux-crate":
            extern, _, file = file.partition("=")
        elif item.name == "proc-macro":
            modifiers, colon, file = file.rpartition(":")
            extern = modifiers + colon + _stem(file)
        requests.append(_Request(item, file, extern))
    return requests


def _stem(file: str) -> str:
    return Path(file).name.removesuffix(".rs").replace("-", "_")


def _as_case(test: Case, path: Path) -> Case:
    """The crate under its own directives and the test's revision."""
    text = files.read_text(cases.shown(path))
    whole = directives.parse(text, cases.shown(path))
    own = whole.select(test.revision, test.level_name)
    for item in own:
        spec = directive_table.lookup(item.name)
        if spec and spec.support is Support.REFUSED and not item.name.startswith("needs-"):
            raise Unsupported(f"{item.name}, in {path.name}: the harness does not implement it")
        if item.name in ("opt-level", "lto") and len(item.value.split()) > 1:
            raise own.error(
                item, f"an auxiliary crate is built one way: give `{item.name}` one value"
            )
    level, lto = own.last("opt-level"), own.last("lto")
    return replace(
        test,
        path=path,
        directives=own,
        text=text,
        revisions=tuple(name for item in whole.all("revisions") for name in item.value.split()),
        opt_level=level.value if level else None,
        lto=lto.value if lto else None,
    )


def _type_flags(test: Case, crate: Case, request: _Request) -> tuple[str, ...]:
    if request.directive.name == "aux-bin":
        return ("--crate-type=bin",)
    if request.directive.name == "proc-macro":
        return ("--crate-type=proc-macro", "--extern", "proc_macro")
    if crate.directives.has("no-prefer-dynamic"):
        return ()
    # LTO cannot reach into a dylib.
    is_static = invocation.implies_lto(test) or invocation.implies_lto(crate)
    return ("--crate-type=rlib" if is_static else "--crate-type=dylib",)


def _once(
    job: Job, crate: Case, type_flags: tuple[str, ...], externs: _Externs, visible: _Products
) -> tuple[Call, list[Path] | Build]:
    """The call, and the files that it made or else its failed build. Failures are not kept."""

    def call(folder: Path) -> Call:
        return invocation.rustc_call(
            job,
            case=crate,
            folder=folder,
            optimise=crate.mode is not Mode.UI,
            mode_flags=_MODE_FLAGS.get(crate.mode, ()),
            auxiliary_flags=(*type_flags, *_flags(folder / _FOLDER, externs)),
        )

    key = memo.digest(call(Path()), sorted(visible.items()))[:16]
    folder = job.shared_folder / _FOLDER / key
    folder.parent.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (done := folder.with_suffix(".done")).exists():
            shutil.rmtree(folder, ignore_errors=True)
            _link_into(folder, visible)
            if not (built := job.compile(call(folder))).ok:
                return call(folder), built
            done.write_text(json.dumps(built.reads and codec.encode(built.reads)))
        # The tests that find it built rest on its sources too.
        read = json.loads(done.read_text())
        job.reads.append(read and codec.decode(Reads, read))
    made = (path for path in folder.iterdir() if path.is_file() and ".rcgu." not in path.name)
    return call(folder), sorted(made)


def _flags(folder: Path, externs: _Externs) -> tuple[str, ...]:
    named = (("--extern", f"{name}={folder / library}") for name, library in externs.items())
    return ("-L", str(folder), *(word for pair in named for word in pair))


def _link_into(parent: Path, products: _Products) -> Path:
    folder = parent / _FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    for name, built in products.items():
        (link := folder / name).parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        try:
            # Not a symlink, which rustc would resolve, and print in its messages.
            link.hardlink_to(built)
        except OSError:
            shutil.copy(built, link)
    return folder
