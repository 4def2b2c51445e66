"""Which features, or `cfg(test)`, a crate must be built with to hold each of its derivatives."""

import contextlib
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from harness.base import files
from harness.base.errors import FileError
from harness.languages.cargo import reading
from harness.languages.cargo.workspace import Member, Target
from harness.languages.rust import declarations
from harness.languages.rust import files as rust_files
from harness.languages.rust.cfg import Configuration, text
from harness.languages.rust.names import name_of

_FEATURE = re.compile(r'\bfeature\s*=\s*"([^"]+)"')
_MODULE = re.compile(rb"\bmod\s+[\w#]+\s*;")


@dataclass(frozen=True)
class Site:
    """An attribute or a macro's call that declares a derivative, whether compiled or not."""

    name: str
    # The function that it stands before; or, in a macro's call, a token.
    item: Node

    @property
    def path(self) -> str:
        return "::".join((*declarations.scopes(self.item), self.name))

    @property
    def words(self) -> set[str]:
        """What a directive may call it."""
        if self.item.type == "function_item":
            return {self.name, name_of(self.item)}
        return set(re.findall(r"\w+", text(self.call or self.item)))

    @property
    def call(self) -> Node | None:
        return _call_around(self.item)

    @property
    def is_handed_to_a_macro(self) -> bool:
        return self.item.type != "function_item" and self.name.isidentifier()

    def is_compiled(self, configuration: Configuration) -> bool:
        if not configuration.reaches(self.item):
            return False
        named = (meta.arguments[:1] for meta in configuration.attributes(self.item))
        is_plain = self.item.type == "function_item"
        return not is_plain or self.name in (
            m.name.removeprefix("r#") for one in named for m in one
        )


@dataclass(frozen=True)
class Setting:
    features: frozenset[str]
    tests: bool = False


class _Anything(Configuration):
    def keeps(self, item: Node) -> bool:
        return True


class Gates:
    def __init__(
        self, member: Member, target: Target, cfg: Sequence[str], macros: set[str]
    ) -> None:
        """`cfg` has the lines of `--print cfg` that hold whatever the features.

        `macros` are those known to declare derivatives. It gains the crate's own.
        """
        self._member, self._target, self._cfg = member, target, cfg
        try:
            code = files.read_text(target.root).encode()
        except FileError:
            code = b""  # Cargo will say so, if it needs the file
        joined = rust_files.Joined(code, target.root, _Anything(lambda: cfg))
        self._code, self.files = joined.code, frozenset(joined.texts)
        may_have = macros or b"autodiff_" in self._code
        self.sites = frozenset(_sites(self._code, macros) if may_have else ())

    def guesses(self, features: frozenset[str], for_modules: bool) -> list[Setting]:
        """A `cfg` in a macro cannot be followed, so each feature that it names is tried both ways.

        That is for a macro that is handed a derivative; and `for_modules`, one handed a module.
        """
        handed = {text(site.call) for site in self.sites if site.call}
        if for_modules:
            found = rust_files.tokens(rust_files.tree(self._code), self._code, _MODULE)
            handed |= {text(call) for token in found if (call := _call_around(token))}
        called = {one.partition("!")[0].strip() for one in handed}
        nodes = rust_files.parse(self._code) if handed else ()
        handed |= {text(n) for n in nodes if n.type == "macro_definition" and name_of(n) in called}
        names = sorted(self._member.features.keys() & _FEATURE.findall(" ".join(handed)))
        tried = (() if name in features else (*features, name) for name in names)
        settings = dict.fromkeys(Setting(self._member.closure(one)) for one in tried)
        return [setting for setting in settings if self.can_build(setting.features)]

    def can_build(self, features: frozenset[str]) -> bool:
        return self._target.required_features & self._member.features.keys() <= features

    def compiled(self, setting: Setting) -> frozenset[Site]:
        if not self.can_build(setting.features):
            return frozenset()
        lines = [*self._cfg, *(f'feature="{name}"' for name in setting.features)]
        is_test = setting.tests or self._target.kind in ("test", "bench")
        configuration = Configuration(lambda: lines + ["test"] * is_test)
        return frozenset(site for site in self.sites if site.is_compiled(configuration))

    def settings(
        self, wanted: frozenset[Site], features: frozenset[str], may_change: bool
    ) -> Iterator[Setting]:
        """Few settings, each near to `features`, that between them hold all that can be had."""
        for tests in (False, True):
            for candidate in (
                self._candidates(wanted, features, tests) if may_change else [features]
            ):
                if gained := wanted & self.compiled(setting := Setting(candidate, tests)):
                    wanted -= gained
                    yield setting
                if not wanted:
                    return

    def _candidates(
        self, wanted: frozenset[Site], features: frozenset[str], tests: bool
    ) -> Iterator[frozenset[str]]:
        """One more feature comes first, since two of them may exclude each other."""
        closure, names = self._member.closure, sorted(self._member.features)
        features |= closure(self._target.required_features)
        yield features
        yield from sorted((features | closure([name]) for name in names), key=len)
        needed = set(names)
        most = wanted & self.compiled(Setting(frozenset(needed), tests))
        for name in names:
            if most <= self.compiled(Setting(features | closure(needed - {name}), tests)):
                needed.remove(name)
        yield features | closure(needed)
        yield frozenset()
        yield from sorted((closure([name]) for name in names), key=len)


def strays(target: Target, known: Collection[Path]) -> list[Path]:
    """The other files beside the crate's root, or below, that declare a derivative."""
    found = []
    for path in reading.at_or_below(target.root.parent):
        if path.suffix == ".rs" and path not in known:
            with contextlib.suppress(FileError):
                if b"autodiff_" in (code := files.read_bytes(path)) and any(_sites(code, set())):
                    found.append(path)
    return sorted(found)


def _call_around(node: Node) -> Node | None:
    return next((n for n in rust_files.ancestors(node) if n.type == "macro_invocation"), None)


def _sites(code: bytes, macros: set[str]) -> Iterator[Site]:
    """`macros` gains the names of those that declare derivatives."""
    attributes, root = declarations.attribute_names(code), rust_files.tree(code)
    for macro, token in _uses(root, code, attributes, r"[(\[{]"):
        if macro:
            macros.add(macro)
            continue
        inside = code[token.end_byte :].lstrip()[1:].decode()
        name = re.split(r"[,)\]}]", inside, maxsplit=1)[0].strip().removeprefix("r#")
        attribute, function = declarations.attributed(token)
        if function or (not attribute and token.parent and token.parent.type == "token_tree"):
            yield Site(name, function or token)
    # A macro may declare them by way of another.
    while more := {macro for macro, _ in _uses(root, code, macros, "!") if macro} - macros:
        macros |= more
    for macro, token in _uses(root, code, macros, "!"):
        if not macro:
            yield Site(f"{text(token)}!", token)


def _uses(root: Node, code: bytes, names: Collection[str], after: str) -> list[tuple[str, Node]]:
    """Each use of those names, with the name of the macro in whose definition it stands, if any."""
    pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, names))})\s*{after}".encode())
    found = []
    for token in rust_files.tokens(root, code, pattern) if names else ():
        outer = (name_of(n) for n in rust_files.ancestors(token) if n.type == "macro_definition")
        found.append((next(outer, ""), token))
    return found
