"""Which files ld.so or dyld would load, worked out without running either."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.base import process
from harness.doctor import binaries
from harness.doctor.binaries import Binary, Format
from harness.toolchains.dist.tarball import host_target

# dyld has these in a cache, and not as files.
_MACOS_OWN = ("/usr/lib/", "/System/")
_SHIPPED_WITH_RUST = re.compile(r"lib(LLVM|Enzyme|rustc_driver|std-)")


@dataclass(frozen=True)
class Image:
    path: Path
    binary: Binary
    loaded_by: "Image | None" = None

    @property
    def chain(self) -> list["Image"]:
        """Itself, what loaded it, and so on up to the program."""
        return [self, *(self.loaded_by.chain if self.loaded_by else [])]


@dataclass(frozen=True)
class Missing:
    name: str
    needed_by: Image
    searched: tuple[Path, ...]
    # Files of that name that would not do, and why.
    rejected: tuple[str, ...]


@dataclass(frozen=True)
class Loaded:
    # Those that were not loaded before.
    images: tuple[Image, ...]
    missing: tuple[Missing, ...]
    # Taken on trust: they belong to a system that is not this one.
    assumed: tuple[str, ...]


def runs_here(binary: Binary) -> bool:
    own_format = Format.MACHO if sys.platform == "darwin" else Format.ELF
    return binary.format is own_format and host_target().partition("-")[0] in binary.machines


def load(first: Image, before: tuple[Image, ...] = ()) -> Loaded:
    """Breadth first, as the loaders go. A name that is loaded already is not searched for."""
    images, missing, assumed = [first], [], []
    known = {image.binary.own_name for image in (*before, first)}
    for image in images:
        for name in image.binary.needed:
            if name in known:
                continue
            known.add(name)
            found = _find(name, image)
            if isinstance(found, Image):
                known.add(found.binary.own_name)
                if not any(found.path.samefile(other.path) for other in (*before, *images)):
                    images.append(found)
            elif not _belongs_to_system(name, image.binary):
                missing.append(found)
            elif not runs_here(image.binary):
                assumed.append(name)
    return Loaded(tuple(images), tuple(missing), tuple(assumed))


def _belongs_to_system(name: str, binary: Binary) -> bool:
    if binary.format is Format.MACHO:
        return name.startswith(_MACOS_OWN)
    return not (runs_here(binary) or "/" in name or _SHIPPED_WITH_RUST.match(name))


def _find(name: str, image: Image) -> Image | Missing:
    search = _dyld_candidates if image.binary.format is Format.MACHO else _ld_so_candidates
    searched, rejected = [], []
    for path in search(name, image):
        searched.append(Path(os.path.realpath(path.parent)))
        if os.path.lexists(path):
            try:
                if (binary := binaries.read(path)).fits(image.binary):
                    return Image(path, binary, image)
                rejected.append(f"{os.path.normpath(path)} is {binary.system}")
            except binaries.Unreadable as cause:
                rejected.append(f"{os.path.normpath(path)} {cause}")
    return Missing(name, image, tuple(dict.fromkeys(searched)), tuple(dict.fromkeys(rejected)))


def _ld_so_candidates(name: str, image: Image) -> Iterator[Path]:
    def expand(folder: str, owner: Image) -> Path:
        return Path(re.sub(r"\$ORIGIN|\$\{ORIGIN\}", lambda _: str(owner.path.parent), folder))

    if "/" in name:
        yield expand(name, image)
        return
    if not image.binary.runpaths:
        for owner in image.chain:
            yield from (expand(folder, owner) / name for folder in owner.binary.rpaths)
    yield from _from_variable("LD_LIBRARY_PATH", name, image)
    yield from (expand(folder, image) / name for folder in image.binary.runpaths)
    if runs_here(image.binary):
        yield from _system_libraries(name)


def _dyld_candidates(name: str, image: Image) -> Iterator[Path]:
    def expand(text: str, owner: Image) -> Path:
        head, _, tail = text.partition("/")
        anchors = {"@loader_path": owner, "@executable_path": image.chain[-1]}
        return anchors[head].path.resolve().parent / tail if head in anchors else Path(text)

    leaf = Path(name).name
    yield from _from_variable("DYLD_LIBRARY_PATH", leaf, image)
    if name.startswith("@rpath/"):
        tail = name.removeprefix("@rpath/")
        for owner in image.chain:
            yield from (expand(folder, owner) / tail for folder in owner.binary.rpaths)
    elif name.startswith("@") or runs_here(image.binary):
        yield expand(name, image)
    yield from _from_variable("DYLD_FALLBACK_LIBRARY_PATH", leaf, image)


def _from_variable(variable: str, name: str, image: Image) -> list[Path]:
    folders = os.environ.get(variable, "").split(":") if runs_here(image.binary) else []
    return [Path(folder, name) for folder in folders if folder]


def _system_libraries(name: str) -> Iterator[Path]:
    if name in _ld_so_cache():
        yield from _ld_so_cache()[name]
    for folder in ("/lib64", "/usr/lib64", "/lib", "/usr/lib"):
        if (path := Path(folder, name)).exists():
            yield path


@cache
def _ld_so_cache() -> dict[str, list[Path]]:
    listing = process.run(process.Command((shutil.which("ldconfig") or "/sbin/ldconfig", "-p")))
    found: dict[str, list[Path]] = {}
    for name, path in re.findall(r"^\t(\S+) \(.*\) => (.*)$", listing.stdout, re.MULTILINE):
        found.setdefault(name, []).append(Path(path))
    return found
