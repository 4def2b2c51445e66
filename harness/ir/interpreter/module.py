"""A module's text, of which only what a run touches is read."""

import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from operator import itemgetter

from harness.ir import text as ir_text
from harness.ir.interpreter import intrinsics, memory, syntax
from harness.ir.interpreter.memory import OFFSET_BITS, Tagged
from harness.ir.interpreter.syntax import Kind, Tokens, Type, unquoted
from harness.ir.interpreter.values import Declined, Value, signed, to_f32
from harness.ir.text import NAME

_FUNCTION = re.compile(rf'\n[ \t]*define\b(?:"[^"]*"|[^@"])*(@{NAME})')
_GLOBAL = re.compile(rf"\n[ \t]*(?:(@{NAME})\s*=|(%{NAME})\s*=\s*type\b)")
_NUMBER = re.compile(r"0x[0-9A-F]{16}|-?\d+(?:\.\d*(?:e[-+]?\d+)?)?")
_ESCAPE = re.compile(rb"\\(\\|[0-9A-Fa-f]{2})")
_ZEROS = ("zeroinitializer", "undef", "poison", "null", "false", "none")
_CONSTANTS = frozenset((*_ZEROS, "true", "splat", "getelementptr", *intrinsics.CASTS))
_RULE = re.compile(r"enzyme_(?:derivative|gradient|augment|inactive|math)\b")
_REGISTERED = re.compile(r"\n@\S*__enzyme_(?:register_|inactivefn)\S* = (.*)")
_OF_NO_CONSEQUENCE = re.compile(r".*no_alloc_shim.*|__libc_single_threaded|stdout|stderr")
_TERMINATORS = ("ret", "br", "switch", "unreachable", "resume", "invoke", "indirectbr")
_CONTINUATIONS = ("to", "unwind", "cleanup", "catch", "filter")


@dataclass(frozen=True)
class Instruction:
    result: str | None
    # From the opcode on.
    tokens: list[str]
    offset: int

    @property
    def opcode(self) -> str:
        return self.tokens[0]

    @property
    def place(self) -> str | None:
        return self.tokens[self.tokens.index("!dbg") + 1] if "!dbg" in self.tokens else None

    @property
    def targets(self) -> list[str]:
        """Without the way that an exception takes."""
        words = self.tokens
        found = [unquoted(words[at + 1]) for at, word in enumerate(words) if word == "label"]
        return found[:1] if self.opcode == "invoke" else found


@dataclass(frozen=True)
class Definition:
    symbol: str
    parameters: list[str]
    blocks: dict[str, list[Instruction]]
    # The functions that Enzyme is told to take for its derivative. There are none if it is said to
    # be inactive, and this is None if Enzyme is told nothing.
    rules: tuple[str, ...] | None

    @cached_property
    def sources(self) -> dict[str, list[str]]:
        """The blocks that lead to each."""
        found: dict[str, list[str]] = {}
        for label, block in self.blocks.items():
            for target in block[-1].targets:
                found.setdefault(target, []).append(label)
        return found

    @cached_property
    def returning(self) -> set[str]:
        """The blocks from which it can return. The others panic or loop for ever."""
        pending = [label for label, block in self.blocks.items() if block[-1].opcode == "ret"]
        found = set(pending)
        while pending:
            new = set(self.sources.get(pending.pop(), ())) - found
            found |= new
            pending += new
        return found


class Module:
    def __init__(self, text: str) -> None:
        self.text = f"\n{text}"
        self._functions = {unquoted(m[1]): m.start() for m in _FUNCTION.finditer(self.text)}
        self._globals = {unquoted(m[1] or m[2]): m.end() for m in _GLOBAL.finditer(self.text)}
        self._types: dict[str, Type] = {}
        self._addresses: dict[str, int] = {}
        self._symbols: dict[int, str] = {}

    def tokens(self, words: Sequence[str]) -> Tokens:
        return Tokens(words, self._named_type)

    def _statement(self, name: str) -> Tokens:
        if name not in self._globals:
            raise Declined(f"`{name}` is not in the module")
        return self.tokens(next(syntax.statements(self.text, self._globals[name]))[1])

    def _named_type(self, name: str) -> Type:
        if name not in self._types:
            self._types[name] = self._statement(name).type()
        return self._types[name]

    def defines(self, symbol: str) -> bool:
        return f"@{symbol}" in self._functions

    def definition(self, symbol: str) -> Definition:
        lines = syntax.statements(self.text, self._functions[f"@{symbol}"])
        header = self.tokens(next(lines)[1])
        while header.next()[0] != "@":
            pass
        header.expect("(")
        parameters: list[str] = []
        for _ in header.items(")"):
            start = header.at
            while header.peek() not in (",", ")"):
                header.skip()
            last = header.all[header.at - 1]
            is_named = last[0] == "%" and header.at - start > 1
            if last != "...":
                parameters.append(unquoted(last) if is_named else _next_number(parameters))
        blocks = dict(_blocks(lines, parameters))
        words = header.all[header.at :]
        if self._has_inactive_parts:
            words = [*words, *(w for b in blocks.values() for each in b for w in each.tokens)]
        return Definition(symbol, parameters, blocks, self._rules(symbol, words))

    def _rules(self, symbol: str, words: Sequence[str]) -> tuple[str, ...] | None:
        notes = [line for line in self._registered if ir_text.symbols(line)[:1] == [symbol]]
        for word, following in pairwise([*words, ""]):
            if _RULE.search(self._groups.get(word, word)):
                node = re.search(rf"\n{following} = (.*)", self.text) if word[0] == "!" else None
                notes.append(node[1] if node else "")
        named = {name for note in notes for name in ir_text.symbols(note)} - {symbol}
        return tuple(filter(self.defines, sorted(named))) if notes else None

    @cached_property
    def _has_inactive_parts(self) -> bool:
        return "enzyme_inactive" in self.text

    @cached_property
    def _groups(self) -> dict[str, str]:
        return dict(re.findall(r"\nattributes (#\d+) = (.*)", self.text))

    @cached_property
    def _registered(self) -> list[str]:
        return _REGISTERED.findall(self.text)

    def compared(self, symbol: str, opcode: str) -> set[float]:
        """The constants in a function's `icmp` or `fcmp` instructions."""
        blocks = self.definition(symbol).blocks.values() if self.defines(symbol) else ()
        found = set()
        for each in chain.from_iterable(blocks):
            if each.opcode == opcode and "<" not in each.tokens:
                with suppress(Declined):
                    of = self.tokens(each.tokens[1:]).type()
                    numbers = filter(_NUMBER.fullmatch, each.tokens)
                    found |= {self.constant(self.tokens([word]), of) for word in numbers}
        return found

    @cached_property
    def constructors(self) -> list[str]:
        """The functions that run before `main`."""
        if "@llvm.global_ctors" not in self._globals:
            return []
        listed = self.typed_constant(self._statement("@llvm.global_ctors"))[1]
        return [self.symbol(each[1]) for each in sorted(listed, key=itemgetter(0))]

    def address(self, name: str) -> int:
        """Of a global or a function. It is the same in every run."""
        if name not in self._addresses:
            if name in self._globals and "alias" in (tokens := self._statement(name)).all:
                target = next(word for word in tokens.all if word[0] == "@")
                self._addresses[name] = self.address(unquoted(target))
            else:
                self._addresses[name] = (len(self._symbols) + 1) << OFFSET_BITS
                self._symbols[self._addresses[name]] = name[1:]
        return self._addresses[name]

    def symbol(self, address: int) -> str:
        return self._symbols[address]

    def initial(self, address: int) -> Tagged:
        symbol = self.symbol(address)
        tokens = self._statement(f"@{symbol}")
        if "external" in tokens.all or "extern_weak" in tokens.all:
            if _OF_NO_CONSEQUENCE.fullmatch(symbol):
                return bytes(8), [None] * 8
            raise Declined(f"it reads `{ir_text.readable(symbol)}`, which is not in the module")
        of = tokens.type()
        return memory.encode(of, self.constant(tokens, of))

    def typed_constant(self, tokens: Tokens) -> tuple[Type, Value]:
        of = tokens.type()
        return of, self.constant(tokens, of)

    def constant(self, tokens: Tokens, of: Type) -> Value:
        token = tokens.next()
        if token[0] == "@":
            return self.address(unquoted(token))
        if token in _ZEROS:
            return memory.zero(of)
        if token.startswith('c"'):
            return _ESCAPE.sub(_unescape, token[2:-1].encode(errors="surrogateescape"))
        if token in "[{<":
            is_packed = token == "<" and tokens.accept("{")
            closing = "}" if is_packed else {"[": "]", "{": "}", "<": ">"}[token]
            members = [self.typed_constant(tokens)[1] for _ in tokens.items(closing)]
            tokens.at += is_packed
            return members
        if token in _CONSTANTS:
            return 1 if token == "true" else self._expression(token, tokens, of)
        if of.kind is Kind.FLOAT:
            is_hex = token.startswith("0x")
            number = struct.unpack(">d", int(token, 16).to_bytes(8))[0] if is_hex else float(token)
            return to_f32(number) if of.bits == 32 else number
        if of.kind is Kind.INTEGER and token.lstrip("-").isdigit():
            return int(token) & ((1 << of.bits) - 1)
        raise tokens.unreadable()

    def _expression(self, name: str, tokens: Tokens, of: Type) -> Value:
        while not tokens.accept("("):
            if tokens.next() == "inrange":
                tokens.skip()
        if name == "getelementptr":
            pointee = tokens.type()
            tokens.expect(",")
            base, *indices = (self.typed_constant(tokens) for _ in tokens.items(")"))
            offset, _ = path(pointee, [signed(index, kind.bits) for kind, index in indices])
            return (base[1] + offset) % (1 << 64)
        source, value = self.typed_constant(tokens)
        while not tokens.accept(")"):
            tokens.skip()
        if name == "splat":
            return [value] * of.count
        if not source.bits == of.bits == 64:
            raise tokens.unreadable()
        return memory.decode(of, *memory.encode(source, value))


def is_operand(token: str) -> bool:
    """As against an attribute."""
    return token[0] in "%@[{<-+0123456789" or token in _CONSTANTS or token.startswith('c"')


def path(pointee: Type, indices: Sequence[int | None]) -> tuple[int, list[int]]:
    """A `getelementptr`'s constant offset, and the stride of each index that is not known."""
    offset, strides, of = 0, [], pointee
    for depth, index in enumerate(indices):
        if depth and of.kind is Kind.STRUCT and index is not None:
            offset, of = offset + of.offsets[index], of.members[index]
            continue
        of = of.members[0] if depth else of
        if index is None:
            strides.append(of.size)
        else:
            offset += index * of.size
    return offset, strides


def _unescape(escape: re.Match[bytes]) -> bytes:
    return b"\\" if escape[1] == b"\\" else bytes.fromhex(escape[1].decode())


def _next_number(names: Sequence[str]) -> str:
    numbered = (int(name[1:]) for name in reversed(names) if name[1:].isdigit())
    return f"%{next(numbered, -1) + 1}"


def _blocks(
    lines: Iterator[tuple[int, list[str]]], parameters: Sequence[str]
) -> Iterator[tuple[str, list[Instruction]]]:
    names = list(parameters)
    block: list[Instruction] | None = None
    for offset, words in lines:
        if words[0] in _CONTINUATIONS and block:
            block[-1].tokens.extend(words)
            continue
        if words[0].startswith(("#dbg", "uselistorder")):
            continue
        is_label = words[0][-1] == ":"
        if is_label or block is None or (block and block[-1].opcode in _TERMINATORS):
            names.append(f"%{unquoted(words[0][:-1])}" if is_label else _next_number(names))
            block = []
            yield names[-1], block
        if not is_label and block is not None:
            result, words = (
                (unquoted(words[0]), words[2:]) if words[1:2] == ["="] else (None, words)
            )
            names += [result] if result else []
            block.append(Instruction(result, words[words[0].endswith("tail") :], offset))
