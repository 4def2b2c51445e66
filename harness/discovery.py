"""From paths to cases."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import cases
from harness.base.errors import FileError, UsageError
from harness.cases import Case, Place
from harness.model import config, registry
from harness.model.registry import Mode
from harness.model.settings import Config

SUFFIXES = tuple(registry.suffixes())
IGNORE_MARKER = "compiletest-ignore-dir"
_MODE_FOLDERS = {name: mode for mode in Mode for name in (mode.value, *mode.row.aliases)}
# A folder that holds one of these has no tests: the last two mark caches and virtual environments.
_MARKERS = (IGNORE_MARKER, "CACHEDIR.TAG", "pyvenv.cfg")
_NO_MODE = (
    "no mode: put it under a folder named codegen, ui, pretty or crashes, "
    "or give --mode, or `mode` in harness.yaml"
)


def default_paths() -> list[Path]:
    return [Path("suites") if Path("suites").is_dir() else Path()]


def is_test_name(name: str) -> bool:
    return bool(registry.language_of(name)) and not name.startswith((".", "#", "~"))


def is_ignored_folder(folder: Path) -> bool:
    if folder.name == "auxiliary" or folder.name.startswith("."):
        return True
    return any(os.path.exists(os.path.join(folder, marker)) for marker in _MARKERS)


class Finder:
    """Finds cases, reading each folder's settings once. `mode` is for folders that give none."""

    def __init__(self, mode: Mode | None = None) -> None:
        self._mode = mode
        self._own_configs: dict[Path, Config | None] = {}
        self._places: dict[tuple[Path, Path | None], Place | None] = {}
        # Files in the folders walked that would be tests if they had a mode.
        self.without_mode: list[Path] = []

    def discover(self, paths: Sequence[Path]) -> list[Case]:
        """In the order of their files. Raises UsageError for a path that is no test."""
        found: dict[str, Case] = {}
        for given in paths or default_paths():
            for path, place in self.files(given):
                for case in cases.of_file(path, place):
                    if (other := found.setdefault(case.id, case)).path != path:
                        raise UsageError(
                            f"{cases.shown(path)} and {cases.shown(other.path)} would share the "
                            f"id {case.id}; run them apart"
                        )
        if self.without_mode and not found:
            raise FileError(cases.shown(self.without_mode[0]), None, _NO_MODE)
        return list(found.values())

    def files(self, given: Path) -> Iterator[tuple[Path, Place]]:
        start = Path(os.path.abspath(given))
        if start.is_dir():
            for folder, names in _walk(start):
                if place := self.place(folder, start):
                    yield from ((folder / name, place) for name in names)
                else:
                    self.without_mode += [folder / name for name in names]
        elif not os.path.lexists(start):
            raise FileError(given, None, "no such file or folder")
        elif not (language := registry.language_of(start)):
            known = ", ".join(registry.suffixes())
            raise FileError(given, None, f"not a test: its name ends in none of {known}")
        elif place := self.place(start.parent):
            yield start, place
        elif language.default_mode:
            yield start, Place(language.default_mode, start.parent, config.load(start.parent))
        else:
            raise FileError(given, None, _NO_MODE)

    def place(self, folder: Path, walked_from: Path | None = None) -> Place | None:
        """None where nothing gives a mode."""
        key = folder, walked_from
        if key not in self._places:
            self._places[key] = self._find_place(folder, walked_from or folder)
        return self._places[key]

    def _find_place(self, folder: Path, fallback_root: Path) -> Place | None:
        settings = Config()
        named: tuple[Mode, Path] | None = None
        configured_root = None
        for up in (folder, *folder.parents):
            # A folder named for a mode counts only up to the harness.yaml that sets one.
            if not named and not settings.mode and up.name in _MODE_FOLDERS:
                named = _MODE_FOLDERS[up.name], up.parent
            if up not in self._own_configs:
                self._own_configs[up] = config.read(up)
            if own := self._own_configs[up]:
                settings = settings.under(own)
                configured_root = up
        if named:
            return Place(*named, settings)
        mode = self._mode or settings.mode
        return Place(mode, configured_root or fallback_root, settings) if mode else None


def _walk(start: Path) -> Iterator[tuple[Path, list[str]]]:
    def refuse(error: OSError) -> None:
        raise FileError(error.filename, None, f"cannot list it: {error.strerror}")

    seen = set()
    for name, folders, names in os.walk(start, onerror=refuse, followlinks=True):
        folder, real = Path(name), os.path.realpath(name)
        if real in seen or IGNORE_MARKER in names:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(child for child in folders if not is_ignored_folder(folder / child))
        if tests := sorted(filter(is_test_name, names)):
            yield folder, tests


def discover(paths: Sequence[Path], mode: Mode | None = None) -> list[Case]:
    return Finder(mode).discover(paths)
