"""The tokens and types of LLVM IR, with opaque or typed pointers, on a 64-bit target."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

from harness.ir.interpreter.values import Declined

_TOKEN = re.compile(r';.*|[%@!c]?"[^"]*":?|[%@!#]?[-+\w.$]+:?|\S')
_OPENING, _CLOSING = frozenset("([{<"), frozenset(")]}>")
_INTEGER = re.compile(r"i\d+$")
# Sizes of the types in which nothing is computed.
_FOREIGN = {"half": 2, "bfloat": 2, "x86_fp80": 16, "fp128": 16, "ppc_fp128": 16}
_FOREIGN |= dict.fromkeys(("void", "metadata", "label", "token", "opaque"), 0)


class Kind(Enum):
    INTEGER = auto()
    FLOAT = auto()
    VECTOR = auto()
    ARRAY = auto()
    STRUCT = auto()
    FOREIGN = auto()


@dataclass(frozen=True, slots=True)
class Type:
    kind: Kind
    name: str
    # With padding.
    size: int
    align: int
    bits: int = 0
    # A vector or an array has one, `count` times.
    members: tuple["Type", ...] = ()
    offsets: tuple[int, ...] = ()
    count: int = 0

    @property
    def lane(self) -> "Type":
        return self.members[0] if self.kind is Kind.VECTOR else self

    def parts(self) -> Iterator[tuple[int, "Type"]]:
        """Each member, after its offset."""
        if self.kind is Kind.STRUCT:
            return zip(self.offsets, self.members, strict=True)
        return ((at * self.members[0].size, self.members[0]) for at in range(self.count))


def _power_of_two(least: int) -> int:
    return 1 << max(0, least - 1).bit_length()


@cache
def scalar(name: str) -> Type | None:
    if name in ("float", "double"):
        size = 4 if name == "float" else 8
        return Type(Kind.FLOAT, name, size, size, 8 * size)
    if name == "ptr" or _INTEGER.match(name):
        bits = 64 if name == "ptr" else int(name[1:])
        size = _power_of_two((bits + 7) // 8)
        return Type(Kind.INTEGER, name, size, min(size, 16), bits)
    if name in _FOREIGN:
        return Type(Kind.FOREIGN, name, _FOREIGN[name], _FOREIGN[name] or 1)
    return None


POINTER = Type(Kind.INTEGER, "ptr", 8, 8, 64)


def _struct(members: Sequence[Type], is_packed: bool) -> Type:
    end, offsets = 0, []
    align = 1 if is_packed else max((member.align for member in members), default=1)
    for member in members:
        offsets.append(end if is_packed else end + -end % member.align)
        end = offsets[-1] + member.size
    return Type(Kind.STRUCT, "struct", end + -end % align, align, 0, (*members,), (*offsets,))


def statements(text: str, start: int) -> Iterator[tuple[int, list[str]]]:
    """The offset and the tokens of each line from `start`, up to a function's closing brace.

    A line goes on while one of its brackets is open. A function's opening brace ends a statement,
    and so does a label.
    """
    tokens: list[str] = []
    depth = first = 0
    while start < len(text):
        end = text.find("\n", start) % (len(text) + 1)
        first = first if tokens else start
        for token in _TOKEN.findall(text, start, end):
            if token in _OPENING:
                if token == "{" and not depth and tokens[:1] == ["define"] and _is_named(tokens):
                    yield first, tokens
                    tokens = []
                    continue
                depth += 1
            elif token in _CLOSING:
                if not depth:
                    yield from [(first, tokens)] * bool(tokens)
                    return
                depth -= 1
            elif token[0] == ";":
                break
            elif token[-1] == ":" and not tokens:
                yield first, [token]
                continue
            tokens.append(token)
        if tokens and not depth and tokens[0] != "define" and tokens[-1] not in (",", "="):
            yield first, tokens
            tokens = []
        start = end + 1


def _is_named(header: Sequence[str]) -> bool:
    return any(token[0] == "@" for token in header)


def unquoted(token: str) -> str:
    return token.replace('"', "")


class Tokens:
    """A cursor in one statement. Past the end, every token is a newline."""

    def __init__(self, tokens: Sequence[str], named: Callable[[str], Type]) -> None:
        self.all, self.at, self._named = tokens, 0, named

    def peek(self, ahead: int = 0) -> str:
        return self.all[self.at + ahead] if self.at + ahead < len(self.all) else "\n"

    def next(self) -> str:
        if self.at >= len(self.all):
            raise self.unreadable()
        self.at += 1
        return self.all[self.at - 1]

    def accept(self, token: str) -> bool:
        self.at += (found := self.peek() == token)
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unreadable()

    def unreadable(self) -> Declined:
        return Declined(f"it cannot read `{' '.join(self.all)[:60]}`")

    def skip(self) -> None:
        """One token, or all of a bracket."""
        depth = int(self.next() in _OPENING)
        while depth:
            token = self.next()
            depth += (token in _OPENING) - (token in _CLOSING)

    def skip_attribute(self) -> None:
        if self.next() in ("align", "cc") or self.peek() == "(":
            self.skip()

    def items(self, closing: str) -> Iterator[None]:
        """Yields before each item of a list, whose opening bracket has been read."""
        while not self.accept(closing):
            yield
            self.accept(",")

    def type(self) -> Type:
        """After any flags and attributes. A function's type stands for what it returns."""
        while not (scalar(token := self.peek()) or token[0] in "%[{<"):
            self.skip_attribute()
        self.at += 1
        found = None if token[0] == "%" else scalar(token) or self._aggregate(token)
        while self.peek() in ("*", "(", "addrspace"):
            found = POINTER if self.peek() == "*" else found
            self.skip()
        return found or self._named(unquoted(token))

    def _aggregate(self, opening: str) -> Type:
        if opening == "{" or self.accept("{"):
            struct = _struct([self.type() for _ in self.items("}")], opening == "<")
            self.at += opening == "<"
            return struct
        if not (length := self.next()).isdigit():
            raise self.unreadable()
        self.expect("x")
        count, member = int(length), self.type()
        self.next()
        if opening == "[":
            size = count * member.size
            return Type(Kind.ARRAY, "array", size, member.align, 0, (member,), (), count)
        size = _power_of_two((count * member.bits + 7) // 8)
        return Type(Kind.VECTOR, "vector", size, size, count * member.bits, (member,), (), count)
