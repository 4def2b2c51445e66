"""Naming any item from an entry, and the edits that let it see what is private."""

import re
from dataclasses import dataclass, field

from harness.languages.rust import names
from harness.languages.rust.cfg import text
from harness.languages.rust.crates import Crate
from harness.languages.rust.files import Edit, blank, edited
from harness.languages.rust.names import Item, name_of
from harness.languages.rust.written import Written, parts

# The module that a driver adds to the crate. It has `core`, which the crate's own could hide.
OWN = "crate::gradcheck_driver"
_NEVER_RAW = ("crate", "self", "super", "Self")


def raw(name: str) -> str:
    """A name that no edition takes for a keyword."""
    return name if name.isdecimal() or name in _NEVER_RAW else f"r#{name}"


@dataclass(frozen=True)
class Access:
    """What one function's entries need of the crates. It fills up as they name things."""

    # The item beside which they stand.
    site: Item
    edits: set[tuple[Crate, Edit]] = field(default_factory=set)
    named: set[Crate] = field(default_factory=set)

    def path(self, item: Item) -> str:
        self.open(item)
        if item.is_local:
            return raw(name_of(item.node))
        for depth in range(len(modules := item.modules)):
            self.open(names.module_at(item.crate, modules[: depth + 1])[0])
        crate = item.crate.original
        if is_foreign := crate is not self.site.crate.original:
            self.named.add(crate)
        steps = map(raw, (*modules, name_of(item.node)))
        return "::".join((crate.alias if is_foreign else "crate", *steps))

    def can_see(self, item: Item) -> bool:
        written = text(names.visibility(item.node))
        is_near = written == "pub(crate)" and item.crate.original is self.site.crate.original
        return written == "pub" or is_near or names.is_within(self.site, item)

    def open(self, item: Item) -> None:
        """Makes it public. What only a macro's expansion holds cannot be changed."""
        if self.can_see(item):
            return
        if item.crate.written:
            module, rest = names.module_at(item.crate.written, item.modules)
            same = (one for one in module.members(item.node.type) if one.is_same(item))
            if twin := None if rest else next(same, None):
                self.open(twin)
            return
        old, start = names.visibility(item.node), item.node.start_byte
        edit = Edit(old.start_byte, old.end_byte, "pub ") if old else Edit(start, start, "pub ")
        self.edits.add((item.crate, edit))

    def complete(self, item: Item) -> None:
        """Takes away its `#[non_exhaustive]`, with which no other crate could make one."""
        if item.crate.written or item.crate is self.site.crate.original:
            return
        before = item.node.prev_named_sibling
        while before and before.type in ("attribute_item", "line_comment", "block_comment"):
            if before.type == "attribute_item" and "non_exhaustive]" in text(before):
                self.edits.add((item.crate, blank(before)))
            before = before.prev_named_sibling

    def spell(self, written: Written) -> str:
        """A type or a generic argument, in words that mean the same at the site."""
        written, found = written.meaning()
        node = written.node
        if node.type == "lifetime":
            return "'_"
        if found is None:
            if node.type in ("block", "identifier", "binary_expression", "scoped_identifier"):
                return str(written.constant())
            start = node.start_byte
            inner = [
                Edit(part.start_byte - start, part.end_byte - start, self.spell(written.at(part)))
                for part in node.named_children
            ]
            return edited(text(node).encode(), inner).decode()
        if isinstance(found, str):
            constant = written.find(text(node), names.CONSTANTS) if found.isupper() else found
            if isinstance(constant, Item):
                return str(written.constant())
        given = parts(node.child_by_field_name("type_arguments"))
        arguments = ", ".join(self.spell(written.at(one)) for one in given)
        if isinstance(found, str):
            head = re.sub("^core::", f"{OWN}::core::", re.sub("^alloc::", f"{OWN}::heap::", found))
        else:
            head = self.path(found)
        return f"{head}<{arguments}>" if arguments else head
