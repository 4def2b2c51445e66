"""Parsing a crate, and making one file of it, to which entries can be added anywhere."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

from harness.base import files, limits
from harness.base.errors import FileError
from harness.languages.rust.cfg import Configuration, text

_MENTIONS_FILES = re.compile(rb"\bmod\s+[\w#]+\s*;|\binclude\w*!")
_INCLUDES = ("include", "include_str", "include_bytes")


def parse(code: bytes) -> list[Node]:
    """Every node, in the order of the text."""
    found, waiting = [], [Parser(Language(tree_sitter_rust.language())).parse(code).root_node]
    while waiting:
        found.append(waiting.pop())
        waiting += reversed(found[-1].named_children)
    return found


def ancestors(node: Node) -> Iterator[Node]:
    """From the outermost."""
    found = []
    while parent := node.parent:
        found.append(node := parent)
    return reversed(found)


def as_one(code: bytes, folder: Path, configuration: Configuration) -> bytes:
    """Writes in each `mod name;`, and gives each `include!` a whole path."""
    return _joined(code, folder, folder, configuration, limits.AUXILIARY_DEPTH)


def _joined(
    code: bytes, folder: Path, modules: Path, configuration: Configuration, depth: int
) -> bytes:
    """`folder` holds this file, and `modules` the files of its modules."""
    if depth == 0 or not _MENTIONS_FILES.search(code):
        return code
    for node in reversed(parse(code)):
        if node.type == "mod_item" and not node.child_by_field_name("body"):
            for path, below in _places(node, folder, modules, configuration):
                if (inner := _read(path)) is not None:
                    inner = _joined(inner, path.parent, below, configuration, depth - 1)
                    code = b"%s {\n%s\n}%s" % (
                        code[: node.end_byte - 1],
                        inner,
                        code[node.end_byte :],
                    )
                    break
        elif node.type == "string_literal" and (macro := _including(node)):
            path = folder / text(node)[1:-1]
            inner = _read(path) if macro.named_children[0].text == b"include" else None
            if inner and b"autodiff_" in inner:
                inner = _joined(inner, path.parent, path.parent, configuration, depth - 1)
                rest = code[macro.end_byte :].removeprefix(b";")
                code = b"%s%s\n%s" % (code[: macro.start_byte], inner, rest)
            else:
                literal = json.dumps(str(path), ensure_ascii=False).encode(errors="replace")
                code = code[: node.start_byte] + literal + code[node.end_byte :]
    return code


def _including(literal: Node) -> Node | None:
    """The `include!`, or its like, of which this is the one argument."""
    arguments = literal.parent
    name = arguments.prev_named_sibling if arguments and arguments.type == "token_tree" else None
    if not arguments or text(name).rpartition("::")[2] not in _INCLUDES:
        return None
    return arguments.parent if "\\" not in text(literal) else None


def _places(
    module: Node, folder: Path, modules: Path, configuration: Configuration
) -> list[tuple[Path, Path]]:
    """Each file that may hold `module`, with the folder of its own modules."""
    if not configuration.reaches(module):
        return []
    *outer, name = (
        text(node.child_by_field_name("name")).removeprefix("r#")
        for node in (*ancestors(module), module)
        if node.type == "mod_item"
    )
    home = modules.joinpath(*outer)
    for meta in configuration.attributes(module):
        if meta.name == "path":
            path = (home if outer else folder) / meta.value.strip('"')
            return [(path, path.parent)]
    return [(home / f"{name}.rs", home / name), (home / name / "mod.rs", home / name)]


def _read(path: Path) -> bytes | None:
    try:
        return files.read_text(path).encode()
    except FileError:
        return None
