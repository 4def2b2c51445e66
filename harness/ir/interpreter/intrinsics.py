"""LLVM's intrinsics, casts and operators, each as a function of the trace and its operands."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

from harness.ir.interpreter import floats, integers, memory
from harness.ir.interpreter.floats import Operation
from harness.ir.interpreter.syntax import Kind, Type
from harness.ir.interpreter.trace import Trace
from harness.ir.interpreter.values import (
    Bits,
    Mark,
    Node,
    Site,
    Test,
    Value,
    derived,
    plain,
    signed,
)

CASTS = frozenset(
    ("trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp", "bitcast")
) | {"ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast"}
OPERATORS = frozenset((*integers.OPERATIONS, "fadd", "fsub", "fmul", "fdiv"))
_PASS_THROUGH = ("expect", "threadlocal", "launder", "strip", "ssa", "arithmetic", "annotation")
# Of an integer and its width.
_COUNTS: dict[str, Callable[[int, int], int]] = {
    "ctpop": lambda a, bits: a.bit_count(),
    "ctlz": lambda a, bits: bits - a.bit_length(),
    "cttz": lambda a, bits: (a & -a).bit_length() - 1 if a else bits,
    "bitreverse": lambda a, bits: int(f"{a:0{bits}b}"[::-1], 2),
}


def by_lane(operation: Operation, of: Type) -> Operation:
    """`operation`, for operands of which the vectors are like `of`."""
    if of.kind is not Kind.VECTOR:
        return operation
    return lambda trace, *operands: [
        operation(trace, *(x[at] if type(x) is list else x for x in operands))
        for at in range(of.count)
    ]


def operator(name: str, of: Type) -> integers.Binary:
    return floats.binary(name, of) if name[0] == "f" else integers.binary(name, of.bits)


def cast(name: str, of: Type, to: Type, site: Site) -> Operation:
    if name == "bitcast" and of.name == to.name == "ptr":
        return lambda trace, x: x
    convert: Operation
    if name == "bitcast":
        convert = lambda trace, x: memory.decode(to, *memory.encode(of, x))  # noqa: E731
    else:
        convert = by_lane(_conversion(name, of.lane, to.lane), of)
    if of.lane.bits != 1:
        return convert
    if to.kind is Kind.FLOAT:
        one = 1.0 if name == "uitofp" else -1.0
        return lambda trace, x: trace.select(site, integers.truth(x), one, 0.0)

    def decided(trace: Trace, x: Value) -> Value:
        for lane in x if type(x) is list else [x]:
            if type(lane) is Test:
                trace.decide(site, lane)
        return convert(trace, x)

    return decided


def _conversion(name: str, of: Type, to: Type) -> Operation:
    if name in ("fptoui", "fptosi"):
        floats.is_f32(of)
        return lambda trace, x: floats.to_integer(trace, x, to.bits, name == "fptosi")
    if to.kind is Kind.INTEGER:
        return lambda trace, x: integers.resize(x, of.bits, to.bits, name == "sext")
    narrow = floats.is_f32(to)
    if of.kind is Kind.INTEGER:
        return lambda trace, x: floats.from_integer(x, of.bits, name == "sitofp", narrow)
    floats.is_f32(of)
    return lambda trace, x: floats.scaled(x, 1.0, narrow)


def intrinsic(
    words: Sequence[str], returns: Type, types: Sequence[Type], site: Site
) -> Operation | None:
    """`words` are the parts of its name after `llvm`."""
    name, of = words[0], types[0] if types else returns
    if name in _PASS_THROUGH:
        return lambda trace, x, *_: x
    if "reduce" in words[:3]:
        return _reduction(words[words.index("reduce") + 1], returns, site)
    if name in ("fptoui", "fptosi"):
        return cast(name, of, returns, site)
    if words[:2] == ["is", "fpclass"]:
        return by_lane(lambda trace, x, mask: _is_of_class(trace, x, mask, of.lane, site), of)
    if words[:2] == ["is", "constant"]:
        return lambda trace, x: 0
    if of.kind is Kind.FLOAT and (several := with_several_results(name, of, site)):
        return several
    if name in ("lround", "llround", "lrint", "llrint"):
        whole = floats.known(name.lstrip("l"), of, site)
        return lambda trace, x: floats.to_integer(trace, whole(trace, x), returns.bits, True)
    if of.lane.kind is Kind.INTEGER:
        found = _on_integers(words, of.lane.bits, returns.lane.bits, site)
        is_pair_of_vectors = of.kind is Kind.VECTOR and returns.kind is Kind.STRUCT
        return by_lane(found, of) if found and not is_pair_of_vectors else None
    found = floats.function(name, of.lane, site) if returns == of else None
    return found and by_lane(found, of)


def with_several_results(name: str, of: Type, site: Site) -> Operation | None:
    if name == "sincos":
        sine, cosine = floats.known("sin", of, site), floats.known("cos", of, site)
        return lambda trace, x: [sine(trace, x), cosine(trace, x)]
    if name == "modf":
        whole, subtract = floats.known("trunc", of, site), floats.binary("fsub", of)
        return lambda trace, x: [subtract(x, part := whole(trace, x)), part]

    def frexp(trace: Trace, x: Value) -> Value:
        fraction, exponent = math.frexp(plain(x))
        if abs(fraction) in (0, 0.5) and type(x) is Node:
            trace.jumps.append(x)
        return [floats.scaled(x, 2.0**-exponent, floats.is_f32(of)), exponent & 0xFFFFFFFF]

    return frexp if name == "frexp" else None


def _reduction(name: str, of: Type, site: Site) -> Operation | None:
    if name in OPERATORS:
        combine = operator(name, of)
        return lambda trace, *operands: reduce(combine, operands[-1], *operands[:-1])
    pick = intrinsic([name.removeprefix("f") if "imum" in name else name], of, [of], site)
    return pick and (lambda trace, lanes: reduce(lambda x, y: pick(trace, x, y), lanes))


def _is_of_class(trace: Trace, x: Value, mask: int, of: Type, site: Site) -> int:
    a, smallest = float(plain(x)), 2.0 ** (-126 if floats.is_f32(of) else -1022)
    if a != a:
        return int(bool(mask & 3))
    if mask >> 2 & 0b01111110 not in (0, 0b01111110):  # it tells finite numbers apart
        trace.decide(site, floats.comparison("oeq")(x, 0.0))
    rank: int = (a != 0) + (abs(a) >= smallest) + math.isinf(a)
    return mask >> (6 + rank if math.copysign(1, a) > 0 else 5 - rank) & 1


def _on_integers(words: Sequence[str], bits: int, to_bits: int, site: Site) -> Operation | None:
    name, mask = words[0], (1 << bits) - 1
    sign, stem = name[0], name[1:]
    if stem in ("add", "sub", "mul") and words[1] in ("with", "sat"):
        return _checked(stem, sign, bits, words[1] == "sat", site)
    less = integers.comparison("ult" if sign == "u" else "slt", bits)
    if stem in ("min", "max"):
        return lambda trace, x, y: x if trace.decide(site, less(x, y)) == (stem == "min") else y
    if stem == "cmp":
        top = (1 << to_bits) - 1
        return lambda trace, x, y: top if trace.decide(site, less(x, y)) else plain(less(y, x))
    if name == "abs":
        subtract = integers.binary("sub", bits)
        return lambda trace, x, _: subtract(0, x) if trace.decide(site, less(x, 0)) else x
    if name in _COUNTS:
        return lambda trace, x, *_: derived(
            _COUNTS[name](plain(x), bits), (integers.number(x), 1), mark=Mark.ROUGH
        )
    if name == "bswap":
        return lambda trace, x: _swapped(x, bits // 8)
    if name in ("fshl", "fshr"):
        left, right, join = (integers.binary(each, bits) for each in ("shl", "lshr", "or"))

        def funnel(trace: Trace, x: Value, y: Value, amount: Value) -> Value:
            if not (by := plain(amount) % bits):
                return x if name == "fshl" else y
            by = by if name == "fshl" else bits - by
            return join(left(x, by), right(y, bits - by))

        return funnel
    return (lambda trace, x, y: plain(x) & plain(y) & mask) if name == "ptrmask" else None


def _swapped(x: Value, size: int) -> Value:
    result = int.from_bytes(plain(x).to_bytes(size, "little"), "big")
    if type(x) is Bits:
        return memory.integer(result, x.tags[::-1])
    return derived(result, (x, 1), mark=Mark.ROUGH)


def _checked(name: str, sign: str, bits: int, saturates: bool, site: Site) -> Operation:
    wrapping, compute = integers.binary(name, bits), integers.OPERATIONS[name][0]
    low = -(1 << bits - 1) if sign == "s" else 0
    borrows = integers.comparison("ult", bits) if sign + name == "usub" else None

    def apply(trace: Trace, x: Value, y: Value) -> Value:
        whole = compute(*(signed(plain(v), bits) if low else plain(v) for v in (x, y)))
        nearest = min(max(whole, low), low + (1 << bits) - 1)
        overflows = borrows(x, y) if borrows else int(whole != nearest)
        if not saturates:
            return [wrapping(x, y), overflows]
        return nearest & ((1 << bits) - 1) if trace.decide(site, overflows) else wrapping(x, y)

    return apply
