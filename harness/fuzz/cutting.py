"""Cutting functions, with all that they reach, out of a module that rustc printed."""

import re
from collections.abc import Set

from harness.ir.text import NAME

_ITEM = re.compile(
    rf"^(?:(?:define|declare) [^@\n]*(@{NAME})(?:.*\{{\n(?s:.*?)^\}}|.*)"
    rf"|(?:attributes )?([@!][0-9]+|#[0-9]+|[@$]{NAME}) = .*|[!%]{NAME} = .*|target .*)",
    re.M,
)
_REFERENCE = re.compile(rf"@{NAME}|[!#][0-9]+")
_LINKAGE = re.compile(
    r"^define (?:(?:internal|private|hidden|dso_local|weak|weak_odr|linkonce_odr) )*"
)


class Cutter:
    def __init__(self, ir: str) -> None:
        self._items: dict[str, str] = {}
        self._references: dict[str, list[str]] = {}
        # Types, the target and the module's flags.
        self._common: list[str] = []
        for found in _ITEM.finditer(ir):
            if name := found[1] or found[2]:
                self._items[name] = found[0]
            else:
                self._common.append(found[0])
        self._order = {name: at for at, name in enumerate(self._items)}

    def cut(self, functions: Set[str]) -> str:
        """All other functions are internal, so that any number of cuts link together."""
        roots = {f"@{function}" for function in functions}
        reached: set[str] = set()
        waiting = [*roots, *_REFERENCE.findall("\n".join(self._common))]
        while waiting:
            if (name := waiting.pop()) not in reached and name in self._items:
                reached.add(name)
                if name not in self._references:
                    self._references[name] = list(set(_REFERENCE.findall(self._items[name])))
                waiting += self._references[name]
        items = (
            self._items[name]
            if name in roots
            else _LINKAGE.sub("define internal ", self._items[name])
            for name in sorted(reached, key=self._order.__getitem__)
        )
        return "\n".join((*self._common, *items, ""))
