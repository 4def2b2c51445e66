"""From a test's text to its directives, each with its position."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import FileError, did_you_mean
from harness.model import directive_table, directive_values, registry
from harness.model.directive_table import Form
from harness.model.directive_values import split_flags
from harness.model.registry import LanguageRow

_NAME = re.compile(r"[^:\s]*")


@dataclass(frozen=True, slots=True)
class Directive:
    name: str
    # Trimmed. Empty for a switch.
    value: str
    line: int
    # The revision or opt level that it is limited to.
    selector: str | None = None
    remark: str = ""
    # The value as written, for the few directives to which spaces matter.
    raw: str = ""


@dataclass(frozen=True, slots=True)
class Directives:
    path: Path
    items: tuple[Directive, ...] = ()

    def __iter__(self) -> Iterator[Directive]:
        return iter(self.items)

    def select(self, *selectors: str | None) -> "Directives":
        """Those that apply to one case."""
        chosen = (item for item in self.items if item.selector in (None, *selectors))
        return Directives(self.path, tuple(chosen))

    def all(self, *names: str) -> list[Directive]:
        return [item for item in self.items if item.name in names]

    def has(self, *names: str) -> bool:
        return any(item.name in names for item in self.items)

    def last(self, name: str) -> Directive | None:
        return next((item for item in reversed(self.items) if item.name == name), None)

    def flags(self, name: str, expand: Callable[[str], str] = str) -> list[str]:
        """Split before they are expanded, so that a folder's name may hold spaces."""
        return [expand(flag) for item in self.all(name) for flag in split_flags(item.value)]

    def error(self, directive: Directive, cause: str) -> FileError:
        return FileError(self.path, directive.line, cause)


def leader(path: Path) -> str:
    """What begins a directive in this file."""
    language = registry.language_of(path)
    return f"{language.comment if language else '//'}@"


def parse(text: str, path: Path) -> Directives:
    """Raises FileError at the first directive that is unknown or malformed."""
    items = []
    line, counted = 1, 0
    language = registry.language_of(path)
    for found in re.finditer(rf"(?m)^[^\S\n]*{re.escape(leader(path))}(.*)", text):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            items.append(_parse_line(found[1].lstrip(), line, language))
        except ValueError as error:
            raise FileError(path, line, str(error)) from None
    return Directives(path, tuple(items))


def _parse_line(text: str, line: int, language: LanguageRow | None) -> Directive:
    selector = None
    if text.startswith("["):
        selector, closed, text = text[1:].partition("]")
        if not closed:
            raise ValueError("the `[` before the revision is never closed")
        if "," in selector:
            raise ValueError(f"`[{selector}]` names several revisions; give each its own line")
        selector, text = selector.strip(), text.lstrip()
    name = found[0] if (found := _NAME.match(text)) else ""
    rest = text[len(name) :]
    if not name:
        raise ValueError("a directive's name is missing")
    if not (spec := directive_table.lookup(name, language)):
        shown = name[:80]
        hint = did_you_mean(shown, directive_table.every(language))
        raise ValueError(f"unknown directive `{shown}`{hint}")
    if not spec.suits(language):
        raise ValueError(f"`{name}` is for {spec.suffixes[0]} tests")

    has_colon = rest.startswith(":")
    if spec.form is Form.VALUE or (spec.form is Form.EITHER and has_colon):
        if not has_colon:
            raise ValueError(f"`{name}` needs a colon directly after its name, and a value")
        if not (value := rest[1:].strip()):
            raise ValueError(f"`{name}` needs a value after its colon")
        directive_values.validate(name, value, spec)
        return Directive(name, value, line, selector, raw=rest[1:])
    if spec.form is Form.SWITCH and has_colon:
        raise ValueError(f"`{name}` takes no value; remove the colon")
    remark = rest[has_colon:].strip()
    if spec.form is Form.EITHER and remark and name not in directive_table.COMPILETEST:
        raise ValueError(f"`{name}` needs a colon directly after its name to take a value")
    if (first := re.split(r"[:\s]", remark)[0]) and directive_table.lookup(first):
        raise ValueError(f"`{first}` after `{name}` would be a remark; give it its own line")
    return Directive(name, "", line, selector, remark)
