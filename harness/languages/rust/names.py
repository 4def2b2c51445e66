"""What a path means in Rust source: through modules, imports, macros and other crates."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from tree_sitter import Node

from harness.languages.rust.cfg import text
from harness.languages.rust.crates import Crate
from harness.languages.rust.files import ancestors

MODULES = ("mod_item", "source_file")
TYPES = ("struct_item", "enum_item", "union_item", "type_item", "trait_item")
FUNCTIONS = ("function_item",)
CONSTANTS = ("const_item",)
# No macro is expanded to look for these.
_BUILT_IN = re.compile(
    r"[fiu]\d+|[iu]size|bool|char|str|Vec|Box|Option|Result|String|Copy|Clone|Sized|std|core|alloc"
)


def name_of(node: Node) -> str:
    return text(node.child_by_field_name("name")).removeprefix("r#")


def segments(path: str) -> list[str]:
    """Without generic arguments. The first is empty if the path begins with `::`."""
    kept: list[str] = []
    opened: list[int] = []
    for piece in re.split(r"(->|::\s*<|[<>])", path):
        if piece == ">" and opened:
            del kept[opened.pop() :]
            continue
        if piece.endswith("<"):
            opened.append(len(kept))
        kept.append(piece)
    return [part.strip().removeprefix("r#") for part in "".join(kept).split("::")]


@dataclass(frozen=True)
class Item:
    crate: Crate
    node: Node

    @property
    def modules(self) -> tuple[str, ...]:
        """The names of those around it."""
        return tuple(name_of(node) for node in ancestors(self.node) if node.type == "mod_item")

    @property
    def is_local(self) -> bool:
        """Whether it stands in a function, where no path from outside leads."""
        return any(node.type == "block" for node in ancestors(self.node))

    @property
    def body(self) -> Node:
        return self.node.child_by_field_name("body") or self.node

    def is_same(self, other: "Item") -> bool:
        """It may be in a crate's expansion, and the other in its source."""
        one, two = ((i.crate.original, i.modules, name_of(i.node)) for i in (self, other))
        return one == two

    def members(self, *kinds: str) -> Iterator["Item"]:
        keeps = self.crate.configuration.keeps
        nodes = (node for node in self.body.named_children if node.type in kinds)
        return (Item(self.crate, node) for node in nodes if keeps(node))


def root(crate: Crate) -> Item:
    return Item(crate, crate.root)


def module_at(crate: Crate, path: Sequence[str]) -> tuple[Item, Sequence[str]]:
    """The deepest module on the way, and the rest of the path."""
    module = root(crate)
    for at, name in enumerate(path):
        if not (inner := _defined(module, name, MODULES)):
            return module, path[at:]
        module = inner
    return module, ()


def everywhere(module: Item, *kinds: str) -> Iterator[Item]:
    """The items of a module, and of those within it."""
    for item in module.members("mod_item", *kinds):
        if item.node.type in kinds:
            yield item
        elif item.body != item.node:
            yield from everywhere(item, *kinds)


def resolve(at: Item, path: Sequence[str], kinds: Sequence[str]) -> Item | str:
    """What `path` names at `at`. A string is a path into a crate whose source is unknown."""
    return _Search().path(at, path, kinds)


@dataclass
class _Index:
    items: dict[str, list[Node]] = field(default_factory=dict)
    # By the name that each brings in, which for a glob is `*`.
    imports: dict[str, list[tuple[Node, list[str]]]] = field(default_factory=dict)
    has_macros: bool = False


_INDEXES: WeakKeyDictionary[Crate, dict[int, _Index]] = WeakKeyDictionary()


def _index(scope: Item) -> _Index:
    known = _INDEXES.setdefault(scope.crate, {})
    if (index := known.get(scope.node.id)) is None:
        index = known[scope.node.id] = _Index()
        for node in scope.body.named_children:
            if node.type == "use_declaration":
                for name, path in _imported(node.child_by_field_name("argument"), []):
                    index.imports.setdefault(name, []).append((node, path))
            elif node.type == "extern_crate_declaration":
                name = text(node.child_by_field_name("alias")) or name_of(node)
                path = ["crate"] if name_of(node) == "self" else ["", name_of(node)]
                index.imports.setdefault(name, []).append((node, path))
            elif node.type in ("macro_invocation", "expression_statement"):
                index.has_macros = scope.node.type in MODULES
            else:
                index.items.setdefault(name_of(node), []).append(node)
    return index


def _imported(node: Node | None, prefix: list[str]) -> Iterator[tuple[str, list[str]]]:
    if node is None or "comment" in node.type:
        return
    inner = node.child_by_field_name("path")
    if node.type == "use_list":
        for child in node.named_children:
            yield from _imported(child, prefix)
    elif node.type == "scoped_use_list":
        yield from _imported(node.child_by_field_name("list"), prefix + segments(text(inner)))
    else:
        is_renamed = node.type == "use_as_clause"
        path = prefix + segments(text(inner if is_renamed else node))
        path = path[:-1] if path[-1] == "self" and prefix else path
        name = segments(text(node.child_by_field_name("alias")))[0] if is_renamed else path[-1]
        yield name, path[:-1] if name == "*" else path


def _defined(scope: Item, name: str, kinds: Sequence[str]) -> Item | None:
    keeps = scope.crate.configuration.keeps
    nodes = _index(scope).items.get(name, ())
    return next((Item(scope.crate, n) for n in nodes if n.type in kinds and keeps(n)), None)


def _scopes(at: Item) -> Iterator[Item]:
    """The blocks around it from the innermost, and then its module."""
    node = at.node
    while parent := node.parent:
        if (node := parent).type in ("block", "mod_item"):
            yield Item(at.crate, node)
        if node.type == "mod_item":
            return
    yield root(at.crate)


class _Search:
    def __init__(self) -> None:
        # Imports may go round in a circle.
        self._open: set[tuple[Item, str]] = set()

    def path(self, at: Item, path: Sequence[str], kinds: Sequence[str]) -> Item | str:
        if not path:
            return ""
        wanted = [*[MODULES] * (len(path) - 1), kinds]
        found = self._first(at, path[0], wanted[0])
        for name, kind in zip(path[1:], wanted[1:], strict=True):
            if found == "":
                # After `::`, which before the 2018 edition also led to the crate's own root.
                extern = at.crate.externs.get(name)
                found = root(extern) if extern else self._in(root(at.crate), name, kind) or name
            elif isinstance(found, str):
                found = f"{found}::{name}"
            elif name == "super":
                found = [*_scopes(found)][-1]
            else:
                found = self._in(found, name, kind) or "::".join(path)
        return found

    def _first(self, at: Item, name: str, kinds: Sequence[str]) -> Item | str:
        scopes = [*_scopes(at)]
        if name in ("crate", "self", "super"):
            outer = [*_scopes(scopes[-1])][-1]
            return {"crate": root(at.crate), "self": scopes[-1], "super": outer}[name]
        # The root comes last for the 2015 edition, whose imports start there.
        for scope in scopes if name else ():
            if found := self._in(scope, name, kinds):
                return found
        if kinds != MODULES or not name:
            return name
        if extern := at.crate.externs.get(name):
            return root(extern)
        return self._in(root(at.crate), name, kinds) or name

    def _in(self, scope: Item, name: str, kinds: Sequence[str]) -> Item | str | None:
        if (scope, name) in self._open:
            return None
        self._open.add((scope, name))
        try:
            return _defined(scope, name, kinds) or self._brought_in(scope, name, kinds)
        finally:
            self._open.remove((scope, name))

    def _brought_in(self, scope: Item, name: str, kinds: Sequence[str]) -> Item | str | None:
        index, crate = _index(scope), scope.crate
        for node, path in index.imports.get(name, ()):
            if crate.configuration.keeps(node):
                found = self.path(Item(crate, node), path, kinds)
                if isinstance(found, str) or (found.node.type in MODULES) == (kinds == MODULES):
                    return found
        for node, path in index.imports.get("*", ()):
            module = crate.configuration.keeps(node) and self.path(Item(crate, node), path, MODULES)
            found_there = self._in(module, name, kinds) if isinstance(module, Item) else None
            if found_there and not _is_hidden(found_there, Item(crate, node)):
                return found_there
        if index.has_macros and not _BUILT_IN.fullmatch(name) and name not in crate.externs:
            own = (*scope.modules, name_of(scope.node)) if scope.node.parent else ()
            twin, rest = module_at(crate.expanded, own) if crate.expanded else (scope, [name])
            return None if rest else self._in(twin, name, kinds)
        return None


def _is_hidden(found: Item | str, viewer: Item) -> bool:
    if isinstance(found, str) or not found.node.parent or visibility(found.node):
        return False
    return not is_within(viewer, found)


def is_within(viewer: Item, item: Item) -> bool:
    """Whether it can see what is private in the other's module."""
    modules = item.modules
    is_one_crate = viewer.crate.original is item.crate.original
    return is_one_crate and viewer.modules[: len(modules)] == modules


def visibility(node: Node) -> Node | None:
    """That of a tuple struct's field stands before its type."""
    is_bare = node.parent and node.parent.type == "ordered_field_declaration_list"
    found = node.prev_named_sibling if is_bare else node.child(0)
    return found if found and found.type == "visibility_modifier" else None
