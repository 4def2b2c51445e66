"""Setting the worker up for one LLVM: its support libraries, and where its functions lie."""

import contextlib
import json
import mmap
import shutil
import struct
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.base import codec, elf, memo, process
from harness.base.errors import ToolchainError
from harness.toolchains import store
from harness.toolchains.model import Tool

_SUPPORT = Path(__file__).with_name("support")
_WORKER = Path(__file__).parent.parent / "worker"
# The one symbol that the enzyme-ad wheel exports.
_WHEEL_ANCHOR = "PyInit_enzyme_call"


@dataclass(frozen=True)
class _Place:
    library: int
    anchor: str
    distance: int


@dataclass(frozen=True)
class _Spec:
    libraries: tuple[Path, ...]
    backtrace: Path | None
    functions: Mapping[str, _Place]


def opt(libraries: tuple[Path, ...], cc: Path) -> Tool:
    """An `opt` with Enzyme: from the wheel's one library, or from a libLLVM and a libEnzyme."""
    return _tool(libraries, cc, with_enzyme=True)


def backend(libllvm: Path, cc: Path) -> Tool:
    return _tool((libllvm,), cc, with_enzyme=False)


def handoff_library(cc: Path) -> Path:
    if sys.platform != "linux":
        raise ToolchainError("the hand-off library can be built on Linux only")
    return _compiled("handoff", cc, "-Wl,--defsym,registerEnzymeAndPassPipeline=0")


@cache
def fork_server() -> Path | None:
    """For Command.preload. None where programs have to be started afresh each time."""
    if sys.platform == "linux" and (cc := system_cc()):
        with contextlib.suppress(ToolchainError):
            return _compiled("forkserver", cc, "-ldl")
    return None


def _compiled(name: str, cc: Path, *flags: str) -> Path:
    source = _SUPPORT / f"{name}.c"

    def fill(draft: Path) -> None:
        argv = (str(cc), "-O1", "-shared", "-fPIC", str(source), *flags, "-o", f"{draft}/lib.so")
        outcome = process.run(process.Command(argv))
        if not outcome.ok:
            raise ToolchainError(
                f"cannot build {source.name}: {cc} {outcome.describe()}\n{outcome.stderr}"
            )

    return store.ensure(f"_{name}-{memo.digest(source.read_bytes())[:12]}", fill) / "lib.so"


def _tool(libraries: tuple[Path, ...], cc: Path, *, with_enzyme: bool) -> Tool:
    backtrace = _compiled("backtrace", cc, "-ldl") if sys.platform == "linux" else None

    def fill(draft: Path) -> None:
        try:
            spec = _Spec(libraries, backtrace, _locate(libraries) if with_enzyme else {})
        except (ValueError, IndexError, struct.error):
            raise ToolchainError(f"{' or '.join(map(str, libraries))} is cut or damaged") from None
        (draft / "spec.json").write_text(json.dumps(codec.encode(spec)))

    contents = [(str(library), memo.hash_file(library)) for library in libraries]
    key = memo.digest(contents, str(backtrace), (_WORKER / "opt.py").read_bytes(), with_enzyme)
    spec = store.ensure(f"_worker-{key[:12]}", fill) / "spec.json"
    argv = (sys.executable, "-I", "-S", str(_WORKER / "__main__.py"), str(spec))
    return Tool(argv, warm=True)


def _locate(libraries: tuple[Path, ...]) -> dict[str, _Place]:
    from harness.worker.opt import PREFIXES

    places: dict[str, _Place] = {}
    for index, library in enumerate(libraries):
        exported = _functions(
            library, elf.DYNAMIC_SYMBOL_TABLE, [*PREFIXES.values(), _WHEEL_ANCHOR]
        )
        anchor = exported.get(_WHEEL_ANCHOR)
        hidden = _functions(library, elf.SYMBOL_TABLE, PREFIXES.values()) if anchor else {}
        for key, prefix in PREFIXES.items():
            if prefix in exported:
                places.setdefault(key, _Place(index, exported[prefix][0], 0))
            elif anchor and prefix in hidden:
                places.setdefault(key, _Place(index, _WHEEL_ANCHOR, hidden[prefix][1] - anchor[1]))
    if missing := [prefix for key, prefix in PREFIXES.items() if key not in places]:
        names = " and ".join(library.name for library in libraries)
        raise ToolchainError(f"cannot run passes in {names}: no function {missing[0]}")
    return places


def _functions(library: Path, table: int, prefixes: Iterable[str]) -> dict[str, tuple[str, int]]:
    """The name and address of a function that `library` defines, for each prefix found."""
    wanted = tuple(prefix.encode() for prefix in prefixes)
    longest = max(map(len, wanted))
    found: dict[str, tuple[str, int]] = {}
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as image:
        for at, address, _ in elf.functions(image, table):
            if image[at : at + longest].startswith(wanted):
                name = elf.name_at(image, at)
                prefix = next(prefix for prefix in wanted if name.startswith(prefix))
                if b"." not in name:  # not a piece split off by the compiler, such as .cold
                    found.setdefault(prefix.decode(), (name.decode(), address))
    return found


def system_cc() -> Path | None:
    found = shutil.which("cc") or shutil.which("gcc") or shutil.which("clang")
    return Path(found) if found else None
