"""Where a branch is in the source, from the module's line tables."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass

_NODE = re.compile(
    r"\n(!\d+) = (?:distinct )?!DI(?:Location|Subprogram|LexicalBlock\w*|File)\((.*)"
)
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]*)')


@dataclass(frozen=True, order=True)
class Place:
    file: str
    line: int
    column: int
    # The innermost, as the source names it and as the linker does.
    function: str
    symbol: str


class Places:
    def __init__(self, text: str) -> None:
        self._nodes = dict(_NODE.findall(text))

    def __len__(self) -> int:
        return len(self._nodes)

    def _fields(self, node: str) -> dict[str, str]:
        return {key: text.strip('"') for key, text in _FIELD.findall(self._nodes.get(node, ""))}

    def of(self, nodes: Iterable[str]) -> list[Place]:
        """Those with a line come first."""
        located = [fields for node in nodes if "scope" in (fields := self._fields(node))]
        return list(map(self._place, sorted(located, key=lambda fields: fields["line"] == "0")))

    def _place(self, location: dict[str, str]) -> Place:
        scope = function = self._fields(location["scope"])
        while "name" not in function and "scope" in function:
            function = self._fields(function["scope"])
        file = self._fields(scope.get("file", ""))
        return Place(
            posixpath.join(file.get("directory", ""), file.get("filename", "")),
            # Where LLVM has merged two lines, only their scope is left.
            int(location["line"]) or int(scope.get("line", 0)),
            int(location.get("column", 0)),
            function.get("name", ""),
            function.get("linkageName", ""),
        )
