"""The `gradcheck` lines of a package, which may stand in its manifest and in any source file."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import cases, directives
from harness.base import files
from harness.base.errors import FileError
from harness.cases import Case
from harness.directives import Directive, Directives
from harness.model.registry import Extra

# Other comments that begin in this way are the package's own business.
_NOT_OURS = re.compile(r"(?m)^[^\S\n]*//@(?![^\S\n]*(?:grad|xfail)).*")


@dataclass(frozen=True, slots=True)
class Placed(Directive):
    path: Path = Path()


@dataclass(frozen=True, slots=True)
class Scattered(Directives):
    def error(self, directive: Directive, cause: str) -> FileError:
        path = directive.path if isinstance(directive, Placed) else self.path
        return FileError(cases.shown(path), directive.line, cause)


def gather(case: Case, sources: Iterable[Path]) -> Iterator[Placed]:
    """Raises FileError."""
    yield from (_placed(item, case.path) for item in case.directives.all(Extra.GRADCHECK))
    for path in dict.fromkeys(sources):
        if path.suffix != ".rs" or b"//@" not in files.read_bytes(path):
            continue
        shown = cases.shown(path)
        for item in directives.parse(_NOT_OURS.sub("", files.read_text(shown)), shown):
            if item.name != Extra.GRADCHECK:
                cause = f"`{item.name}` is for the whole package: put it in Cargo.toml, after `#@`"
                raise FileError(shown, item.line, cause)
            yield _placed(item, path)


def _placed(item: Directive, path: Path) -> Placed:
    return Placed(item.name, item.value, item.line, path=path)
