"""Memory, in which each byte is tagged with the number that it is a part of.

So a float keeps its history through `memcpy`, and through being moved as an integer.
"""

import math
import struct
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from harness.base import limits
from harness.ir.interpreter.syntax import Kind, Type
from harness.ir.interpreter.values import Bits, Declined, Mark, Node, Trapped, Value, plain

# An address is a block's number, and an offset of this many bits.
OFFSET_BITS = 32
_OFFSET_MASK = (1 << OFFSET_BITS) - 1
# The numbers below it are the globals'.
_FIRST_BLOCK = 1 << 20
_FLOATS = {32: struct.Struct("<f"), 64: struct.Struct("<d")}

Tagged = tuple[bytes | bytearray, list[Value]]


class OutOfBounds(Trapped):
    pass


def encode(of: Type, value: Value) -> Tagged:
    if of.kind is Kind.FLOAT:
        if type(value) is float:
            return _FLOATS[of.bits].pack(value), [None] * of.size
        return _FLOATS[of.bits].pack(value.value), [value] * of.size
    if of.kind is Kind.INTEGER:
        size = (of.bits + 7) // 8
        if type(value) is int:
            return value.to_bytes(size, "little"), [None] * size
        tags = value.tags if type(value) is Bits else [value] * size
        return value.value.to_bytes(size, "little"), tags
    if of.kind is Kind.FOREIGN:
        raise Declined(f"it does not compute in `{of.name}`")
    if type(value) is bytes:
        return value, [None] * len(value)
    if of.kind is Kind.VECTOR and of.lane.bits == 1:
        size, mask = (of.count + 7) // 8, sum(plain(bit) << at for at, bit in enumerate(value))
        return mask.to_bytes(size, "little"), [None] * size
    size = of.bits // 8 or of.size
    data, tags = bytearray(size), [None] * size
    for (start, member), part in zip(of.parts(), value, strict=True):
        own, own_tags = encode(member, part)
        data[start : start + len(own)], tags[start : start + len(own)] = own, own_tags
    return data, tags


def stored_size(of: Type) -> int:
    return (of.bits + 7) // 8 or of.size


def decode(of: Type, data: bytes | bytearray, tags: list[Value]) -> Value:
    if of.kind is Kind.FLOAT:
        return _float(_FLOATS[of.bits].unpack(data)[0], tags)
    if of.kind is Kind.INTEGER:
        return integer(int.from_bytes(data, "little") & ((1 << of.bits) - 1), tags)
    if of.kind is Kind.FOREIGN:
        raise Declined(f"it does not compute in `{of.name}`")
    if of.kind is Kind.VECTOR and of.lane.bits == 1:
        return [data[at // 8] >> at % 8 & 1 for at in range(of.count)]
    spans = ((member, slice(start, start + stored_size(member))) for start, member in of.parts())
    return [decode(member, data[span], tags[span]) for member, span in spans]


def zero(of: Type) -> Value:
    if of.size > limits.INTERPRETED_BYTES:
        raise _too_much()
    if of.members or of.kind is Kind.STRUCT:
        return [zero(member) for _, member in of.parts()]
    return 0.0 if of.kind is Kind.FLOAT else 0


def integer(number: int, tags: list[Value]) -> Value:
    if not any(tags):
        return number
    first = tags[0]
    if first and type(first.value) is int and first.value == number and {*tags} <= {first, None}:
        return first
    return Bits(number, tags)


def _float(number: float, tags: list[Value]) -> Value:
    first = tags[0]
    if tags.count(first) == len(tags):
        if first is None:
            return number
        if type(first.value) is float:
            if first.value == number or math.isnan(number):
                return first
            if first.value == -number:
                return Node(number, [(first, -1.0)], first.is_f32)
    return mangled(number, tags)


def mangled(number: Value, tags: Sequence[Value]) -> Value:
    """`number`, which follows from the bits of the tags in some way that has no slope."""
    edges = [(tag, 1.0) for tag in dict.fromkeys(tags) if type(tag) is Node]
    return Node(number, edges, mark=Mark.BITS) if edges else number


def _too_much() -> Declined:
    return Declined(f"it needs over {limits.in_units(limits.INTERPRETED_BYTES)} of memory")


@dataclass(slots=True)
class _Block:
    data: bytearray
    tags: list[Value]


class Memory:
    def __init__(self, initial: Callable[[int], Tagged], filler: bytes = b"\0") -> None:
        """`initial` gives the contents of the global at an address, when it is first touched.

        Other memory holds `filler` until it is written.
        """
        self._blocks: dict[int, _Block] = {}
        self._initial, self._filler = initial, filler
        self._next = _FIRST_BLOCK
        self._used = self._last_home = 0

    def allocate(self, size: int) -> int:
        self._used += size
        if self._used > limits.INTERPRETED_BYTES:
            raise _too_much()
        self._next += 1
        self._blocks[self._next] = _Block(bytearray(self._filler) * size, [None] * size)
        return self._next << OFFSET_BITS

    def note_input(self) -> None:
        """A block that is made after the last input is read can hold only copies."""
        self._last_home = self._next

    def free(self, address: int) -> None:
        if block := self._blocks.pop(address >> OFFSET_BITS, None):
            self._used -= len(block.data)

    def size(self, address: int) -> int:
        return len(self._locate(address, 0)[0].data)

    def _locate(self, address: int, size: int) -> tuple[_Block, slice]:
        number, start = address >> OFFSET_BITS, address & _OFFSET_MASK
        # Just before a block lies the far end of its neighbour, which may be an unknown global.
        is_global = 0 < number < _FIRST_BLOCK and start <= _OFFSET_MASK // 2
        if (block := self._blocks.get(number)) is None and is_global:
            data, tags = self._initial(address - start)
            block = self._blocks[number] = _Block(bytearray(data), tags)
        if block is None or start + size > len(block.data):
            raise OutOfBounds("it reaches outside its memory")
        return block, slice(start, start + size)

    def read(self, address: int, size: int) -> Tagged:
        block, span = self._locate(address, size)
        return block.data[span], block.tags[span]

    def write(self, address: int, data: bytes | bytearray, tags: list[Value]) -> None:
        block, span = self._locate(address, len(data))
        block.data[span], block.tags[span] = data, tags


class WatchedMemory(Memory):
    """Marks whatever is later written to the blocks that some inputs were put in."""

    def __init__(self, initial: Callable[[int], Tagged], inputs: Collection[Node]) -> None:
        super().__init__(initial)
        self._inputs = frozenset(inputs)
        self._watched: set[int] = set()

    def write(self, address: int, data: bytes | bytearray, tags: list[Value]) -> None:
        number = address >> OFFSET_BITS
        if number <= self._last_home and not self._inputs.isdisjoint(tags):
            self._watched.add(number)
        if number in self._watched:
            copies = {
                tag: Node(tag.value, [(tag, 1.0)], tag.is_f32, Mark.WATCHED)
                for tag in {*tags} - self._inputs
                if type(tag) is Node
            }
            tags = [copies.get(tag, tag) for tag in tags]
        super().write(address, data, tags)
