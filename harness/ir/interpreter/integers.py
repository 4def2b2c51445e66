"""Integer arithmetic. It has slopes too, so that a comparison can be solved for an input."""

import operator
from collections.abc import Callable

from harness.ir.interpreter import memory
from harness.ir.interpreter.values import (
    Bits,
    Mark,
    Node,
    Test,
    Trapped,
    Value,
    derived,
    plain,
    signed,
)

Binary = Callable[[Value, Value], Value]
RELATIONS: dict[str, Callable[[Value, Value], bool]] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}


def _quotient(a: int, b: int) -> int:
    if not b:
        raise Trapped("it divides by zero")
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _remainder(a: int, b: int) -> int:
    return a - b * _quotient(a, b)


def _shift_left(a: int, b: int) -> int:
    return a << min(b, 1024)


_Slopes = Callable[[int, int], tuple[float, float]]
# The result, and the slopes at the signed operands.
OPERATIONS: dict[str, tuple[Callable[[int, int], int], _Slopes]] = {
    "add": (operator.add, lambda a, b: (1, 1)),
    "sub": (operator.sub, lambda a, b: (1, -1)),
    "mul": (operator.mul, lambda a, b: (b, a)),
    "shl": (_shift_left, lambda a, b: (2.0 ** (b % 128), a * 2.0 ** (b % 128))),
    "lshr": (operator.rshift, lambda a, b: (0.5 ** (b % 128), 0)),
    "ashr": (operator.rshift, lambda a, b: (0.5 ** (b % 128), 0)),
    "udiv": (_quotient, lambda a, b: (1 / b, -a / b / b)),
    "sdiv": (_quotient, lambda a, b: (1 / b, -a / b / b)),
    "urem": (_remainder, lambda a, b: (1, 0)),
    "srem": (_remainder, lambda a, b: (1, 0)),
    "and": (operator.and_, lambda a, b: (1, 1)),
    "or": (operator.or_, lambda a, b: (1, 1)),
    "xor": (operator.xor, lambda a, b: (-1 if b == -1 else 1, 1)),
}
_LINEAR = ("add", "sub", "mul", "shl")


def number(value: Value) -> Value:
    """As an operand of arithmetic: a plain integer or a Node."""
    if type(value) is Bits:
        return memory.mangled(value.value, value.tags)
    return value.value if type(value) is Test else value


def binary(name: str, bits: int) -> Binary:
    compute, slopes = OPERATIONS[name]
    mask, mark = (1 << bits) - 1, None if name in _LINEAR else Mark.ROUGH
    is_signed = name in ("sdiv", "srem", "ashr")

    def apply(x: Value, y: Value) -> Value:
        if type(x) is int and type(y) is int and not is_signed:
            return compute(x, y) & mask
        a, b = plain(x), plain(y)
        signs = signed(a, bits), signed(b, bits)
        result = (
            compute(signs[0], b if name == "ashr" else signs[1]) if is_signed else compute(a, b)
        ) & mask
        if bits == 1:
            return _logic(name, result, truth(x), truth(y))
        if Bits in (type(x), type(y)) and (tags := _moved(name, x, y, bits // 8)):
            return memory.integer(result, tags)
        by_x, by_y = slopes(*signs)
        return derived(result, (number(x), by_x), (number(y), by_y), mark=mark)

    return apply


def truth(value: Value) -> Value:
    """An `i1` as a plain integer or a Test."""
    if type(value) is int or type(value) is Test:
        return value
    return Test(value.value, "ne", (number(value), 0), 64)


def negation(condition: Value) -> Value:
    if type(condition) is int:
        return 1 - condition
    return Test(1 - condition.value, "not", (condition,))


def _logic(name: str, result: int, x: Value, y: Value) -> Value:
    if name in ("and", "or"):
        return Test(result, name, (x, y)) if Test in (type(x), type(y)) else result
    if name != "xor":
        return result
    if type(y) is int:
        return negation(x) if y else x
    one = Test(result & plain(x), "and", (x, negation(y)))
    return Test(result, "or", (one, Test(result & plain(y), "and", (negation(x), y))))


def _moved(name: str, x: Value, y: Value, size: int) -> list[Value] | None:
    """The result's tags, if whole bytes are only moved or cleared, or a float's sign is changed."""
    blank: list[Value] = [None] * size
    ours, theirs = (
        v.tags if type(v) is Bits else [None if type(v) is int else v] * size for v in (x, y)
    )
    if name in ("shl", "lshr") and type(y) is int and y % 8 == 0 and y < 8 * size:
        return (
            (blank[: y // 8] + ours)[:size] if name == "shl" else ours[y // 8 :] + blank[: y // 8]
        )
    if name == "mul" and y == 1 + (1 << 32) and size == 8 and not plain(x) >> 32:
        return ours[:4] * 2  # how LLVM makes a pair of one f32
    if name not in ("and", "or", "xor"):
        return None
    neutral = 0xFF if name == "and" else 0
    tags: list[Value] = []
    for at, (one, other) in enumerate(zip(ours, theirs, strict=True)):
        tag, byte = one or other, plain(y if one else x) >> 8 * at & 0xFF
        if one and other:
            return None
        if tag is None or (name == "and" and not byte):
            tags.append(None)
        # At zero, a change of sign could not be told from none.
        elif byte == neutral or (byte == neutral ^ 0x80 and at % 4 == 3 and tag.value):
            tags.append(tag)
        else:
            return None
    return tags


def comparison(predicate: str, bits: int) -> Binary:
    relation, is_signed = predicate[-2:], predicate[0] == "s"
    holds = RELATIONS[relation]

    def apply(x: Value, y: Value) -> Value:
        a, b = plain(x), plain(y)
        result = int(holds(signed(a, bits), signed(b, bits)) if is_signed else holds(a, b))
        if type(x) is Test and type(y) is int and relation in ("eq", "ne") and y < 2:
            return x if result == a else negation(x)
        x, y = number(x), number(y)
        return Test(result, relation, (x, y), bits) if Node in (type(x), type(y)) else result

    return apply


def resize(value: Value, bits: int, to_bits: int, is_signed: bool = False) -> Value:
    old = plain(value)
    new = (signed(old, bits) if is_signed else old) & ((1 << to_bits) - 1)
    if type(value) is Bits and not is_signed and to_bits % 8 == 0:
        return memory.integer(new, (value.tags + [None] * to_bits)[: to_bits // 8])
    if new == old and type(value) is not Bits:
        return value
    is_kept = signed(new, to_bits) == signed(old, bits)
    return derived(new, (number(value), 1), mark=None if is_kept else Mark.ROUGH)
