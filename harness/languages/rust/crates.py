"""A crate's source, and the crates that it may name."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tree_sitter import Node

from harness.base import files, limits
from harness.base.errors import FileError
from harness.job import Job
from harness.languages.rust import building, calls
from harness.languages.rust.cfg import Configuration
from harness.languages.rust.files import Joined, tree
from harness.pipelines import rust, rustc_flags
from harness.pipelines.build import Build, Call


@dataclass(eq=False)
class Crate:
    """Nothing is read or parsed until it is needed."""

    configuration: Configuration
    join: Callable[[], Joined]
    call: Call | None = None
    # By the names that its code gives them.
    externs: Mapping[str, "Crate"] = field(default_factory=dict)
    # What a driver calls it. Empty for the crate under test.
    alias: str = ""
    # Gives its text once rustc has expanded its macros, if rustc can.
    expand: Callable[[], bytes | None] = lambda: None
    # The crate as it is written, if this is its expansion.
    written: "Crate | None" = None

    @cached_property
    def joined(self) -> Joined:
        return self.join()

    @cached_property
    def root(self) -> Node:
        return tree(self.joined.code)

    @property
    def original(self) -> "Crate":
        return self.written or self

    @cached_property
    def expanded(self) -> "Crate | None":
        if (code := self.expand()) is None:
            return None
        # The parser does not know an empty list of generic arguments.
        joined = Joined(code.replace(b"::<>", b""), self.joined.path, self.configuration)
        return Crate(self.configuration, lambda: joined, self.call, self.externs, written=self)


def of_text(code: bytes, path: Path, configuration: Configuration) -> Crate:
    return Crate(configuration, lambda: Joined(code, path, configuration))


def of_build(job: Job, build: Build) -> list[Crate]:
    """Each crate after those that it uses, so the one under test comes last."""
    assert build.call
    found: list[Crate] = []
    for call in filter(_is_library, build.crates):
        found.append(_of_call(job, build, call, found, f"gradcheck_crate_{len(found)}"))
    return [*found, _of_call(job, build, build.call, found, "")]


def _of_call(job: Job, build: Build, call: Call, earlier: Sequence[Crate], alias: str) -> Crate:
    configuration = Configuration(lambda: building.cfg(job, call))

    def join() -> Joined:
        path = calls.source(call)
        return Joined(files.read_text(path).encode(), path, configuration, call.env)

    def expand() -> bytes | None:
        output = job.folder / f"{alias or 'crate'}.expanded.rs"
        flags = ("-Zunpretty=expanded", "-o", str(output))
        stage = rust.run_rustc(job.toolchain, calls.of_source(call), job.timeout, *flags)
        try:
            return files.read_bytes(output, limits.CHECKED_IR_BYTES) if stage.outcome.ok else None
        except FileError:
            return None

    built = [(crate, crate.call) for crate in earlier if crate.call]
    # Auxiliary crates share a folder, in which `extern crate` finds any of them.
    externs = {calls.crate_name(its): crate for crate, its in built if build.libraries}
    by_file = {calls.library(its).stem: crate for crate, its in built}
    for name, file in calls.externs(call):
        if crate := by_file.get(Path(file).stem):
            externs[name] = crate
    return Crate(configuration, join, call, externs, alias, expand)


def _is_library(call: Call) -> bool:
    types = ",".join(rustc_flags.values(call.arguments, "--crate-type"))
    return not re.search(r"\bbin\b|proc-macro", types)
