"""Which features, or `cfg(test)`, a crate must be built with to hold each of its derivatives."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from harness.base import files
from harness.base.errors import FileError
from harness.languages.cargo.workspace import Member, Target
from harness.languages.rust import files as rust_files
from harness.languages.rust.cfg import Configuration, text

_ATTRIBUTES = ("autodiff_forward", "autodiff_reverse")


@dataclass(frozen=True)
class Site:
    """An attribute that declares a derivative, whether it is compiled or not."""

    name: str
    # What it stands before; or, in a macro, the attribute itself.
    item: Node

    def is_compiled(self, configuration: Configuration) -> bool:
        if not configuration.reaches(self.item):
            return False
        named = (meta.arguments[:1] for meta in configuration.attributes(self.item))
        is_plain = self.item.type == "function_item"
        return not is_plain or any(first.name == self.name for one in named for first in one)


@dataclass(frozen=True)
class Setting:
    features: frozenset[str]
    tests: bool = False


class _Anything(Configuration):
    def keeps(self, item: Node) -> bool:
        return True


class Gates:
    def __init__(self, member: Member, target: Target, cfg: Sequence[str]) -> None:
        """`cfg` has the lines of `--print cfg` that hold whatever the features."""
        self._member, self._target, self._cfg = member, target, cfg
        try:
            code = files.read_text(target.root).encode()
        except FileError:
            code = b""  # Cargo will say so, if it needs the file
        code = rust_files.as_one(code, target.root.parent, _Anything(lambda: cfg))
        self.sites = frozenset(_sites(code) if b"autodiff_" in code else ())

    def compiled(self, setting: Setting) -> frozenset[Site]:
        if not self._target.required_features & self._member.features.keys() <= setting.features:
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


def _sites(code: bytes) -> Iterator[Site]:
    for node in rust_files.parse(code):
        if node.type != "identifier" or text(node) not in _ATTRIBUTES:
            continue
        head = node.parent if node.parent and node.parent.type == "scoped_identifier" else node
        if (arguments := head.next_named_sibling) and arguments.type == "token_tree":
            item = next((n for n in rust_files.ancestors(node) if n.type == "attribute_item"), None)
            while item and item.type in ("attribute_item", "line_comment", "block_comment"):
                item = item.next_named_sibling
            yield Site(re.split("[,)]", text(arguments)[1:])[0].strip(), item or node)
