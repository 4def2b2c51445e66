"""The values, names and types that a `gradcheck` directive can hold, and their syntax."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from harness.base import limits

PATH = r"(?:r#|[\w.$])+"
_NUMBER = r"[+-]?(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_OPERAND = r"(?:r#)?[^\W\d]\w*(?:\.(?!len\()(?:r#)?\w+)*"
_CALL = r"(?=(?!len\()[^\W\d][\w#]*(?:::|\())"
_DEEPEST = 8
_MOST_TERMS = 32


@dataclass(frozen=True, slots=True)
class Named:
    """The number at a path, or the length of the sequence there. For an enum, a variant."""

    path: str
    length: bool = False


@dataclass(frozen=True, slots=True)
class Operation:
    operator: str
    left: "Formula"
    right: "Formula"


Formula = float | Named | Operation


@dataclass(frozen=True, slots=True)
class Range:
    low: Formula
    high: Formula
    # `..=`. It matters to integers only.
    closed: bool = False


@dataclass(frozen=True, slots=True)
class Free:
    """`_`: drawn as if nothing were given."""


@dataclass(frozen=True, slots=True)
class Call:
    """A constructor or a variant, with what is given of its arguments, by name or position."""

    name: str
    arguments: Mapping[str, "Value"]

    @property
    def is_variant(self) -> bool:
        return self.name.rpartition("::")[2][:1].isupper()


Item = Formula | Range | Free | Call


class Listed(tuple[Item, ...]):
    """A list, flattened. A count that is no number counts as 1 there."""

    # As it was written: each member, and how often it stands.
    members: tuple[tuple["Value", Formula], ...]


# A lone item stands for every number within. A list has one for each.
Value = Item | tuple[Item, ...]


def canonical(name: str) -> str:
    """A name or a type with no `r#`, and a space after `,` or `;` or between words."""
    tight = re.sub(r" ?([^\w ]) ?", r"\1", " ".join(name.split()))
    return re.sub(r"\br#", "", re.sub(r"([,;])", r"\1 ", tight))


def _outermost(text: str) -> Iterator[tuple[int, str]]:
    """The place of each comma, `=` and closing bracket that no bracket of `text` encloses."""
    depth = 0
    for token in re.finditer(r"->|[][(){}<>,=]", text):
        if token[0] in "([{<":
            depth += 1
        elif depth and token[0] in ")]}>":
            depth -= 1
        elif not depth and token[0] != "->":
            yield token.start(), token[0]


def split(text: str) -> list[str]:
    """At its outermost commas."""
    cuts = [at for at, token in _outermost(text) if token == ","]
    words = (text[a + 1 : b].strip() for a, b in zip([-1, *cuts], [*cuts, len(text)], strict=True))
    return [word for word in words if word]


class Reader:
    """Each method raises ValueError, whose message follows the directive's name."""

    def __init__(self, text: str) -> None:
        self._text, self._at = text.strip(), 0
        self._terms = 0

    @property
    def rest(self) -> str:
        return self._text[self._at :]

    def accept(self, pattern: str) -> str | None:
        if found := re.compile(rf"({pattern})\s*").match(self._text, self._at):
            self._at = found.end()
        return found[1] if found else None

    def expect(self, pattern: str, wanted: str) -> str:
        if (word := self.accept(pattern)) is None:
            place = f"at `{self.rest[:30]}`" if self.rest else "at its end"
            raise ValueError(f"needs {wanted} {place}")
        return word

    def number(self) -> float:
        text = self.expect(_NUMBER, "a number")
        if not math.isfinite(number := float(text)):
            raise ValueError(f"has a number that is too large: {text[:40]}")
        return number

    def name(self) -> str | None:
        """A path such as `m::d::<Vec<f64>, 3>`, in canonical form."""
        name = self.accept(r"[\w.$#-]+'*")
        while name and self.accept("::"):
            is_instance = self.rest.startswith("<")
            name += "::" + (self.brackets() if is_instance else self.expect(r"[\w#]+'*", "a name"))
        return name and canonical(name)

    def brackets(self) -> str:
        self.expect("<", "`<`")
        return f"<{self._until('>)]}')}{self.expect('>', '`>`')}"

    def type(self) -> str:
        if not (text := self._until(",=)").strip()):
            raise ValueError("needs a type after `:`")
        return text

    def _until(self, ends: str) -> str:
        rest = self.rest
        end = next((at for at, token in _outermost(rest) if token in ends), len(rest))
        self._at += end
        return rest[:end]

    def value(self, depth: int = 0) -> Value:
        if self.accept(r"\["):
            return self._list(_deeper(depth))
        if self.accept(r"_\b"):
            return Free()
        if self.accept(_CALL) is not None and (name := self.name()):
            return Call(name, self._arguments(_deeper(depth)) if self.accept(r"\(") else {})
        low = self._formula()
        if not (dots := self.accept(r"\.\.=?")):
            return low
        high = self._formula()
        if isinstance(low, float) and isinstance(high, float) and high <= low:
            raise ValueError(f"has the empty range {low:g}{dots}{high:g}")
        return Range(low, high, dots == "..=")

    def _arguments(self, depth: int) -> dict[str, Value]:
        arguments: dict[str, Value] = {}
        while not self.accept(r"\)"):
            key = self.accept(rf"{_OPERAND}\s*=")
            if (path := canonical(key[:-1]) if key else str(len(arguments))) in arguments:
                raise ValueError(f"gives `{path}` twice")
            arguments[path] = self.value(depth)
            self.expect(r",|(?=\))", "`,` or `)`")
        return arguments

    def _list(self, depth: int) -> Listed:
        items: list[Item] = []
        members = []
        while not self.accept(r"\]"):
            inner = self.value(depth)
            run = inner if isinstance(inner, tuple) else (inner,)
            count = self._count() if self.accept(";") else 1.0
            times = int(count) if isinstance(count, float) else 1
            if max(times, len(items) + len(run) * times) > limits.GRADCHECK_VALUES:
                raise ValueError(f"has a list longer than the limit of {limits.GRADCHECK_VALUES}")
            items += run * times
            members.append((inner, count))
            self.expect(r",|(?=\])", "`,` or `]`")
        listed = Listed(items)
        listed.members = tuple(members)
        return listed

    def _count(self) -> Formula:
        self.expect(r"(?=[\w(])", "a length")
        count = self._formula()
        if isinstance(count, float) and (count < 0 or not count.is_integer()):
            raise ValueError(f"needs a length, not {count:g}")
        return count

    def _formula(self) -> Formula:
        self._terms = 0
        return self._sum()

    def _sum(self) -> Formula:
        left = self._product()
        while operator := self.accept(r"[-+]"):
            left = Operation(operator, left, self._product())
        return left

    def _product(self) -> Formula:
        left = self._operand()
        while operator := self.accept(r"[*/]"):
            left = Operation(operator, left, self._operand())
        return left

    def _operand(self) -> Formula:
        self._terms += 1
        if self._terms > _MOST_TERMS:
            raise ValueError(f"has a formula of over {_MOST_TERMS} terms")
        if word := self.accept(r"(?:true|false)\b"):
            return float(word == "true")
        if self.accept(r"\("):
            inner = self._sum()
            self.expect(r"\)", "`)`")
            return inner
        if self.accept(r"len\("):
            path = self.expect(PATH, "an argument's name")
            self.expect(r"\)", "`)`")
            return Named(canonical(path), length=True)
        if named := self.accept(rf"(?!(?i:nan|inf)\b){_OPERAND}"):
            return Named(canonical(named), length=bool(self.accept(r"\.len\(\)")))
        return self.number()


def _deeper(depth: int) -> int:
    if depth == _DEEPEST:
        raise ValueError(f"nests lists deeper than {_DEEPEST}")
    return depth + 1
