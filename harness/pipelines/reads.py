"""What a compiler read, in its own words. A pass is cached only while all of it stays as it is."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from harness.base import files
from harness.base.errors import FileError
from harness.pipelines import rustc_flags
from harness.pipelines.build import Build, Call, Reads

# With these, rustc writes no dep-info, or asking for it would show in the output.
_UNTOLD = re.compile(r"dep-info|artifacts|^--print(?!=link-args=)|unpretty|^-$")
# rustc passes these to the linker, and does not learn which files they stand for.
_NATIVE_FLAG = re.compile(r"^-l|link-arg|linker=")
_NATIVE_ATTRIBUTE = re.compile(rb"\blink\s*\(")
# What it looked for and did not find is not listed.
_NOT_FOUND = re.compile(r"os error|E0583")


def named_in(arguments: Iterable[str]) -> tuple[Path, ...]:
    """The files whose absolute paths are among a command's words, or end one."""
    found = (re.search(r"(?:^(?:-[A-Za-z])?|[=@,])(/.*)", word) for word in arguments)
    return tuple(Path(path[1]) for path in found if path and os.path.isfile(path[1]))


def searched(arguments: Sequence[str]) -> tuple[Path, ...]:
    """The folders after -L."""
    folders = rustc_flags.values(arguments, "-L")
    return tuple(Path(re.sub(r"^\w+=", "", folder)) for folder in folders)


def asking_rustc(call: Call) -> tuple[Call, Path | None]:
    """The call that also lists what it reads, and the file that the list goes to."""
    arguments = rustc_flags.with_files_read(call.arguments)
    listing = call.output_folder / f".{call.output.name if call.output else 'crate'}.d"
    # rustc splits --emit at commas.
    if any(map(_UNTOLD.search, arguments)) or "," in str(listing):
        return call, None
    emits = "" if any(rustc_flags.values(arguments, "--emit")) else "link,"
    added = (f"--emit={emits}dep-info={listing}", "-Zbinary-dep-depinfo")
    return replace(call, arguments=(*call.arguments, *added)), listing


def of_rustc(call: Call, listing: Path, build: Build, sysroot: Path) -> Reads | None:
    try:
        lines = files.read_text(listing).split("\n")
        listing.unlink()
    except FileError:
        return None
    if _NOT_FOUND.search(build.stages[0].outcome.stderr):
        return None
    # After the rules, each file that was read is a target of its own.
    names = [line[:-1].replace("\\ ", " ") for line in lines if re.fullmatch(r"[^#].*:", line)]
    own = [call.folder / name for name in names if not _is_std(name, sysroot)]
    # A procedural macro is a program, which may read anything.
    if any("/libproc_macro-" in name for name in names) or any(
        path.suffix in (".so", ".dylib") and call.folder not in path.parents for path in own
    ):
        return None
    arguments = rustc_flags.with_files_read(call.arguments)
    if not all(map(os.path.isfile, own)) or _links_natively(arguments, own):
        return None
    rivals = [rival for path in own if (rival := _rival(path))]
    variables = [line[10:].partition("=")[0] for line in lines if line.startswith("# env-dep:")]
    folders = [call.folder / folder for folder in searched(arguments)]
    return Reads((*own, *rivals, *named_in(arguments), *folders), tuple(variables))


@lru_cache(256)
def _is_std(name: str, sysroot: Path) -> bool:
    """The toolchain's fingerprint covers it. rustc names it by its real path."""
    return "/lib/rustlib/" in name and (sysroot / name[name.rindex("lib/rustlib/") :]).exists()


def _links_natively(arguments: Sequence[str], sources: Iterable[Path]) -> bool:
    # A link that is put off reports what it reads by itself.
    links = "link" in rustc_flags.emits(arguments) and "-Clinker=true" not in arguments
    return links and (
        any(map(_NATIVE_FLAG.search, arguments))
        or any(_NATIVE_ATTRIBUTE.search(p.read_bytes()) for p in sources if p.suffix == ".rs")
    )


def _rival(source: Path) -> Path | None:
    """A module may be in either of two files, and it is an error if both come to exist."""
    if source.name == "mod.rs":
        return source.parent.with_name(f"{source.parent.name}.rs")
    return source.with_suffix("") / "mod.rs" if source.suffix == ".rs" else None
