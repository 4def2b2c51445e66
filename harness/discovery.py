"""From paths to cases."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness import cases
from harness.base import files
from harness.base.errors import FileError, UsageError
from harness.cases import Case, Place
from harness.directives import Directives
from harness.model import config, registry
from harness.model.registry import Mode
from harness.model.settings import Config

SUFFIXES = tuple(registry.suffixes())
IGNORE_MARKER = "compiletest-ignore-dir"
_MODE_FOLDERS = {
    name: mode for mode in Mode if mode.row.by_folder for name in (mode.value, *mode.row.aliases)
}
_ANCHORED = {mode.row.anchor: mode for mode in Mode if mode.row.anchor}
# A folder that holds one of these has no tests: the last two mark caches and virtual environments.
_MARKERS = (IGNORE_MARKER, "CACHEDIR.TAG", "pyvenv.cfg")
_HIDDEN = (".", "#", "~")
# What tells a test from the sources of a project around it, which may ask for `gradcheck` too.
_SIGN_OF_A_TEST = re.compile(rb"CHECK[-:]|//~|//@(?!\s*gradcheck)")
_NO_MODE = (
    "no mode: put it under a folder named codegen, ui, pretty or crashes, "
    "or give --mode, or `mode` in harness.yaml"
)


def default_paths() -> list[Path]:
    return [Path("suites") if Path("suites").is_dir() else Path()]


def is_test_name(name: str) -> bool:
    return bool(registry.language_of(name)) and not name.startswith(_HIDDEN)


def is_ignored_folder(folder: Path) -> bool:
    if folder.name == "auxiliary" or folder.name.startswith("."):
        return True
    return any(os.path.exists(os.path.join(folder, marker)) for marker in _MARKERS)


def cases_of(path: Path, place: Place) -> list[Case]:
    """The cases of one test, made by its format or its language if either makes its own."""
    language = registry.language_of(path)
    if not place.mode.row.mark and not (language and language.makes_cases):
        return cases.of_file(path, place)
    maker = registry.load(language if language and not place.mode.row.mark else place.mode.row)
    try:
        return list(maker.cases(path, place))
    except FileError as error:
        blank = Directives(cases.shown(path))
        return [Case(cases.id_of(path, place), path, place, blank, error=error)]


@dataclass(frozen=True, slots=True)
class _Folder:
    """What the folders and the settings above a file say of it."""

    settings: Config
    mode: Mode | None
    # The folder whose name or harness.yaml gives the mode. None for --mode.
    giver: Path | None
    # None where nothing but the path that was given says where ids start.
    root: Path | None


class Finder:
    """Finds cases, reading each folder's settings once. `mode` is for folders that give none."""

    def __init__(self, mode: Mode | None = None) -> None:
        self._mode = mode
        self._own_configs: dict[Path, Config | None] = {}
        self._folders: dict[Path, _Folder] = {}
        self._anchors: dict[Path, str | None] = {}
        # Files in the folders walked that would be tests if they had a mode.
        self.without_mode: list[Path] = []

    def discover(self, paths: Sequence[Path]) -> list[Case]:
        """In the order of their files. Raises UsageError for a path that is no test."""
        places: dict[Path, Place] = {}
        for given in paths or default_paths():
            places |= {path: place for path, place in self.files(given) if path not in places}
        if self.without_mode and not places:
            raise FileError(cases.shown(first := self.without_mode[0]), None, _no_mode(first))
        found: dict[str, Case] = {}
        for path, place in _told_apart(places).items():
            for case in cases_of(path, place):
                if (other := found.setdefault(case.id, case)).path != case.path:
                    raise UsageError(
                        f"{cases.shown(path)} and {cases.shown(other.path)} would share the "
                        f"id {case.id}; run them apart"
                    )
        return list(found.values())

    def files(self, given: Path) -> Iterator[tuple[Path, Place]]:
        start = Path(os.path.abspath(given))
        if start.is_dir():
            for path in _walk(start):
                if place := self.met(path, start):
                    yield path, place
        elif not os.path.lexists(start):
            raise FileError(given, None, "no such file or folder")
        elif place := self._place_of(start, start.parent, named=True):
            yield start, place
        elif not (language := registry.language_of(start)):
            known = ", ".join(registry.suffixes())
            cause = f"not a test: its name ends in none of {known}, and it has no RUN line"
            raise FileError(given, None, cause)
        elif language.default_mode:
            yield start, Place(language.default_mode, start.parent, config.load(start.parent))
        else:
            raise FileError(given, None, _no_mode(start))

    def met(self, path: Path, start: Path, root: Path | None = None) -> Place | None:
        """For a file that a walk from `start` came to. None if it is no test.

        Where nothing else says so, ids are counted from `root`, or else from `start`.
        """
        if path.name.startswith(_HIDDEN):
            return None
        place = self._place_of(path, root or start, named=False)
        if not (place or is_test_name(path.name)) or self._is_owned(path, place, start):
            return None
        if (not place or place.mode.row.by_folder) and _is_helper(path, place):
            return None
        if not place:
            self.without_mode.append(path)
        elif _is_project(path.name) and self._holds_suites(path.parent):
            return None
        return place

    def place(self, folder: Path, walked_from: Path | None = None) -> Place | None:
        """None where nothing gives a mode."""
        found = self._folder(folder)
        root = found.root or walked_from or folder
        return Place(found.mode, root, found.settings) if found.mode else None

    def _place_of(self, path: Path, fallback_root: Path, named: bool) -> Place | None:
        found, language = self._folder(path.parent), registry.language_of(path)
        root = found.root or fallback_root
        if language and language.owns_folder and language.default_mode:
            return Place(language.default_mode, root, found.settings)
        if found.mode and found.mode.row.by_folder:
            return Place(found.mode, root, found.settings) if language else None
        mode = _ANCHORED.get(path.name) or _claimant(path, named)
        if not mode and found.mode and found.mode.row.mark and language:
            mode = found.mode  # which will say what the file lacks
        if not mode:
            return None
        if mode.row.anchor and root == path.parent:
            root = root.parent  # the folder's name is the test's
        return Place(mode, _root_of(mode, path) or root, found.settings)

    def _is_owned(self, path: Path, place: Place | None, start: Path) -> bool:
        """Whether it is only a part of a test that stands for a folder, at or below `start`."""
        here = self._folder(path.parent)
        has_mode, is_project = here.mode and here.mode.row.by_folder, _is_project(path.name)
        for folder in path.parents[: len(path.parts) - len(start.parts)]:
            if not (anchor := self._anchor_in(folder)) or folder / anchor == path:
                continue
            if not has_mode:
                # A project may hold tests of other formats.
                if not place or is_project or not _is_project(anchor):
                    return True
            elif _is_project(anchor) and (
                here.giver in folder.parents or folder / "src" in path.parents
            ):
                return is_project or not _SIGN_OF_A_TEST.search(_content(path))
        return False

    def _anchor_in(self, folder: Path) -> str | None:
        if folder not in self._anchors:
            projects = filter(_is_project, registry.suffixes())
            names = (name for name in (*_ANCHORED, *projects) if (folder / name).is_file())
            self._anchors[folder] = min(names, key=_is_project, default=None)
        return self._anchors[folder]

    def _holds_suites(self, project: Path) -> bool:
        """A project around folders of tests is itself a test only when it is named."""
        if self._folder(project).giver in project.parents:
            return False
        sources = (p for p in _walk(project) if is_test_name(p.name) and not _is_project(p.name))
        return any(
            (place := self.place(path.parent))
            and place.mode.row.by_folder
            and not (self._is_owned(path, place, project) or _is_helper(path, place))
            for path in sources
        )

    def _folder(self, folder: Path) -> _Folder:
        if folder not in self._folders:
            self._folders[folder] = self._read_folder(folder)
        return self._folders[folder]

    def _read_folder(self, folder: Path) -> _Folder:
        settings = Config()
        named = setter = configured_root = None
        for up in (folder, *folder.parents):
            # A folder named for a mode counts only up to the harness.yaml that sets one.
            if not named and not settings.mode and up.name in _MODE_FOLDERS:
                named = up
            if up not in self._own_configs:
                self._own_configs[up] = config.read(up)
            if own := self._own_configs[up]:
                setter = setter or (up if own.mode else None)
                settings = settings.under(own)
                configured_root = up
        if named:
            return _Folder(settings, _MODE_FOLDERS[named.name], named, named.parent)
        giver = None if self._mode else setter
        return _Folder(settings, self._mode or settings.mode, giver, configured_root)


def _is_project(name: str) -> bool:
    language = registry.language_of(name)
    return bool(language and language.owns_folder)


def _no_mode(path: Path) -> str:
    names = [name for name in registry.suffixes() if _is_project(name)]
    anchors = (folder / name for folder in path.parents for name in names)
    if project := next(filter(os.path.isfile, anchors), None):
        return (
            f"{_NO_MODE}. To check the project that it is part of, name {os.path.relpath(project)}"
        )
    return _NO_MODE


def _is_helper(path: Path, place: Place | None) -> bool:
    """Whether it is in a language whose files are tests only where they show it, and does not."""
    language = registry.language_of(path)
    if not language or not language.marks:
        return False
    unfit = place is not None and place.mode not in language.modes
    return unfit or not any(map(_content(path).__contains__, language.marks))


def _content(path: Path) -> bytes:
    try:
        return files.read_bytes(path)
    except FileError:
        return b""


def _claimant(path: Path, named: bool) -> Mode | None:
    marked = (mode for mode in Mode if mode.row.mark and mode.row.mark in _content(path))
    return next((mode for mode in marked if registry.load(mode.row).claims(path, named)), None)


def _root_of(mode: Mode, path: Path) -> Path | None:
    for folder in path.parents:
        if folder.name == mode:
            return folder.parent
        if any(os.path.exists(os.path.join(folder, name)) for name in mode.row.roots):
            return folder
    return None


def _told_apart(places: dict[Path, Place]) -> dict[Path, Place]:
    """If two files have one id, those outside a mode's folder get theirs from a folder above."""
    if len({cases.id_of(*found) for found in places.items()}) == len(places):
        return places
    loose = {
        path: place
        for path, place in places.items()
        if cases.id_of(path, place).partition("/")[0] not in _MODE_FOLDERS
    }
    root = Path(os.path.commonpath([place.root for place in (loose or places).values()]))
    return places | {path: replace(place, root=root) for path, place in loose.items()}


def _walk(start: Path) -> Iterator[Path]:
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
        yield from (folder / name for name in sorted(names))


def discover(paths: Sequence[Path], mode: Mode | None = None) -> list[Case]:
    return Finder(mode).discover(paths)
