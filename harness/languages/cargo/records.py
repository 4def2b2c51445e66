"""The rustc calls that Cargo made, as `pipelines.shims` wrote them down."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base import codec, files
from harness.languages.cargo.workspace import Member, Target
from harness.pipelines import rustc_flags, shims
from harness.pipelines.build import Call

# The jobserver and the records are gone once Cargo has ended.
_OF_THAT_RUN = {"CARGO_MAKEFLAGS", "MAKEFLAGS", "MFLAGS", shims.RECORDS}


@dataclass(frozen=True)
class Record:
    """Of a crate whose sources are local: a member's, or a path dependency's."""

    # Its first argument is the crate's root. Its `env` is what Cargo added.
    call: Call
    # From its dep-info. None if rustc did not get that far.
    files: tuple[Path, ...] | None
    variables: tuple[str, ...] = ()

    def is_of(self, member: Member, target: Target) -> bool:
        words = self.call.arguments
        return (
            self.call.env.get("CARGO_MANIFEST_DIR") == str(member.manifest.parent)
            and os.path.normpath(words[0]) == os.path.normpath(target.root)
            and target.name.replace("-", "_") in rustc_flags.values(words, "--crate-name")
        )

    @property
    def is_test(self) -> bool:
        return "--test" in self.call.arguments

    @property
    def is_for_the_program(self) -> bool:
        """A library that a build script uses is built once more, with none of the profile."""
        return bool(rustc_flags.settings(self.call.arguments, "-C", "opt-level"))

    def as_program(self) -> Call:
        """The same crate with the same settings, as the program in which Enzyme runs."""
        words = rustc_flags.without(self.call.arguments, "--crate-type", "-Cprefer-dynamic")
        # Cargo starts on a library as soon as the metadata of its dependencies is there.
        words = [
            f"{word.removesuffix('.rmeta')}.rlib" if word.endswith(".rmeta") else word
            for word in words
        ]
        words = ["--cfg=test" if word == "--test" else word for word in words]
        return replace(
            self.call, arguments=tuple(shims.with_autodiff([*words, "--crate-type=bin"]))
        )


def take(folder: Path, given: Mapping[str, str | None]) -> list[Record]:
    """Empties the folder, whose files hold the whole environment. Cargo itself was `given` more."""
    found, inherited = [], {**os.environ, **given, "CARGO_MANIFEST_DIR": None}
    for path in sorted(folder.glob("*.json")):
        call = _read(path)
        path.unlink()
        added = {
            name: value
            for name, value in call.env.items()
            if name not in _OF_THAT_RUN and inherited.get(name) != value
        }
        found.append(_with_reads(replace(call, env=added), path.with_suffix(".d")))
    return found


def _read(path: Path) -> Call:
    call = codec.decode(Call, json.loads(path.read_bytes()))
    # Cargo's first word that is no flag, and no flag's value.
    at = next(
        at
        for at, word in enumerate(call.arguments)
        if not word.startswith("-") and at and call.arguments[at - 1] != "--crate-name"
    )
    others = (*call.arguments[:at], *call.arguments[at + 1 :])
    return replace(call, arguments=(str(call.folder / call.arguments[at]), *others))


def _with_reads(call: Call, listing: Path) -> Record:
    if not listing.exists():
        return Record(call, None)
    lines = files.read_text(listing).split("\n")
    listing.unlink()
    names = [
        line[:-1].replace("\\ ", " ") for line in lines if line[:1] != "#" and line[-1:] == ":"
    ]
    variables = [line[10:].partition("=")[0] for line in lines if line.startswith("# env-dep:")]
    paths = (Path(os.path.normpath(call.folder / name)) for name in names)
    return Record(call, tuple(paths), tuple(variables))


def dependencies(call: Call) -> tuple[Call, ...]:
    """Those of the libraries that it may use, each after those that it uses itself."""
    found: dict[Path, Call] = {}

    def visit(user: Call) -> None:
        for path in _externs(user):
            if path not in found and path.exists():
                visit(used := _read(path))
                found[path] = used

    visit(call)
    return tuple(found.values())


def _externs(call: Call) -> Iterator[Path]:
    for value in rustc_flags.values(call.arguments, "--extern"):
        if value.endswith((".rlib", ".rmeta")):
            yield Path(value.partition("=")[2]).with_suffix(shims.CALL_SUFFIX)
