"""What the loader reads in an ELF or a Mach-O file, on whichever system."""

import mmap
import warnings
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base import memo

if TYPE_CHECKING:
    import lief

_MACHO_MAGIC = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


class Format(StrEnum):
    ELF = "ELF"
    MACHO = "Mach-O"


class Unreadable(Exception):
    """The message follows the file's name."""


@dataclass(frozen=True)
class Binary:
    format: Format
    # As a Rust target begins. A universal file has several.
    machines: tuple[str, ...]
    # The SONAME or the install name, by which the loader knows that it is loaded already.
    own_name: str
    needed: tuple[str, ...]
    # RPATH and LC_RPATH, which also serve the libraries that this one loads.
    rpaths: tuple[str, ...]
    runpaths: tuple[str, ...]
    # As C spells them, without Mach-O's underscore. Weak imports are left out.
    exports: tuple[str, ...]
    imports: tuple[str, ...]
    # The symbol versions that it asks for, such as LLVM_22.1.
    versions: tuple[str, ...] = ()

    @property
    def system(self) -> str:
        return f"{' and '.join(self.machines)} {self.format}"

    def fits(self, other: "Binary") -> bool:
        return self.format is other.format and bool({*self.machines} & {*other.machines})


def read(path: Path) -> Binary:
    """Remembered by content, since LIEF takes a second and more for a libLLVM."""
    try:
        if not path.is_file():
            raise Unreadable("is not a file")
        with path.open("rb") as file:
            start = file.read(4)
        if start != b"\x7fELF" and start not in _MACHO_MAGIC:
            raise Unreadable("is neither ELF nor Mach-O" if start else "is empty")
        topic = f"binary {memo.hash_file(path)}"
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from None

    def parse() -> Binary:
        import lief

        lief.logging.disable()
        try:
            # LIEF warns of each number that is none of an enum's.
            with warnings.catch_warnings(action="ignore"):
                return _macho(path) if start in _MACHO_MAGIC else _elf(path)
        except (ValueError, MemoryError):
            raise Unreadable("is cut or damaged") from None

    return memo.remember(topic, [Path(__file__)], Binary, parse)


def around(path: Path, text: bytes, before: int = 0) -> bytes | None:
    """The first `text` in a file that is not empty, with some bytes before it."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as image:
        at = image.find(text)
        return image[max(0, at - before) : at + len(text)] if at >= 0 else None


def _elf(path: Path) -> Binary:
    from lief import ELF

    config = ELF.ParserConfig()
    config.parse_relocations = config.parse_symtab_symbols = False
    config.parse_notes = config.parse_overlay = False
    config.count_mtd = ELF.ParserConfig.DYNSYM_COUNT.AUTO
    if (elf := ELF.parse(path, config)) is None:
        raise Unreadable("is cut or damaged")
    _require_whole(path, [part.file_offset + part.physical_size for part in elf.segments])
    entries, symbols = list(elf.dynamic_entries), list(elf.dynamic_symbols)
    names = [_text(entry.name) for entry in entries if isinstance(entry, ELF.DynamicSharedObject)]
    rpaths = [entry.rpath for entry in entries if isinstance(entry, ELF.DynamicEntryRpath)]
    runpaths = [entry.runpath for entry in entries if isinstance(entry, ELF.DynamicEntryRunPath)]
    strong = ELF.Symbol.BINDING.GLOBAL
    return Binary(
        Format.ELF,
        (_machine(elf.header.machine_type),),
        own_name="".join(names[:1]),
        needed=tuple(map(_text, elf.libraries)),
        rpaths=tuple(folder for text in rpaths for folder in _text(text).split(":")),
        runpaths=tuple(folder for text in runpaths for folder in _text(text).split(":")),
        exports=tuple(_text(symbol.name) for symbol in symbols if symbol.shndx),
        imports=tuple(_text(s.name) for s in symbols if not s.shndx and s.binding == strong),
        versions=tuple(
            _text(version.name)
            for library in elf.symbols_version_requirement
            for version in library.get_auxiliary_symbols()
        ),
    )


def _macho(path: Path) -> Binary:
    from lief import MachO

    config = MachO.ParserConfig()
    config.parse_dyld_bindings = config.parse_dyld_rebases = config.parse_dyld_exports = False
    slices = MachO.parse(path, config)
    if slices is None or (macho := slices.at(0)) is None:
        raise Unreadable("is cut or damaged")
    _require_whole(path, [part.file_offset + part.file_size for part in macho.segments])
    kinds = MachO.LoadCommand.TYPE
    libraries = [(library.command, _text(library.name)) for library in macho.libraries]
    external = [symbol for symbol in macho.symbols if symbol.raw_type & 0xE1 == 1]  # N_EXT, no stab

    def name(symbol: "lief.MachO.Symbol") -> str:
        return _text(symbol.name).removeprefix("_")

    def is_defined(symbol: "lief.MachO.Symbol") -> bool:
        return bool(symbol.raw_type & 0x0E)  # N_TYPE is not N_UNDF

    return Binary(
        Format.MACHO,
        tuple(_machine(one.header.cpu_type) for one in slices),
        own_name=next((text for kind, text in libraries if kind == kinds.ID_DYLIB), ""),
        needed=tuple(
            text for kind, text in libraries if kind not in (kinds.ID_DYLIB, kinds.LOAD_WEAK_DYLIB)
        ),
        rpaths=tuple(_text(command.path) for command in macho.rpaths),
        runpaths=(),
        exports=tuple(name(symbol) for symbol in external if is_defined(symbol)),
        imports=tuple(
            name(symbol)
            for symbol in external
            if not is_defined(symbol) and not symbol.description & 0x40  # N_WEAK_REF
        ),
    )


def _require_whole(path: Path, segment_ends: list[int]) -> None:
    if not segment_ends or max(segment_ends) > path.stat().st_size:
        raise Unreadable("is cut or damaged")


def _machine(kind: object) -> str:
    name = str(getattr(kind, "name", kind)).lower()
    return "aarch64" if name == "arm64" else name


def _text(name: str | bytes) -> str:
    return name.decode(errors="replace") if isinstance(name, bytes) else name
