"""What a driver needs of a module beyond its meaning: how each type and operand is spelt.

The text is read directly, because it may be newer than llvmlite.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from harness.ir import text as ir_text
from harness.ir.interpreter import syntax
from harness.ir.interpreter.module import Definition, Instruction, Module
from harness.ir.interpreter.syntax import Kind, Tokens, Type, unquoted

CASTS = ("bitcast", "addrspacecast", "ptrtoint", "inttoptr", "freeze")
_CONVERSIONS = ("trunc", "sext", "zext", "sitofp", "uitofp")


@dataclass(frozen=True, slots=True)
class TypedPointer(Type):
    # Its tokens, since a type may point to itself.
    pointee: tuple[str, ...] = ()


class _Tokens(Tokens):
    def spelt_type(self) -> tuple[Type, list[str]]:
        while not (syntax.scalar(self.peek()) or self.peek()[0] in "%[{<"):
            self.skip_attribute()
        start, found = self.at, super().type()
        words = list(self.all[start : self.at])
        if words[-1] == "*":
            found = TypedPointer(Kind.INTEGER, "ptr", 8, 8, 64, pointee=tuple(words[:-1]))
        return found, words

    def type(self) -> Type:
        return self.spelt_type()[0]


@dataclass(frozen=True)
class Operand:
    type: Type
    spelling: str
    # Its attributes, and then its value.
    words: tuple[str, ...]

    @property
    def value(self) -> str:
        """A local's name, the global in a constant expression, or a literal."""
        if self.words[-1:] == (")",):
            return unquoted(next((word for word in self.words if word[0] == "@"), ""))
        return unquoted(self.words[-1]) if self.words else ""

    @property
    def number(self) -> int | None:
        return int(self.value) if re.fullmatch(r"-?\d{1,20}", self.value) else None


@dataclass(frozen=True)
class Header:
    # With its `@`, and quotes if it has them.
    symbol: str
    convention: str
    returns: Operand
    parameters: tuple[Operand, ...]
    is_variadic: bool


def split(words: Sequence[str]) -> list[list[str]]:
    """At each comma outside brackets, up to the bracket that closes the list."""
    items: list[list[str]] = [[]]
    depth = 0
    for word in words:
        depth += (word in "([{<") - (word in ")]}>")
        if depth < 0:
            break
        if word == "," and not depth:
            items.append([])
        else:
            items[-1].append(word)
    return [item for item in items if item]


def leaves(of: Type, offset: int = 0, most: int = 256) -> Iterator[tuple[int, Type]]:
    """Each scalar after its offset. Of a long array, only the first few."""
    if of.kind not in (Kind.STRUCT, Kind.ARRAY, Kind.VECTOR):
        yield offset, of
        return
    for count, (at, member) in enumerate(of.parts()):
        if count >= most and of.kind is not Kind.STRUCT:
            return
        yield from leaves(member, offset + at, max(1, most // max(1, of.count)))


class Program(Module):
    """Its methods raise Declined for text that they cannot read."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._definitions: dict[str, Definition] = {}

    def tokens(self, words: Sequence[str]) -> _Tokens:
        return _Tokens(words, self._named_type)

    def definition(self, symbol: str) -> Definition:
        if symbol not in self._definitions:
            self._definitions[symbol] = super().definition(symbol)
        return self._definitions[symbol]

    @cached_property
    def spans(self) -> dict[str, tuple[int, int]]:
        """For each function, where it starts in `text`, and where the next does."""
        ends = pairwise([*self._functions.values(), len(self.text)])
        return {name[1:]: span for name, span in zip(self._functions, ends, strict=True)}

    def header(self, symbol: str) -> Header:
        words = next(syntax.statements(self.text, self.spans[symbol][0]))[1]
        at = next(at for at, word in enumerate(words) if word[0] == "@")
        convention = re.search(r" (\w+cc|cc \d+) |$", " ".join(words[:at]))
        items = split(words[at + 2 :])
        return Header(
            words[at],
            (convention and convention[1]) or "",
            self.operand(words[:at]),
            tuple(self.operand(item) for item in items if item != ["..."]),
            ["..."] in items,
        )

    def operand(self, words: Sequence[str]) -> Operand:
        found, spelt = (tokens := self.tokens(words)).spelt_type()
        return Operand(found, " ".join(spelt), tuple(words[tokens.at :]))

    def spelt(self, text: str) -> Type:
        return self.tokens(next(syntax.statements(text, 0))[1]).type()

    def operands(self, instruction: Instruction) -> list[list[str]]:
        """A cast's target type is its second."""
        words = instruction.tokens[1:]
        if "to" in words and instruction.opcode in (*CASTS, *_CONVERSIONS):
            at = len(words) - 1 - words[::-1].index("to")
            return [words[:at], *split(words[at + 1 :])]
        return split(words)

    def call(self, instruction: Instruction) -> tuple[Operand, list[Operand]]:
        """The callee, with the type of its result, and the arguments."""
        returned, spelt = (tokens := self.tokens(instruction.tokens[1:])).spelt_type()
        start = tokens.at
        if tokens.next() in CASTS:
            tokens.skip()
        while tokens.peek() != "(":
            tokens.next()
        callee = Operand(returned, " ".join(spelt), tuple(tokens.all[start : tokens.at]))
        return callee, [self.operand(item) for item in split(tokens.all[tokens.at + 1 :])]

    def attribute(self, operand: Operand, name: str) -> Operand | None:
        """The type that `byval` or `sret` names."""
        if name not in operand.words:
            return None
        following = operand.words[operand.words.index(name) + 1 :]
        # Before LLVM 12 it named none, and meant the pointee.
        if following[:1] != ("(",) and isinstance(operand.type, TypedPointer):
            return self.operand(operand.type.pointee)
        return self.operand(following[1:])

    def pointee(self, of: Type) -> Type | None:
        """None for an opaque pointer, and for one to a function."""
        if not isinstance(of, TypedPointer):
            return None
        words = of.pointee[:-4] if of.pointee[-4:-3] == ("addrspace",) else of.pointee
        return None if words[-1] == ")" else self.tokens(words).type()

    @cached_property
    def _metadata(self) -> dict[str, str]:
        return dict(re.findall(r"\n(!\d+) = (?:distinct )?!\{(.*)\}", self.text))

    def accessed_as(self, instruction: Instruction) -> str:
        """The C type that a load's or a store's `!tbaa` names."""
        words = instruction.tokens
        tag = words[words.index("!tbaa") + 1] if "!tbaa" in words[:-1] else ""
        access = self._metadata.get(tag, "").split(", ")[1:2]
        return "".join(re.findall('!"([^"]*)"', self._metadata.get("".join(access), ""))[:1])

    def reachable(self, roots: Sequence[str]) -> set[str]:
        """The functions that these may call, or that a global or metadata names."""
        named = re.findall(r"\n[ \t]*[@!].*", self.text)
        pending, found = [*roots, *ir_text.symbols("".join(named))], set()
        while pending:
            if (symbol := pending.pop()) in self.spans and symbol not in found:
                found.add(symbol)
                start, end = self.spans[symbol]
                pending += ir_text.symbols(self.text[start:end].partition("\n}")[0])
        return found
