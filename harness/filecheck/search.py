"""Searching for one check's pattern as LLVM does: leftmost, then longest, and within a time."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

from filecheck.ops import RE, Capture, CheckOp, Literal, Subst

from harness.base import limits
from harness.base.errors import Unsupported
from harness.filecheck import ere
from harness.filecheck.flags import Settings
from harness.filecheck.numeric import Number

if TYPE_CHECKING:
    import regex


@dataclass(frozen=True, slots=True)
class Found:
    start: int
    end: int
    variables: Mapping[str, str | int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Definition:
    name: str
    # The units that it spans, the last left out.
    first: int
    last: int
    read: Callable[[str], str | int]


class Search:
    """Takes the place of the package's compiled pattern. Raises TimeoutError past `deadline`.

    Building one raises KeyError for an undefined variable, and OverflowError.
    """

    def __init__(
        self, op: CheckOp, variables: Mapping[str, str | int], settings: Settings, deadline: float
    ) -> None:
        self._deadline = deadline
        self._ignore_case = settings.ignore_case
        self._after_newline = op.name == "EMPTY"
        self._units: list[ere.Unit] = []
        self._definitions: list[_Definition] = []
        self._refers_back = False
        # The same as the units, with a group for each definition.
        self._source = ""
        if self._after_newline:
            self._add(ere.literal("\n"), ere.LINE_END)
            return
        whole_line = settings.match_full_lines and op.name != "NOT" and not op.is_literal
        margin = ere.translate(" *") if whole_line and not settings.strict_whitespace else ()
        if whole_line:
            self._add(ere.LINE_START, *margin)
        for part in op.uops:
            self._add_part(part, variables)
        if whole_line:
            self._add(*margin, ere.LINE_END)

    def _add(self, *units: ere.Unit) -> None:
        self._units += units
        self._source += ere.source_of(units)

    def _add_part(self, part: object, variables: Mapping[str, str | int]) -> None:
        match part:
            case Number(format, name, terms):
                value = format.write(part.value(variables)) if terms else ""
                units = (ere.literal(value),) if terms else ere.translate(format.wildcard)
                if name:
                    self._define(name, units, format.read)
                else:
                    self._add(*units)
            case Literal(content=content):
                self._add(ere.literal(content))
            case RE(content=content):
                self._add(*ere.translate(content))
            case Capture(name=name, pattern=pattern):
                self._define(name, ere.translate(pattern) if pattern else (), str)
            case Subst(variable=name):
                groups = {found.name: group for group, found in enumerate(self._definitions, 1)}
                if name in groups:
                    self._refers_back = True
                    self._add(ere.Unit(f"\\g<{groups[name]}>"))
                else:
                    self._add(ere.literal(str(variables[name])))

    def _define(
        self, name: str, units: tuple[ere.Unit, ...], read: Callable[[str], str | int]
    ) -> None:
        first = len(self._units)
        self._definitions.append(_Definition(name, first, first + len(units), read))
        self._units += units
        self._source += f"({ere.source_of(units)})"

    def search(self, text: str, pos: int, endpos: int) -> Found | None:
        """The first match in `text[pos:endpos]`, whose ends count as those of a line."""
        timeout = self._time_left()
        if not self._source:
            return None  # every variable was empty, and LLVM takes no empty regex
        plain = not self._definitions and not self._ignore_case
        if plain and all(unit.text is not None for unit in self._units):
            wanted = "".join(unit.text or "" for unit in self._units)
            start = text.find(wanted, pos, endpos)
            return Found(start, start + len(wanted)) if start >= 0 else None
        greedy = all(unit.greedy for unit in self._units)
        # LLVM turns to another engine for a back-reference, and that one has quirks.
        if self._refers_back and (self._ignore_case or not greedy or self._has_early_anchor()):
            raise Unsupported("a variable is defined and reused within one intricate pattern")
        match = _compile(self._source, self._ignore_case).search(text, pos, endpos, timeout=timeout)
        if not match:
            return None
        start, end = match.span()
        captured = match.groups()
        if captured and not greedy:
            cuts = self._divide(text, start, end)
            captured = tuple(text[cuts[one.first] : cuts[one.last]] for one in self._definitions)
        values = zip(self._definitions, captured, strict=True)
        variables = {definition.name: definition.read(value) for definition, value in values}
        return Found(start + self._after_newline, end, variables)

    def _has_early_anchor(self) -> bool:
        *early, last = self._units
        return any(unit.entangled for unit in early) or (last.entangled and last != ere.LINE_END)

    def _divide(self, text: str, start: int, end: int) -> list[int]:
        """Where each unit begins. The package finds POSIX's match, but not POSIX's groups."""
        units = list(self._units)
        for edge, anchor in ((0, ere.LINE_START), (-1, ere.LINE_END)):
            if units[edge] is anchor:
                units[edge] = ere.literal("")
        if any(unit.entangled for unit in units):
            raise Unsupported("a variable's extent hangs on an anchor or on a counted group")
        cuts = [start]
        for index, unit in enumerate(units[: self._definitions[-1].last]):
            if unit.text is not None:
                cuts.append(cuts[-1] + len(unit.text))
                continue
            head = _compile(unit.source, self._ignore_case)
            tail = _compile(ere.source_of(units[index + 1 :]), self._ignore_case)
            for cut in range(end, cuts[-1] - 1, -1):
                fits = head.fullmatch(text, cuts[-1], cut, timeout=self._time_left())
                if fits and tail.fullmatch(text, cut, end, timeout=self._time_left()):
                    cuts.append(cut)
                    break
            else:
                raise Unsupported("a variable's extent could not be found")
        return cuts

    def _time_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left


@lru_cache(maxsize=1024)
def _compile(source: str, ignore_case: bool) -> "regex.Pattern[str]":
    import regex

    # Preparing a long, repetitive string takes cubic time, and no timeout covers that.
    if len(source) > limits.PATTERN_CHARACTERS:
        raise Unsupported("the pattern is too long")
    flags = regex.V0 | regex.POSIX | regex.ASCII | (regex.IGNORECASE if ignore_case else 0)
    return regex.compile(source, flags, cache_pattern=False)
