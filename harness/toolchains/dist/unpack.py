"""rust-installer's format: each component's `manifest.in` lists what goes into the sysroot.

No path from an archive is trusted. Contents are first written under numbers, and only what a
manifest lists is then given its name. Symbolic links come last, so nothing is written through one.
"""

import gzip
import lzma
import os
import posixpath
import shutil
import tarfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.base import files, limits
from harness.base.errors import FileError, ToolchainError
from harness.toolchains import store
from harness.toolchains.dist.tarball import NotPublished, Tarball, components, package_of

_INSTALLER_VERSION = "3"


@dataclass(frozen=True)
class _Archive:
    """Entries are named from below the top folder."""

    source: str
    contents: dict[str, Path] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)

    def refusal(self, cause: str) -> ToolchainError:
        return ToolchainError(f"cannot install {self.source}: {cause}")

    def lines(self, name: str) -> list[str]:
        if name not in self.contents:
            raise self.refusal(f"it has no `{name}`, so it is not one of Rust's dist tarballs")
        try:
            return [line for line in files.read_text(self.contents[name]).split("\n") if line]
        except FileError as error:
            raise self.refusal(f"`{name}`: {error.cause}") from None

    def inside(self, name: str) -> str:
        if name.startswith("/") or ".." in name.split("/") or "\0" in name:
            raise self.refusal(f"the entry `{name}` leaves its folder")
        return posixpath.normpath(name)

    @property
    def version(self) -> str:
        return " ".join(self.lines("version")) if "version" in self.contents else "unknown"


def install(tarballs: Sequence[Tarball], target: str, sysroot: Path, scratch: Path) -> str:
    """Fills `sysroot` with rustc, rust-std and Enzyme. Returns the version of Rust."""
    archives = [_read(tarball, scratch / str(index)) for index, tarball in enumerate(tarballs)]
    links: list[tuple[_Archive, str, str]] = []
    versions = {}
    for package, component in components(target).items():
        archive, component = _holder(archives, (component, package), target)
        versions[package] = archive.version
        for name in _listed(archive, component):
            if (entry := f"{component}/{name}") in archive.links:
                links.append((archive, name, archive.links[entry]))
            else:
                archive.contents[entry].rename(_place(archive, sysroot, name))
    for archive, name, destination in links:
        # Once normalised, `..` can only lead, and there it climbs folders that are real.
        destination = posixpath.normpath(destination)
        reached = posixpath.normpath(posixpath.join(posixpath.dirname(name), destination))
        if reached.split("/")[0] in ("", ".."):
            raise archive.refusal(f"the link `{name}` to `{destination}` leaves its folder")
        _place(archive, sysroot, name).symlink_to(destination)
    if len(set(versions.values())) > 1:
        each = "; ".join(f"{package} is {version}" for package, version in versions.items())
        store.announce(f"these tarballs are from different builds: {each}")
    return versions["rustc"]


def _holder(archives: list[_Archive], names: tuple[str, str], target: str) -> tuple[_Archive, str]:
    # A combined tarball has many components, and yields to one made for this alone.
    for archive in sorted(archives, key=lambda archive: len(archive.lines("components"))):
        if held := [name for name in names if name in archive.lines("components")]:
            return archive, held[0]
    sources = ", ".join(archive.source for archive in archives)
    if "enzyme" in names:
        raise NotPublished(f"no Enzyme for {target}: the component is in none of {sources}")
    raise ToolchainError(f"the component {names[0]} is in none of {sources}")


def _listed(archive: _Archive, component: str) -> list[str]:
    entries = (*archive.contents, *archive.links)
    held = {name.partition("/")[2] for name in entries if name.startswith(f"{component}/")}
    listed = set()
    for line in archive.lines(f"{component}/manifest.in"):
        kind, _, name = line.partition(":")
        name = archive.inside(name)
        if kind == "dir":
            listed |= {entry for entry in held if entry.startswith(f"{name}/")}
        elif kind != "file":
            raise archive.refusal(f"{component}/manifest.in has the unknown line `{line}`")
        elif name not in held:
            raise archive.refusal(f"{component}/manifest.in lists `{name}`, which is not there")
        else:
            listed.add(name)
    return sorted(listed)


def _place(archive: _Archive, sysroot: Path, name: str) -> Path:
    path = sysroot / name
    # The top level is shared with the store's own files.
    if name.startswith(".") or name.split("/")[0] == "receipt.json":
        raise archive.refusal(f"`{name}` is a name that the cache keeps for itself")
    if any((sysroot / parent).is_symlink() for parent in Path(name).parents):
        raise archive.refusal(f"the entry `{name}` lies behind a link")
    if os.path.lexists(path):
        raise archive.refusal(f"`{name}` is in another component too")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _read(tarball: Tarball, folder: Path) -> _Archive:
    archive = _Archive(tarball.source)
    folder.mkdir()
    size = tarball.path.stat().st_size
    try:
        with (
            tarball.path.open("rb") as packed,
            store.progress(f"unpacking {package_of(tarball.path)}") as advance,
            gzip.open(packed) if packed.peek(2)[:2] == b"\x1f\x8b" else lzma.open(packed) as plain,
            tarfile.open(fileobj=plain, mode="r:") as tar,
        ):
            for number, member in enumerate(tar):
                end = member.offset_data + member.size
                if number > limits.TARBALL_ENTRIES or end > limits.UNPACKED_BYTES:
                    raise archive.refusal("it unpacks to more than any toolchain does")
                _keep(archive, tar, member, folder / str(number))
                advance(packed.tell(), size)
            # The archive's own checksum comes at its end, past where tar stops reading.
            plain.read(limits.MANIFEST_BYTES)
    except (tarfile.TarError, lzma.LZMAError, zlib.error, gzip.BadGzipFile, EOFError) as error:
        raise archive.refusal(f"it is cut or damaged, or is no .tar.xz ({error})") from None
    if (version := archive.lines("rust-installer-version")) != [_INSTALLER_VERSION]:
        raise archive.refusal(
            f"its installer version is {' '.join(version)}; only {_INSTALLER_VERSION} is known"
        )
    return archive


def _keep(archive: _Archive, tar: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    name = archive.inside(member.name).partition("/")[2]
    if member.isdir():
        return
    if member.issym():
        archive.links[name] = member.linkname
        return
    if member.islnk():
        if not (same := archive.contents.get(archive.inside(member.linkname).partition("/")[2])):
            raise archive.refusal(f"the link `{name}` is to nothing in the archive")
        os.link(same, path)
    elif member.isreg() and (content := tar.extractfile(member)):
        with path.open("wb") as file:
            shutil.copyfileobj(content, file, limits.MIB)
        path.chmod(0o755 if member.mode & 0o100 else 0o644)
    else:
        raise archive.refusal(f"the entry `{name}` is neither a file, a folder nor a link")
    archive.contents[name] = path
