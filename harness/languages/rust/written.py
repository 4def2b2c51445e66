"""A type or a constant as the source spells it, together with what its names mean there."""

import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from harness.base.text import one_line
from harness.languages.rust import names
from harness.languages.rust.cfg import text
from harness.languages.rust.crates import Crate
from harness.languages.rust.files import tree
from harness.languages.rust.names import Item, name_of
from harness.model.signatures import CannotDrive

PATHS = ("type_identifier", "scoped_type_identifier", "generic_type", "primitive_type")
_VALUE_PATHS = ("identifier", "scoped_identifier")
_NOT_PARTS = ("attribute_item", "line_comment", "block_comment", "lifetime", "lifetime_parameter")
_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "<<": lambda left, right: left << min(right, 64),
    ">>": operator.rshift,
}
_DEEPEST = 64


def parts(node: Node | None) -> list[Node]:
    """Its children, without comments, attributes and lifetimes."""
    return [child for child in node.named_children if child.type not in _NOT_PARTS] if node else []


def child(node: Node, name: str) -> Node:
    if (found := node.child_by_field_name(name)) is None:
        raise CannotDrive(f"the parser cannot read `{one_line(text(node), 60)}`")
    return found


def generics(item: Node) -> list[Node]:
    return parts(item.child_by_field_name("type_parameters"))


@dataclass(frozen=True)
class Written:
    crate: Crate
    node: Node
    # `Self`, and the generic parameters.
    bound: Mapping[str, "Written"] = field(default_factory=dict)
    # For a directive's text, the item from which it is seen.
    anchor: Node | None = None
    depth: int = 0

    def __str__(self) -> str:
        return one_line(text(self.node), 60)

    def at(self, node: Node) -> "Written":
        return replace(self, node=node)

    def __getitem__(self, name: str) -> "Written":
        return self.at(child(self.node, name))

    def get(self, name: str) -> "Written | None":
        return self[name] if self.node.child_by_field_name(name) else None

    @property
    def arguments(self) -> list["Written"]:
        given = parts(self.node.child_by_field_name("type_arguments"))
        return [self.at(node) for node in given if node.type != "type_binding"]

    def parse(self, words: str) -> "Written":
        """A generic argument that a directive gives, as seen from here."""
        root = tree(f"type T = X<{words.replace('::<', '<')}>;".encode())
        if root.has_error or len(root.children) != 1:
            raise CannotDrive(f"`{one_line(words, 60)}` is not a type or a constant")
        given = parts(child(child(root.children[0], "type"), "type_arguments"))
        if len(given) != 1:
            raise CannotDrive(f"`{one_line(words, 60)}` is not one type or constant")
        return replace(self, node=given[0], anchor=self.anchor or self.node)

    def find(self, path: str, kinds: Sequence[str]) -> Item | str:
        """A directive may also name the only item that fits, wherever that is."""
        words = names.segments(path)
        found = names.resolve(Item(self.crate, self.anchor or self.node), words, kinds)
        if self.anchor is None or not isinstance(found, str):
            return found
        fitting = [
            item
            for item in names.everywhere(names.root(self.crate), *kinds)
            if [*item.modules, name_of(item.node)][-len(words) :] == words
        ]
        return fitting[0] if len(fitting) == 1 else found

    def meaning(self) -> tuple["Written", Item | str | None]:
        """Past generics and aliases: the type, and what it names if it is a path."""
        node = self.node
        if known := self.bound.get(text(node)):
            return known.meaning()
        if node.type == "tuple_type" and all(token.type != "," for token in node.children):
            return self.at(parts(node)[0]).meaning()
        if node.type not in PATHS:
            return self, None
        if member := self._associated("type_item"):
            return member["type"].meaning()
        found = self.find(text(node.child_by_field_name("type") or node), names.TYPES)
        if isinstance(found, Item) and found.node.type == "type_item":
            return self.inside(found)["type"].meaning()
        return self, found

    def is_like(self, other: "Written") -> bool:
        """Whether they are one type, apart from their generic arguments."""
        (one, first), (two, second) = self.meaning(), other.meaning()
        if isinstance(first, Item) and isinstance(second, Item):
            return first.is_same(second)
        if isinstance(first, str) and isinstance(second, str):
            return first.rpartition("::")[2] == second.rpartition("::")[2]
        return first is second is None and one.node.type == two.node.type

    def enter(self, item: Item, bound: Mapping[str, "Written"]) -> "Written":
        if self.depth == _DEEPEST:
            raise CannotDrive(f"`{self}` is defined too deeply")
        return Written(item.crate, item.node, bound, depth=self.depth + 1)

    def inside(self, item: Item) -> "Written":
        """The definition of this type, with the generic arguments that it has here."""
        bound, given = {"Self": self}, self.arguments
        for at, parameter in enumerate(generics(item.node)):
            default = parameter.child_by_field_name("default_type")
            default = default or parameter.child_by_field_name("value")
            if at < len(given):
                bound[name_of(parameter)] = given[at]
            elif default:
                bound[name_of(parameter)] = self.enter(item, dict(bound)).at(default)
        return self.enter(item, bound)

    def inferred(self, actual: "Written", unknown: Sequence[str]) -> dict[str, "Written"]:
        """What those of its generic parameters must be, for this to be the `actual` type."""
        if text(self.node) in unknown:
            return {text(self.node): actual}
        pairs = zip(self.arguments, actual.meaning()[0].arguments, strict=False)
        return {k: v for own, its in pairs for k, v in own.inferred(its, unknown).items()}

    def impls(self, *also: Crate) -> Iterator["Written"]:
        """Those for this type, in its own crate and in the others. A macro's come last."""
        _, item = self.meaning()
        homes = dict.fromkeys(
            (*([item.crate] if isinstance(item, Item) else []), self.crate, *also)
        )
        expansions = (crate.expanded for crate in homes)
        for crate in filter(None, (c for group in (homes, expansions) for c in group)):
            for impl in names.everywhere(names.root(crate), "impl_item"):
                own = self.enter(impl, {})["type"]
                unknown = [name_of(parameter) for parameter in generics(impl.node)]
                if text(own.node) not in unknown and own.is_like(self):
                    yield self.enter(impl, {**own.inferred(self, unknown), "Self": self})

    def member(self, name: str, kind: str) -> "Written | None":
        """An associated item of this type."""
        for impl in self.impls():
            for item in Item(impl.crate, impl.node).members(kind):
                if name_of(item.node) == name:
                    return impl.at(item.node)
        return None

    def _associated(self, kind: str) -> "Written | None":
        """What `T::Name` or `<T as Trait>::Name` is."""
        path = self.node.child_by_field_name("path")
        if path is None:
            return None
        if path.type == "bracketed_type":
            inner = parts(path)[0]
            owner = self.at(inner.child_by_field_name("type") or inner)
        elif text(path) in self.bound:
            owner = self.at(path)
        elif kind == "const_item" and isinstance(self.find(text(path), names.TYPES), Item):
            owner = self.parse(text(path))
        else:
            return None
        return owner.member(name_of(self.node), kind)

    def constant(self) -> int:
        node = self.node
        if node.type == "integer_literal":
            digits = re.sub(r"_|[iu](?:\d+|size)$", "", text(node))[:40]
            return int(digits, 0 if digits[1:2].isalpha() else 10)
        if known := self.bound.get(text(node)):
            return known.constant()
        if node.type in ("parenthesized_expression", "block", "type_cast_expression") and parts(
            node
        ):
            return self.at(parts(node)[0]).constant()
        if apply := _OPERATORS.get(text(node.child_by_field_name("operator"))):
            left, right = self["left"].constant(), self["right"].constant()
            if right > 0 or apply in (operator.add, operator.sub, operator.mul):
                return int(apply(left, right))
        elif node.type in (*PATHS, *_VALUE_PATHS):
            if member := self._associated("const_item"):
                return member["value"].constant()
            if isinstance(found := self.find(text(node), names.CONSTANTS), Item):
                return self.enter(found, {})["value"].constant()
        raise CannotDrive(f"the driver cannot work out the length `{self}`")
