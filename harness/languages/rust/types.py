"""The shapes of a file's types, for a caller that has parsed the file itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from harness.languages.rust import crates
from harness.languages.rust.access import Access
from harness.languages.rust.cfg import Configuration
from harness.languages.rust.files import ancestors
from harness.languages.rust.names import Item
from harness.languages.rust.shapes import Shapes
from harness.languages.rust.written import Written, child
from harness.languages.rust.written import parts as parts
from harness.model.signatures import Parameter, Record, Scalar, Type


def field(node: Node, name: str) -> Node:
    return child(node, name)


@dataclass(frozen=True)
class Types:
    configuration: Configuration
    # Not needed: they are found from the node.
    definitions: Mapping[str, Sequence[Node]]
    # `Self`, and the generic parameters.
    bound: Mapping[str, Type | int]
    depth: int = 0

    def parameter(self, node: Node, position: int) -> Parameter:
        shapes, written = self._at(node)
        return shapes.parameter(written, position)

    def value(self, node: Node) -> Type:
        shapes, written = self._at(node)
        return shapes.value(written)

    def _at(self, node: Node) -> tuple[Shapes, Written]:
        crate = crates.of_text(b"", Path(), self.configuration)
        crate.root = next(ancestors(node), node)
        here = Written(crate, node)
        bound = {
            name: here.parse(given.name if isinstance(given, Scalar | Record) else str(given))
            for name, given in self.bound.items()
        }
        return Shapes(Access(Item(crate, node))), Written(crate, node, bound)
