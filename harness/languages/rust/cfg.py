"""The attributes that hold for a Rust item, once `cfg` and `cfg_attr` are decided."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

_COMMENTS = ("line_comment", "block_comment")


def text(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


@dataclass(frozen=True)
class Meta:
    """`name`, `name = "value"` or `name(arguments)`."""

    # The last segment of its path.
    name: str
    value: str
    arguments: tuple["Meta", ...]
    line: int
    # Of its first byte.
    offset: int = 0


def _meta(tokens: Sequence[Node]) -> Meta:
    name, value, line = "", "", tokens[0].start_point.row + 1
    arguments: tuple[Meta, ...] = ()
    for at, token in enumerate(tokens):
        if token.type == "=":
            value = "".join(map(text, tokens[at + 1 :]))
            break
        if token.type == "token_tree":
            arguments = tuple(map(_meta, _split(token)))
        else:
            name = text(token).rpartition("::")[2].strip()
    return Meta(name, value, arguments, line, tokens[0].start_byte)


def _split(tree: Node) -> list[list[Node]]:
    groups: list[list[Node]] = [[]]
    for token in tree.children[1:-1]:
        if token.type == ",":
            groups.append([])
        elif token.type not in _COMMENTS:
            groups[-1].append(token)
    return [group for group in groups if group]


class Configuration:
    def __init__(self, settings: Callable[[], Sequence[str]]) -> None:
        """`settings` gives the lines of `--print cfg`. It is called only if a `cfg` is met."""
        self._settings = settings

    @cached_property
    def _set(self) -> frozenset[str]:
        return frozenset((*self._settings(), "true"))

    def attributes(self, item: Node) -> list[Meta]:
        """Those before `item`, and those at the head of its body."""
        found = []
        before = item.prev_named_sibling
        while before and before.type in ("attribute_item", "visibility_modifier", *_COMMENTS):
            found.append(before)
            before = before.prev_named_sibling
        found.reverse()
        body = item.child_by_field_name("body") or item
        found += [child for child in body.children if child.type == "inner_attribute_item"]
        written = [part for node in found for part in node.children if part.type == "attribute"]
        return list(self._expanded([_meta(attribute.children) for attribute in written]))

    def keeps(self, item: Node) -> bool:
        """Whether the item is compiled, given that what surrounds it is."""
        return all(
            self._holds(meta) if meta.name == "cfg" else "test" in self._set
            for meta in self.attributes(item)
            if meta.name in ("cfg", "test")
        )

    def reaches(self, node: Node | None) -> bool:
        """Whether the node and all that surrounds it are compiled."""
        while node and self.keeps(node):
            node = node.parent
        return node is None

    def _expanded(self, metas: Sequence[Meta]) -> Iterator[Meta]:
        for meta in metas:
            if meta.name != "cfg_attr":
                yield meta
            elif meta.arguments and self._holds(meta.arguments[0]):
                yield from self._expanded(meta.arguments[1:])

    def _holds(self, meta: Meta) -> bool:
        if meta.name in ("cfg", "all"):
            return all(map(self._holds, meta.arguments))
        if meta.name == "any":
            return any(map(self._holds, meta.arguments))
        if meta.name == "not":
            return not any(map(self._holds, meta.arguments))
        return (f"{meta.name}={meta.value}" if meta.value else meta.name) in self._set
