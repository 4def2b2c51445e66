"""Laying out code that edits have left ragged."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from harness.languages.editing.nodes import Change, below, changed, field, swap, text
from harness.languages.editing.trees import Syntax

_WIDTH = 90
_STRING = re.compile(r'"(?:\\.|[^"\\])*"')


def tidied(syntax: Syntax, code: str) -> str:
    """Each statement has a line of its own, and no more than one where that is enough."""
    code = changed(code, _breaks(syntax, syntax.parse(code)))
    return indented(changed(code, _joins(syntax, syntax.parse(code))))


def _is_tall(syntax: Syntax, node: Node) -> bool:
    if node.type in syntax.blocks and node.named_child_count > 1:
        return True
    if node.type in syntax.lists and node.parent and text(node).startswith("{"):
        inner = (
            n
            for child in node.named_children
            for n in below(child, lambda n: n.type in syntax.lists)
        )
        if any(n.type in syntax.lists and _is_tall(syntax, n) for n in inner):
            return True
    # A body that does not fit beside its signature.
    above = node.parent
    is_body = above and syntax.parameters(above) is not None and field(above, "body") == node
    return bool(is_body and node.named_child_count and len(_joined(text(above))) > _WIDTH)


def _breaks(syntax: Syntax, root: Node) -> Iterator[Change]:
    for node in below(root):
        if _is_tall(syntax, node):
            for before, after in zip(node.children, node.children[1:], strict=False):
                if after.type not in (",", ";") and before.end_point.row == after.start_point.row:
                    yield before.end_byte, after.start_byte, "\n"


def _joins(syntax: Syntax, root: Node) -> Iterator[Change]:
    def fits(node: Node) -> bool:
        if not node.parent or len(_joined(text(node))) > _WIDTH or "#" in text(node):
            return False
        return not any(_is_tall(syntax, n) for n in below(node))

    return (swap(node, _joined(text(node))) for node in filter(fits, below(root, fits)))


def _joined(code: str) -> str:
    code = re.sub(r",?\s*\n\s*(?=[)\]])|\s*\n\s*(?=\.)|(?<=[(\[])\s*\n\s*", "", code)
    return re.sub(r"\{ \}", "{}", re.sub(r",?\s*\n\s*(?=\})|\s*\n\s*", " ", code))


def indented(code: str) -> str:
    """By its brackets, of which those that open on one line make one level."""
    lines: list[str] = []
    opened: list[int] = []
    for number, line in enumerate(map(str.strip, code.split("\n"))):
        closing = len(line) - len(line.lstrip("])}"))
        depth = len(set(opened[: max(0, len(opened) - closing)])) + line.startswith(".")
        for bracket in re.findall(r"[][(){}]", _STRING.sub("", line)):
            opened = [*opened, number] if bracket in "[({" else opened[:-1]
        if line or (lines and lines[-1] and not opened):
            lines.append(
                line and "    " * depth + (line if '"' in line else " ".join(line.split()))
            )
    return "\n".join(lines).strip() + "\n"
