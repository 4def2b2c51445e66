"""From one test file to its cases: each revision, at each opt level and LTO setting."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from harness import directives
from harness.base import files, limits
from harness.base.errors import FileError, Unsupported
from harness.directives import Directive, Directives
from harness.model import directive_table, registry
from harness.model.registry import LanguageRow, Mode
from harness.model.settings import Config
from harness.pipelines import rustc_flags

_FILECHECK_WORDS = ("CHECK", "COM", "NEXT", "SAME", "EMPTY", "NOT", "COUNT", "DAG", "LABEL")
_BUILT_IN_CFGS = re.compile(
    "true|false|test|unix|windows|panic|proc_macro|debug_assertions|overflow_checks|ub_checks"
    "|contract_checks|fmt_debug|relocation_model|sanitize|doc|doctest|clippy|miri|rustfmt"
    "|target_(abi|arch|endian|env|family|feature|os|pointer_width|vendor|thread_local|has_atomic)"
)


@dataclass(frozen=True, slots=True)
class Place:
    """What a folder decides for the tests in it."""

    mode: Mode
    # The folder from which ids are counted.
    root: Path
    config: Config


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    # Absolute.
    path: Path
    place: Place
    # Those that apply to this case.
    directives: Directives
    # Without a BOM, and with LF line ends.
    text: str = ""
    revision: str | None = None
    # All of the file's.
    revisions: tuple[str, ...] = ()
    opt_level: str | None = None
    lto: str | None = None
    # Why the file is no valid test. It then has this one case, which fails as `bad-test`.
    error: FileError | None = None

    @property
    def mode(self) -> Mode:
        return self.place.mode

    @property
    def suite(self) -> Path:
        """The folder named for its mode, or else the one from which ids are counted."""
        top = self.place.root / self.id.partition("/")[0]
        return top if top.name in (self.mode, *self.mode.row.aliases) else self.place.root

    @property
    def label(self) -> str | None:
        """What follows `#` in its id: the revision, and each axis that has several values."""
        return None if self.id.endswith(self.path.name) else self.id.rpartition("#")[2]

    @property
    def language(self) -> LanguageRow:
        """Raises Unsupported for a file in none, which only some formats take."""
        if row := registry.language_of(self.path):
            return row
        raise Unsupported(f"{self.path.name} is in no language that the harness compiles")

    @property
    def is_rust(self) -> bool:
        return self.path.suffix == ".rs"

    @property
    def level_name(self) -> str | None:
        return f"O{self.opt_level}" if self.opt_level else None

    @property
    def needs_enzyme(self) -> bool:
        if self.error or self.directives.has("ignore-enzyme"):
            return False
        row = registry.language_of(self.path)
        return (
            (row is None or row.implies_enzyme)
            or self.directives.has("needs-enzyme", "autodiff")
            or "Enable" in rustc_flags.autodiff(self.directives.flags("compile-flags"))
        )


def shown(path: Path) -> Path:
    """`path` as the user would type it here."""
    here = os.path.join(os.getcwd(), "")
    return Path(str(path).removeprefix(here))


def cfg_name(revision: str) -> str:
    return revision.lower().replace("-", "_")


def of_file(path: Path, place: Place) -> list[Case]:
    try:
        return of_text(files.read_text(shown(path)), path, place)
    except FileError as error:
        return [Case(id_of(path, place), path, place, Directives(shown(path)), error=error)]


def of_text(text: str, path: Path, place: Place) -> list[Case]:
    """Raises FileError where `of_file` would give a bad test."""
    return _expand(Case(id_of(path, place), path, place, directives.parse(text, shown(path)), text))


def id_of(path: Path, place: Place) -> str:
    return str(path).removeprefix(os.path.join(place.root, ""))


def _expand(whole: Case) -> list[Case]:
    found = whole.directives
    for item in found:
        spec = directive_table.lookup(item.name, registry.language_of(whole.path))
        if spec and whole.mode not in spec.modes:
            cause = f"`{item.name}` is for {spec.modes[0]} tests, and this is a {whole.mode} test"
            raise found.error(item, cause)
    revisions = _revisions(whole)
    cases: list[Case] = []
    for revision in revisions or (None,):
        cases += _matrix(replace(whole, revision=revision, revisions=revisions))
        if len(cases) > limits.CASES_PER_FILE:
            cause = f"more than the limit of {limits.CASES_PER_FILE} cases in one file"
            raise found.error(found.all("revisions")[0], cause)
    for item in found.all("opt-level"):
        if item.selector not in revisions and re.fullmatch("O[0-3sz]", item.selector or ""):
            raise found.error(item, "`opt-level` cannot itself depend on the opt level")
    return cases


def _revisions(whole: Case) -> tuple[str, ...]:
    seen: dict[str, str] = {}
    for item in whole.directives.all("revisions"):
        if item.selector is not None:
            raise whole.directives.error(item, "`revisions` cannot itself depend on a revision")
        for name in item.value.split():
            if not re.fullmatch(r"[\w-]{1,100}", name):
                cause = f"`{name[:100]}` is no revision name: use letters, digits, `_` and `-`"
            elif name in seen:
                cause = f"the revision `{name}` is declared twice"
            elif _BUILT_IN_CFGS.fullmatch(name):
                cause = f"`{name}` cannot be a revision: rustc has a cfg of that name"
            elif whole.mode.row.uses_filecheck and name in _FILECHECK_WORDS:
                cause = f"`{name}` cannot be a revision: FileCheck gives it a meaning"
            else:
                seen[name] = name
                continue
            raise whole.directives.error(item, cause)
    return tuple(seen)


def _matrix(case: Case) -> Iterator[Case]:
    levels = _axis(case.directives.select(case.revision), "opt-level")
    for level in levels or (None,):
        level_name = level and f"O{level}"
        chosen = case.directives.select(case.revision, level_name)
        ltos = _axis(chosen, "lto")
        for lto in ltos or (None,):
            labels = (
                case.revision,
                level_name if len(levels) > 1 else None,
                f"lto={lto}" if len(ltos) > 1 else None,
            )
            label = ",".join(filter(None, labels))
            case_id = f"{case.id}#{label}" if label else case.id
            yield replace(case, id=case_id, directives=chosen, opt_level=level, lto=lto)


def _axis(found: Directives, name: str) -> list[str]:
    item: Directive | None = found.last(name)
    if item is None:
        return []
    flags = ["-Copt-level=3" if flag == "-O" else flag for flag in found.flags("compile-flags")]
    if rustc_flags.settings(flags, "-C", name):
        raise found.error(item, f"`{name}` is overridden by -C{name} in `compile-flags`; keep one")
    return item.value.split()
