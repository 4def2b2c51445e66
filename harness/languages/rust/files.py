"""Parsing a crate, and making one file of it that remembers where each part came from."""

import json
import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

from harness.base import files, limits
from harness.base.errors import FileError
from harness.languages.rust.cfg import Configuration, text

MENTIONS_FILES = re.compile(rb"\bmod\s+[\w#]+\s*;|\binclude(?:_str|_bytes)?!")
_PATH_PART = re.compile(r'\benv!\s*\(\s*"(\w+)"\s*\)|"([^"\\]*)"')


@dataclass(frozen=True, order=True)
class Edit:
    start: int
    end: int
    text: str


def blank(node: Node) -> Edit:
    """Takes it out, and leaves every other line where it is."""
    return Edit(node.start_byte, node.end_byte, "\n" * text(node).count("\n"))


def edited(code: bytes, edits: Iterable[Edit]) -> bytes:
    pieces, done = [], 0
    for edit in sorted(set(edits)):
        pieces += [code[done : edit.start], edit.text.encode(errors="replace")]
        done = edit.end
    return b"".join([*pieces, code[done:]])


def tree(code: bytes) -> Node:
    return Parser(Language(tree_sitter_rust.language())).parse(code).root_node


def parse(code: bytes) -> list[Node]:
    """Every node, in the order of the text."""
    found, waiting = [], [tree(code)]
    while waiting:
        found.append(waiting.pop())
        waiting += reversed(found[-1].named_children)
    return found


def tokens(root: Node, code: bytes, pattern: re.Pattern[bytes]) -> Iterator[Node]:
    """The token at which each match starts, but for those in comments and strings."""
    for found in pattern.finditer(code):
        token = root.descendant_for_byte_range(found.start(), found.start() + 1)
        if token and not re.search("comment|string", token.type):
            yield token


def ancestors(node: Node) -> Iterator[Node]:
    """From the outermost."""
    found = []
    while parent := node.parent:
        found.append(node := parent)
    return reversed(found)


def as_one(code: bytes, folder: Path, configuration: Configuration) -> bytes:
    """Writes in each `mod name;`, and gives each `include!` a whole path."""
    return Joined(code, folder / "crate root", configuration).code


class Joined:
    def __init__(
        self,
        code: bytes,
        path: Path,
        configuration: Configuration,
        env: Mapping[str, str | None] | None = None,
    ) -> None:
        """`env` is the compiler's, for a path that `env!` gives."""
        self.path = Path(os.path.abspath(path))
        self.texts: dict[Path, bytes] = {}
        # In a file, the arguments of each `include!` that was written in; its text is the path.
        self.includes: list[tuple[Path, Edit]] = []
        # Whether some file stands in it twice, as two modules.
        self.repeats = False
        self._configuration, self._env = configuration, {**os.environ, **(env or {})}
        self._whole = bytearray()
        self._starts: list[int] = []
        self._origins: list[tuple[Path, int]] = []
        self._join(code, self.path, path.parent, limits.AUXILIARY_DEPTH)
        self.code = bytes(self._whole)

    def origin(self, offset: int) -> tuple[Path, int]:
        """The file that a byte of `code` came from, and its place there."""
        at = bisect_right(self._starts, offset) - 1
        path, start = self._origins[at]
        return path, min(start + offset - self._starts[at], len(self.texts[path]))

    def line(self, offset: int) -> tuple[Path, int]:
        path, offset = self.origin(offset)
        return path, self.texts[path].count(b"\n", 0, offset) + 1

    def _add(self, code: bytes, path: Path, start: int) -> None:
        self._starts.append(len(self._whole))
        self._origins.append((path, start))
        self._whole += code

    def _join(self, code: bytes, written: Path, modules: Path, depth: int) -> None:
        """`modules` is the folder that holds the files of this file's modules."""
        path, folder, done = Path(os.path.abspath(written)), written.parent, 0
        self.repeats |= path in self.texts
        self.texts[path] = code

        def replace(start: int, end: int, new: bytes) -> None:
            nonlocal done
            self._add(code[done:start], path, done)
            self._add(new, path, start)
            done = end

        def write_in(inner: bytes, file: Path, below: Path, closing: bytes) -> None:
            self._join(inner, file, below, depth - 1)
            self._add(closing, Path(os.path.abspath(file)), len(inner))

        mentions = depth and MENTIONS_FILES.search(code)
        for token in tokens(tree(code), code, MENTIONS_FILES) if mentions else ():
            if token.start_byte < done or not (node := token.parent):
                continue
            if node.type == "mod_item":
                for file, below in _places(node, folder, modules, self._configuration):
                    if (inner := _read(file)) is not None:
                        replace(node.end_byte - 1, node.end_byte, b" {\n")
                        write_in(inner, file, below, b"\n}")
                        break
            elif (arguments := _arguments(token)) and (name := self._path_in(arguments)):
                file, macro = folder / name, arguments.parent
                inner = _read(file) if text(token) == "include" else None
                span = (arguments.start_byte + 1, arguments.end_byte - 1)
                if inner and macro and _gives_items(macro):
                    self.includes.append((path, Edit(*span, os.path.abspath(file))))
                    replace(macro.start_byte, macro.end_byte, b"")
                    done += code.startswith(b";", done)
                    write_in(inner, file, file.parent, b"\n")
                else:
                    replace(*span, literal(file).encode(errors="replace"))
        self._add(code[done:], path, done)

    def _path_in(self, arguments: Node) -> str | None:
        """Of a literal, or a `concat!` of literals and `env!`."""
        if not re.fullmatch(r"(?:concat!|[\s(),])*", _PATH_PART.sub("", text(arguments))):
            return None
        parts = _PATH_PART.findall(text(arguments))
        return "".join(self._env.get(name) or "" if name else plain for name, plain in parts)


def literal(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)


def _arguments(name: Node) -> Node | None:
    if name.parent and name.parent.type == "scoped_identifier":
        name = name.parent
    after = name.next_named_sibling
    return after if after and after.type == "token_tree" else None


def _gives_items(macro: Node) -> bool:
    holder = macro.parent
    if holder and holder.type == "expression_statement":
        holder = holder.parent
    is_call = macro.type == "macro_invocation"
    return is_call and bool(holder and holder.type in ("source_file", "declaration_list"))


def _places(
    module: Node, folder: Path, modules: Path, configuration: Configuration
) -> list[tuple[Path, Path]]:
    """Each file that may hold `module`, with the folder of its own modules."""
    if not configuration.reaches(module):
        return []
    home = modules
    for node in (node for node in (*ancestors(module), module) if node.type == "mod_item"):
        given = [
            meta.value.strip('"') for meta in configuration.attributes(node) if meta.name == "path"
        ]
        name = text(node.child_by_field_name("name")).removeprefix("r#")
        # Outside any inline module, a `path` is read from the file's own folder.
        home = folder = folder / given[0] if given else home / name
    if given:
        return [(home, home.parent)]
    return [(home.with_name(f"{name}.rs"), home), (home / "mod.rs", home)]


def _read(path: Path) -> bytes | None:
    try:
        return files.read_text(path).encode()
    except FileError:
        return None
