"""Walking a tree-sitter tree, and changing its text."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from tree_sitter import Node

# From one byte to another, and what takes their place.
Change = tuple[int, int, str]


def text(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def field(node: Node, name: str) -> Node | None:
    return node.child_by_field_name(name)


def is_field(node: Node, *names: str) -> bool:
    parent = node.parent
    return parent is not None and any(field(parent, name) == node for name in names)


def words(code: str) -> list[str]:
    return re.findall(r"\w+", code)


def below(node: Node, is_closed: Callable[[Node], bool] = lambda _: False) -> Iterator[Node]:
    """It and all within it, in the order of the text."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += () if is_closed(node) else reversed(node.named_children)


def swap(node: Node, new: str = "") -> Change:
    return node.start_byte, node.end_byte, new


def span(nodes: Sequence[Node], new: str = "") -> Change:
    return nodes[0].start_byte, nodes[-1].end_byte, new


def without_elements(*run: Node) -> Change:
    """With a comma beside them."""
    before, after = run[0].prev_sibling, run[-1].next_sibling
    if before and before.type == ",":
        return before.start_byte, run[-1].end_byte, ""
    if after and after.type == ",":
        return run[0].start_byte, (after.next_sibling or after).start_byte, ""
    return span(run)


def changed(code: str, changes: Iterable[Change]) -> str:
    """A change inside an earlier one is passed over. A line that is left empty goes."""
    data, pieces, done = code.encode(), [], 0
    for start, end, new in sorted(changes, key=lambda change: (change[0], -change[1])):
        if start >= done:
            pieces += [data[done:start], new.encode() or b"\0"]
            done = end
    marked = b"".join([*pieces, data[done:]]).decode()
    return re.sub(r"(?m)^[ \t]*\0[ \t\0]*\n|\0", "", marked)


def substituted(code: str, values: dict[str, str]) -> str:
    """A field or a method of such a name stays."""
    return re.sub(r"(?<!\w)(?<![^.]\.)\w+", lambda word: values.get(word[0], word[0]), code)
