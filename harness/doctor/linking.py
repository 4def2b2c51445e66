"""Whether an Enzyme library can be loaded into the program that is to use it."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.base.text import count
from harness.doctor import binaries, loader
from harness.doctor.loader import Image, Loaded, Missing
from harness.doctor.report import Finding, Status, Topic

_NAMED = 5
_LLVM_SYMBOL = re.compile(r"LLVM[A-Z]|_Z(T[VIS])?NK?4llvm")
_LLVM_MAJOR = re.compile(r"(?:libLLVM\w*(?:\.so\.|[-.])|^LLVM_)(\d+)")
# Each copy of LLVM has these, and no library that only uses LLVM does. The text is in
# CommandLine.cpp, and so gives away a copy whose symbols are hidden.
_CORE_SYMBOL, _CORE_TEXT = "LLVMContextCreate", b"' registered more than once!"
_ABI_SYMBOLS = {
    "_ZN4llvm23EnableABIBreakingChecksE": "with",
    "_ZN4llvm24DisableABIBreakingChecksE": "without",
}


@dataclass(frozen=True)
class Host:
    """rustc or opt, with what it loads as it starts."""

    name: str
    loaded: Loaded
    # 0 where the files do not tell.
    llvm_major: int
    # What it looks up in Enzyme.
    wants: tuple[str, ...]

    @property
    def program(self) -> Image:
        return self.loaded.images[0]

    @property
    def llvm(self) -> Image | None:
        images = self.loaded.images
        shared = (image for image in images if image.path.name.startswith("libLLVM"))
        return next(shared, None) or next(filter(_holds_llvm, images), None)

    @property
    def rebuild(self) -> str:
        return f"use the Enzyme that was built with this {self.name}, or rebuild it on its LLVM"


def start(program: Path) -> Loaded:
    return loader.load(Image(program.resolve(), binaries.read(program)))


def audit(host: Host, library: Path) -> Iterator[Finding]:
    try:
        binary = binaries.read(library)
    except binaries.Unreadable as cause:
        yield Finding(Topic.ENZYME, Status.FAULT, f"{library} {cause}", "install it again")
        return
    if not binary.fits(own := host.program.binary):
        summary = f"{library} is {binary.system}, but {host.name} is {own.system}"
        yield Finding(Topic.ENZYME, Status.FAULT, summary, host.rebuild)
        return
    yield _exports(host, library, binary.exports)

    hints = (*(Path(name).name for name in binary.needed), *binary.versions)
    other = next((hint for hint in hints if llvm_major(hint) not in (0, host.llvm_major)), None)
    if other and host.llvm_major:
        summary = (
            f"{library} was built for LLVM {llvm_major(other)} (it asks for {other}), "
            f"but {host.name} has LLVM {host.llvm_major}"
        )
        yield Finding(Topic.ENZYME, Status.FAULT, summary, host.rebuild)
        return
    yield Finding(Topic.ENZYME, Status.OK, str(library))

    loaded = loader.load(Image(library, binary, host.program), host.loaded.images)
    yield from (unresolved(missing, host.loaded.images) for missing in loaded.missing)
    # The symbols of a library that is missing would all be reported again.
    if not (loaded.missing or host.loaded.missing):
        yield _resolved([*host.loaded.assumed, *loaded.assumed])
        yield _copies_of_llvm(host, loaded)
        yield _imports(host, loaded)


def llvm_major(name: str) -> int:
    """Of a library's name or a symbol version; 0 where it names none."""
    found = _LLVM_MAJOR.search(name)
    return int(found[1][:9]) if found else 0


def llvm_assertions(host: Host) -> bool | None:
    """By its ABI-breaking checks, which follow the assertions unless a builder parts them."""
    exports = host.llvm.binary.exports if host.llvm else ()
    return next((word == "with" for name, word in _ABI_SYMBOLS.items() if name in exports), None)


def unresolved(missing: Missing, loaded: Sequence[Image]) -> Finding:
    lines = [f"{missing.needed_by.path.name} needs {missing.name}, which does not resolve"]
    lines += missing.rejected
    if missing.searched:
        lines.append(f"looked in: {', '.join(map(str, missing.searched))}")
    leaf = Path(missing.name).name
    stem = re.split("[-.]", leaf)[0]
    home = loaded[0].path.parent.parent / "lib"
    near = [
        path
        for folder in dict.fromkeys((home, *missing.searched))
        for path in _libraries_in(folder)
        if re.split("[-.]", path.name)[0] == stem
    ]
    if not near or missing.rejected:
        remedy = f"install {leaf}" + (" again" if missing.rejected else "")
        if missing.name.startswith("/"):
            remedy = f"it is a path on the builder's machine: relink without it, or {remedy} there"
    elif same := [path for path in near if path.name == leaf]:
        lines.append(f"it is in {same[0].parent}, where the loader does not look")
        remedy = f"relink {missing.needed_by.path.name} to find it by a relative rpath"
    else:
        lines.append(f"there is only {', '.join(map(str, near))}")
        remedy = f"relink {missing.needed_by.path.name} against {near[0].name}"
        if missing.name.startswith("@rpath/"):
            remedy += f", or, if that is the same build, ship a link to it named {leaf}"
    return Finding(Topic.LIBRARIES, Status.FAULT, "\n".join(lines), remedy)


def _libraries_in(folder: Path) -> list[Path]:
    # Not the linker script that Rust puts beside libLLVM.
    return sorted(
        path
        for pattern in ("lib*.so*", "lib*.dylib")
        for path in folder.glob(pattern)
        if os.path.isfile(path) and path.stat().st_size > 256
    )


def _resolved(assumed: list[str]) -> Finding:
    if not assumed:
        return Finding(Topic.LIBRARIES, Status.OK, "every needed library resolves")
    names = ", ".join(dict.fromkeys(assumed))
    summary = f"the toolchain's own libraries resolve; left to its system: {names}"
    return Finding(Topic.LIBRARIES, Status.OK, summary)


def _exports(host: Host, library: Path, exports: Sequence[str]) -> Finding:
    if not host.wants:
        return Finding(Topic.SYMBOLS, Status.UNCHECKED, f"cannot tell what {host.name} looks up")
    if lacking := [name for name in host.wants if name not in exports]:
        summary = f"{library.name} lacks {_some(lacking)}, which {host.name} looks up"
        remedy = (
            f"this Enzyme is older or newer than {host.name} expects: use the one built with it"
        )
        return Finding(Topic.SYMBOLS, Status.FAULT, summary, remedy)
    summary = f"Enzyme has the {count(len(host.wants), 'symbol')} that {host.name} looks up"
    return Finding(Topic.SYMBOLS, Status.OK, summary)


def _imports(host: Host, loaded: Loaded) -> Finding:
    from harness.triage.demangle import demangle

    wanted = [name for name in loaded.images[0].binary.imports if _LLVM_SYMBOL.match(name)]
    images = (*host.loaded.images, *loaded.images)
    defined = {name for image in images for name in image.binary.exports}
    if not (lacking := [name for name in wanted if name not in defined]):
        summary = f"LLVM has the {count(len(wanted), 'symbol')} that Enzyme takes from it"
        return Finding(Topic.SYMBOLS, Status.OK, summary)
    summary = f"Enzyme needs {_some([*map(demangle, lacking)])}, which {host.name}'s LLVM lacks"
    for name, word in _ABI_SYMBOLS.items():
        if name in lacking:
            summary += f"\nit was built for an LLVM {word} assertions, and this one differs"
    return Finding(Topic.SYMBOLS, Status.FAULT, summary, host.rebuild)


def _copies_of_llvm(host: Host, loaded: Loaded) -> Finding:
    own = os.path.realpath(host.llvm.path) if host.llvm else host.name
    if not (second := next(filter(_holds_llvm, loaded.images), None)):
        return Finding(Topic.LLVM, Status.OK, f"one copy, in {own}")
    brought = "is linked into it" if second is loaded.images[0] else f"is {second.path.resolve()}"
    return Finding(
        Topic.LLVM,
        Status.FAULT,
        f"Enzyme brings a second copy of LLVM, which {brought}\n{host.name}'s own is in {own}",
        "two copies share no options and no types, and crash: link both to one shared libLLVM",
    )


def _holds_llvm(image: Image) -> bool:
    return _CORE_SYMBOL in image.binary.exports or bool(binaries.around(image.path, _CORE_TEXT))


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
