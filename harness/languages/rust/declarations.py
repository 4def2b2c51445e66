"""Finding a crate's `#[autodiff_forward]` and `#[autodiff_reverse]`, also in macros."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tree_sitter import Node

from harness.languages.rust import names
from harness.languages.rust.cfg import Meta, text
from harness.languages.rust.crates import Crate
from harness.languages.rust.files import ancestors, tokens
from harness.languages.rust.names import Item, name_of
from harness.model.signatures import Mode

_ATTRIBUTES = {"autodiff_forward": Mode.FORWARD, "autodiff_reverse": Mode.REVERSE}
_RENAMED = re.compile(rb"\b(autodiff_(?:forward|reverse))\s+as\s+(\w+)")
# What rustc's macro puts on the derivative that it writes, and how that calls for the function.
_EXPANDED = re.compile(rb"\brustc_autodiff\s*\(")
_PRIMAL = re.compile(r"\bautodiff\s*\(\s*(?:Self::)?(?:r#)?(\w+)")
# Where these are left, there may be more to the crate than its text shows.
_MACROS = re.compile(rb"\bmacro_rules!|\bmacro \w|\binclude!|\bmod\s+[\w#]+\s*;")
_SCOPES = ("mod_item", "impl_item", "trait_item", "function_item")
_BEFORE_ITEMS = ("attribute_item", "line_comment", "block_comment")


@dataclass(frozen=True)
class Declaration:
    name: str
    # The modules, the type and the functions around it.
    scopes: tuple[str, ...]
    # In the crate's code as it is written.
    offset: int | None
    # None if the parser cannot read it.
    function: Item | None = None
    mode: Mode = Mode.REVERSE
    # The width, if it is given, and the activities.
    words: tuple[str, ...] = ()
    # The attribute, if nothing else stands in its brackets.
    attribute: Node | None = None


def find(crate: Crate, may_use_macros: bool) -> list[Declaration]:
    """With `may_use_macros`, another crate's macro may declare some."""
    found = list(_written(crate))
    readable = [one for one in found if one.function]
    may_use_macros |= len(readable) < len(found) or bool(_MACROS.search(crate.joined.code))
    if not may_use_macros or crate.expanded is None:
        return found
    known = [(one.scopes, one.name) for one in readable]
    for one in _expanded(crate.expanded):
        if (one.scopes, one.name) in known:
            known.remove((one.scopes, one.name))
        else:
            own = [one.name, *([name_of(one.function.node)] if one.function else [])]
            first = next((token for name in own for token in mentions(crate, name)), None)
            readable.append(replace(one, offset=first.start_byte if first else None))
    return readable


def mentions(crate: Crate, name: str) -> Iterator[Node]:
    return tokens(crate.root, crate.joined.code, re.compile(rf"\b{re.escape(name)}\b".encode()))


def scopes(node: Node) -> tuple[str, ...]:
    def name(item: Node) -> str:
        if item.type != "impl_item":
            return name_of(item)
        return re.sub(r"\W", "", names.segments(text(item.child_by_field_name("type")))[-1])

    return tuple(name(outer) for outer in ancestors(node) if outer.type in _SCOPES)


def attributed(token: Node) -> tuple[Node | None, Node | None]:
    """The attribute that a token is in, and the function that this stands before."""
    attribute = item = next((n for n in ancestors(token) if n.type == "attribute_item"), None)
    while item and item.type in _BEFORE_ITEMS:
        item = item.next_named_sibling
    return attribute, item if item and item.type == "function_item" else None


def attribute_names(code: bytes) -> dict[str, Mode]:
    """Also those that a `use` gives them."""
    renamed = {new.decode(): _ATTRIBUTES[old.decode()] for old, new in _RENAMED.findall(code)}
    return _ATTRIBUTES | renamed


def _written(crate: Crate) -> Iterator[Declaration]:
    code, configuration = crate.joined.code, crate.configuration
    if b"autodiff_" not in code:
        return
    modes = attribute_names(code)
    pattern = re.compile(rf"\b(?:{'|'.join(modes)})\s*[(\[{{]".encode())
    functions: dict[Node, list[Node]] = {}
    for token in tokens(crate.root, code, pattern):
        attribute, function = attributed(token)
        if attribute and function:
            functions.setdefault(function, []).extend(
                [attribute] * ("cfg_attr" not in text(attribute))
            )
        elif (attribute or _is_unparsed(token)) and configuration.reaches(token):
            inside = code[token.end_byte :].lstrip()[1:]
            name = re.split(rb"[,)\]}]", inside, maxsplit=1)[0].decode().strip()
            yield Declaration(name, scopes(token), token.start_byte)
    for function, attributes in functions.items():
        for meta in configuration.attributes(function) if configuration.reaches(function) else ():
            if meta.name in modes:
                name, *words = _words(meta) or ["?"]
                own = next(
                    (a for a in attributes if a.start_byte <= meta.offset < a.end_byte), None
                )
                item = Item(crate, function)
                yield Declaration(
                    name, scopes(function), meta.offset, item, modes[meta.name], tuple(words), own
                )


def _is_unparsed(token: Node) -> bool:
    """Otherwise it is a function that happens to have an attribute's name."""
    return any(node.type in ("token_tree", "ERROR") for node in ancestors(token))


def _words(meta: Meta) -> list[str]:
    return [argument.name.removeprefix("r#") for argument in meta.arguments]


def _expanded(crate: Crate) -> Iterator[Declaration]:
    code = crate.joined.code
    for token in tokens(crate.root, code, _EXPANDED):
        _, derivative = attributed(token)
        if derivative is None:
            name = re.compile(rb"\bfn\s+(?:r#)?(\w+)").search(code, token.end_byte)
            yield Declaration(name[1].decode() if name else "?", scopes(token), None)
            continue
        metas = crate.configuration.attributes(derivative)
        mode, *words = next(_words(m) for m in metas if m.name == text(token) and m.arguments)
        called = _PRIMAL.search(text(derivative.child_by_field_name("body")))
        siblings = derivative.parent.named_children if derivative.parent and called else []
        function = next(
            (
                n
                for n in siblings
                if n.type == "function_item" and called and name_of(n) == called[1]
            ),
            None,
        )
        item = Item(crate, function) if function else None
        yield Declaration(
            name_of(derivative), scopes(derivative), None, item, Mode(mode.lower()), tuple(words)
        )
