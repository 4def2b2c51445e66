"""LLVM's POSIX regular expressions, rewritten for the `regex` package."""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from harness.base.errors import Unsupported

_GRAPHIC = string.ascii_letters + string.digits + string.punctuation
_CLASSES = {
    "alnum": string.ascii_letters + string.digits,
    "alpha": string.ascii_letters,
    "blank": " \t",
    "cntrl": "".join(map(chr, [*range(1, 32), 127])),
    "digit": string.digits,
    "graph": _GRAPHIC,
    "lower": string.ascii_lowercase,
    "print": _GRAPHIC + " ",
    "punct": string.punctuation,
    "space": string.whitespace,
    "upper": string.ascii_uppercase,
    "xdigit": string.hexdigits,
}
_STARTS_REPEAT = re.compile(r"[*+?]|\{[0-9]")
_REPEAT = re.compile(r"[*+?]|\{([0-9]{1,9})(?:,([0-9]{0,9}))?\}")
_NAMED_CLASS = re.compile(rf"\[:({'|'.join(_CLASSES)}):\]")
_MOST_REPEATS = 255
_DEEPEST = 40


class Malformed(Exception):
    """A pattern that LLVM's FileCheck rejects too."""


@dataclass(frozen=True, slots=True)
class Unit:
    """A stretch of a pattern. POSIX gives each, from the left, as much text as it can have."""

    source: str
    # The one string that it matches, if there is just one.
    text: str | None = None
    # From any start it matches at most one length.
    rigid: bool = True
    # Backtracking tries its longer matches first, and so agrees with POSIX.
    greedy: bool = True
    # It cannot be matched on a slice by itself: it holds an anchor, or is several units in one.
    entangled: bool = False
    # It can match nothing, wherever it stands.
    optional: bool = False


# To LLVM a line also starts where the search does.
LINE_START = Unit(r"(?:\G|(?<=\n))", entangled=True)
LINE_END = Unit(r"(?![^\n])", entangled=True)


def literal(text: str) -> Unit:
    return Unit(re.escape(text), text)


def source_of(units: Sequence[Unit]) -> str:
    return "".join(unit.source for unit in units)


@lru_cache(maxsize=1024)
def translate(expression: str) -> tuple[Unit, ...]:
    reader = _Reader(expression)
    units = reader.alternatives(0)
    if reader.take(")"):
        raise Malformed("invalid regex: parentheses not balanced")
    return tuple(units)


class _Reader:
    def __init__(self, expression: str) -> None:
        self._text = expression
        self._at = 0

    def take(self, wanted: str) -> bool:
        found = self._text.startswith(wanted, self._at)
        self._at += len(wanted) if found else 0
        return found

    def _peek(self, length: int = 1) -> str:
        return self._text[self._at : self._at + length]

    def _next(self, complaint: str) -> str:
        if not (character := self._peek()):
            raise Malformed(f"invalid regex: {complaint}")
        self._at += 1
        return character

    def alternatives(self, depth: int) -> list[Unit]:
        if depth > _DEEPEST:
            raise Unsupported("a regex is nested too deeply")
        branches = [self._branch(depth)]
        while self.take("|"):
            branches.append(self._branch(depth))
        if len(branches) == 1:
            return branches[0]
        *earlier, optional = (all(unit.optional for unit in branch) for branch in branches)
        if any(earlier):
            # LLVM then may begin its match too late: `(a*|b)c` on "bc" matches only "c".
            raise Unsupported("a regex has an alternative that may be empty before the last")
        units = [unit for branch in branches for unit in branch]
        rigid = all(unit.text is not None for unit in units)
        if rigid:
            words = sorted("".join(unit.text or "" for unit in one).lower() for one in branches)
            rigid = not any(longer.startswith(word) for word, longer in pairwise(words))
        source = f"(?:{'|'.join(map(source_of, branches))})"
        entangled = any(unit.entangled for unit in units)
        return [Unit(source, rigid=rigid, greedy=rigid, entangled=entangled, optional=optional)]

    def _branch(self, depth: int) -> list[Unit]:
        if self._peek() in ("", "|", ")"):
            raise Malformed("invalid regex: empty (sub)expression")
        units: list[Unit] = []
        while self._peek() not in ("", "|", ")"):
            caret = self._peek() == "^"
            atom = self._atom(depth)
            repeated = not caret and _STARTS_REPEAT.match(self._text, self._at)
            units += [self._repeat(atom)] if repeated else atom
        return units

    def _atom(self, depth: int) -> list[Unit]:
        if _STARTS_REPEAT.match(self._text, self._at):
            raise Malformed("invalid regex: repetition-operator operand invalid")
        character = self._next("empty (sub)expression")
        match character:
            case "(":
                units = (
                    [Unit("(?:)", "", optional=True)]
                    if self._peek() == ")"
                    else self.alternatives(depth + 1)
                )
                if not self.take(")"):
                    raise Malformed("invalid regex: parentheses not balanced")
                return units
            case "[":
                return [self._bracket()]
            case "^" | "$":
                return [LINE_START if character == "^" else LINE_END]
            case ".":
                return [Unit(".")]
            case "{" if not self._peek():
                raise Unsupported("a regex ends in `{`, which may join the text after it")
            case "\\":
                character = self._next("trailing backslash (\\)")
                if character in "123456789g":
                    raise Unsupported(f"a regex has the back-reference `\\{character}`")
        return [literal(character)]

    def _repeat(self, body: list[Unit]) -> Unit:
        found = _REPEAT.match(self._text, self._at)
        bounds = [int(bound) for bound in found.groups() if bound] if found else []
        if not found or bounds != sorted(bounds) or max(bounds, default=0) > _MOST_REPEATS:
            raise Malformed("invalid regex: invalid repetition count(s)")
        self._at = found.end()
        if bounds and any("{" in unit.source.replace("\\{", "") for unit in body):
            # `regex` unrolls counted repeats as it compiles, where no timeout applies.
            raise Unsupported("a regex has one counted repeat inside another")
        entangled = any(unit.entangled for unit in body)
        if entangled and bounds:
            raise Unsupported("a regex has an anchor in a counted repeat")
        greedy = all(unit.rigid for unit in body)
        entangled = entangled or (bool(bounds) and not greedy)
        optional = found[0] in "*?" or bounds[:1] == [0] or all(unit.optional for unit in body)
        source = f"(?:{source_of(body)}){found[0]}"
        return Unit(source, rigid=False, greedy=greedy, entangled=entangled, optional=optional)

    def _bracket(self) -> Unit:
        if self._peek(6) in ("[:<:]]", "[:>:]]"):
            raise Unsupported("a regex has a word boundary")
        negated = self.take("^")
        members = {"]"} if self.take("]") else {"-"} if self.take("-") else set()
        while not self.take("]"):
            if self.take("-]"):
                members.add("-")
                break
            members.update(self._bracket_term())
        escaped = re.escape("".join(sorted(members)))
        return Unit(f"[^\\n{escaped}]" if negated else f"[{escaped}]")

    def _bracket_term(self) -> str:
        if named := _NAMED_CLASS.match(self._text, self._at):
            self._at = named.end()
            return _CLASSES[named[1]]
        if self._peek(2) == "[:":
            raise Malformed("invalid regex: invalid character class")
        if self._peek() == "-":
            raise Malformed("invalid regex: invalid character range")
        first = last = self._bracket_character()
        if self._peek(2) != "-]" and self.take("-"):
            last = self._bracket_character()
            if not (first + last).isascii():
                raise Unsupported("a regex has a range beyond ASCII")
            if first > last:
                raise Malformed("invalid regex: invalid character range")
        return "".join(map(chr, range(ord(first), ord(last) + 1)))

    def _bracket_character(self) -> str:
        if self._peek(2) in ("[.", "[="):
            raise Unsupported("a regex has a collating element or an equivalence class")
        return self._next("brackets ([ ]) not balanced")
