"""From a function's IR to FileCheck lines that match it, whatever its names and attributes."""

import re
from collections.abc import Iterator

from harness.ir import derivative_ir
from harness.ir.text import MANGLED, VOLATILE, Function, readable

_ANYTHING = "{{.*}}"
_WORD = re.compile(r"[A-Za-z_]\w*")
# What FileCheck would take for the start of a variable or of a regular expression.
_OPENING = re.compile(r"\[(?=\[)|\{(?=\{)")


def checks_for(function: Function) -> Iterator[tuple[str, str]]:
    """Each line's suffix, such as `-NEXT`, and its pattern."""
    writer = _Writer(function)
    head, _, rest = function.header.partition("@")
    symbol = derivative_ir.TOKEN.match(f"@{rest}")
    assert symbol
    result = writer.pattern(head.removeprefix("define").rstrip()).removeprefix(_ANYTHING).strip()
    # A label can hold no variable, so the parameters have a line of their own.
    yield "-LABEL", f"define {_ANYTHING}{result} {_symbol(symbol[0])}("
    parameters = rest[symbol.end() : _closing(rest, symbol.end())]
    # Parameters are where compilers most often add an attribute.
    signature = writer.pattern(f"{parameters})").replace(f"{_ANYTHING} %[[", " %[[")
    yield "-SAME", signature.replace(" %[[", f"{_ANYTHING} %[[")
    adjacent = True
    for line in derivative_ir.lines(function):
        if line is not None:
            label = derivative_ir.LABEL.match(line)
            pattern = f"{{{{^}}}}{writer.local(label[1])}:" if label else writer.pattern(line)
            yield "-NEXT" if adjacent else "", pattern.strip() if label else f"  {pattern.strip()}"
        adjacent = line is not None
    yield "-NEXT" if adjacent else "", "{{^}}}"


def _closing(text: str, start: int) -> int:
    """Where the parenthesis that is open at `start` closes."""
    depth = 1
    for mark in re.compile(r'"[^"]*"|[()]').finditer(text, start):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if not depth:
            return mark.start()
    return len(text)


class _Writer:
    def __init__(self, function: Function) -> None:
        self._variables = {
            name: f"{letters}{at}"
            for letters, names in zip(
                ("ARG", "V", "BB"), derivative_ir.locals_of(function), strict=True
            )
            for at, name in enumerate(names)
        }
        self._defined: set[str] = set()

    def local(self, name: str) -> str:
        variable = self._variables[name]
        if variable in self._defined:
            return f"[[{variable}]]"
        self._defined.add(variable)
        is_awkward = re.search(r"[ ,)]", name)
        return f'[[{variable}:"[^"]+"]]' if is_awkward else f"[[{variable}:[^ ,)]+]]"

    def pattern(self, line: str) -> str:
        pieces, done = [], 0
        for token in derivative_ir.TOKEN.finditer(line):
            pieces += [_literal(line[done : token.start()]), self._token(token)]
            done = token.end()
        return "".join([*pieces, _literal(line[done:])]).removesuffix(_ANYTHING)

    def _token(self, token: re.Match[str]) -> str:
        text = token[0]
        match token.lastgroup:
            case "local" if text[1:] in self._variables:
                return f"%{self.local(text[1:])}"
            case "symbol":
                return _symbol(text)
            case "attributes":
                return _ANYTHING
            case "tail":
                return ""
        return _literal(text)


def _literal(text: str) -> str:
    return _OPENING.sub(lambda opening: f"{{{{[{opening[0]}]}}}}", text)


def _symbol(text: str) -> str:
    """Keeps the words of a name, and matches its hashes and its mangling with anything."""
    name = text[1:].strip('"')
    if mangled := MANGLED.search(name):
        # Those of the path's words that the symbol spells out, in the symbol's order.
        path = readable(name[mangled.start() :])
        words = set(_WORD.findall(path)) if path.startswith("(") else set()
        spelt = sorted((name.find(f"{len(w)}{w}"), w) for w in words if f"{len(w)}{w}" in name)
        pieces = [name[: mangled.start()], *(word for _, word in spelt), ""]
    else:
        pieces = VOLATILE.split(name)
        if len(pieces) == 1:
            return _literal(text)
    quote = '"' * text.endswith('"')
    return f"@{quote}" + "{{[^ ,()]*}}".join(map(_literal, pieces))
