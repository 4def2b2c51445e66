"""The derivatives that a Rust test declares, in its own crate and in its auxiliary crates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.job import Job, wanted_for_all
from harness.languages.rust import calls, crates, declarations
from harness.languages.rust.cfg import Configuration
from harness.languages.rust.crates import Crate
from harness.languages.rust.declarations import Declaration
from harness.languages.rust.reading import Reader
from harness.languages.rust.reading import Site as Site
from harness.model import requests
from harness.model.registry import Extra
from harness.model.requests import Request
from harness.model.signatures import Function, Undriven
from harness.pipelines.build import Build


@dataclass(frozen=True)
class Source:
    # As one file, which compiles in any folder.
    code: bytes
    functions: tuple[Function, ...]
    # By the function's name.
    sites: Mapping[str, Site]
    undriven: tuple[Undriven, ...]
    # Each crate after those that it uses, and what was found in it.
    crates: tuple[tuple[Crate, Sequence[Declaration]], ...] = ()

    def build_driver(
        self,
        job: Job,
        build: Build,
        functions: Sequence[Function],
        folder: Path,
        *,
        lines: bool = False,
    ) -> Build:
        from harness.languages.rust import copies

        return copies.build_driver(job, build, self, functions, folder, lines)


def of_build(job: Job, build: Build) -> Source:
    asked = [requests.parse(item.value) for item in job.case.directives.all(Extra.GRADCHECK)]
    if Extra.GRADCHECK in wanted_for_all(job.case, job.options):
        asked.append(Request())
    # A package's dependencies are not under test, as a test's auxiliary crates are.
    return _read(crates.of_build(job, build), asked, everywhere=bool(build.libraries))


def read(code: str, folder: Path, cfg: Callable[[], Sequence[str]]) -> Source:
    """`folder` holds the crate's root. `cfg` gives the lines of rustc's `--print cfg`."""
    return _read([crates.of_text(code.encode(), folder / "crate root", Configuration(cfg))], ())


def _read(found: Sequence[Crate], asked: Sequence[Request], everywhere: bool = False) -> Source:
    reader, own = Reader(asked), found[-1]
    declared: dict[Crate, Sequence[Declaration]] = dict.fromkeys(found, ())
    for crate in reversed(found if everywhere else [own]):
        has_externs = bool(crate.externs or (crate.call and calls.externs(crate.call)))
        declared[crate] = declarations.find(crate, may_use_macros=has_externs)
        prefix = [calls.crate_name(crate.call)] if crate.alias and crate.call else []
        reader.read(declared[crate], prefix)
    functions, undriven = tuple(reader.functions), tuple(reader.undriven)
    return Source(own.joined.code, functions, reader.sites, undriven, tuple(declared.items()))
