"""Floating-point arithmetic and libm, with slopes. The values are the machine's own libm's."""

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import cache

from harness.ir.interpreter import integers
from harness.ir.interpreter.integers import Binary
from harness.ir.interpreter.syntax import Kind, Type
from harness.ir.interpreter.trace import Trace
from harness.ir.interpreter.values import (
    Declined,
    Mark,
    Node,
    Site,
    Test,
    Value,
    derived,
    original,
    plain,
    signed,
    to_f32,
)

Operation = Callable[..., Value]
_LN2, _LN10 = math.log(2), math.log(10)
_GAUSS = 2 / math.sqrt(math.pi)


def divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


@cache
def libm(name: str, arity: int = 1, is_f32: bool = False) -> Callable[..., float]:
    number = ctypes.c_float if is_f32 else ctypes.c_double
    try:
        function = ctypes.PyDLL(None)[name + "f" * is_f32]
    except AttributeError:
        raise Declined(f"this machine's libm has no `{name}`") from None
    function.argtypes, function.restype = [number] * arity, number
    return function


def _digamma(x: float) -> float:
    if x <= 0:
        return _digamma(1 - x) - math.pi / math.tan(math.pi * x)
    below = sum(1 / (x + at) for at in range(20))
    x += 20
    tail = sum(k / x ** (2 * at) for at, k in enumerate((1 / 12, -1 / 120, 1 / 252, -1 / 240), 1))
    return math.log(x) - 0.5 / x - tail - below


def _power_slopes(y: float, x: float, n: float) -> tuple[float, float]:
    by_base = n * libm("pow", 2)(x, n - 1) if n else 0.0
    return by_base, 0.0 if x == 0 and n > 0 else y * libm("log")(x)


# The slope, from the result and the argument.
_UNARY: dict[str, Callable[[float, float], float]] = {
    "sin": lambda y, x: math.cos(x),
    "cos": lambda y, x: -math.sin(x),
    "tan": lambda y, x: 1 + y * y,
    "asin": lambda y, x: 1 / math.sqrt((1 - x) * (1 + x)),
    "acos": lambda y, x: -1 / math.sqrt((1 - x) * (1 + x)),
    "atan": lambda y, x: 1 / (1 + x * x),
    "sinh": lambda y, x: math.cosh(x),
    "cosh": lambda y, x: math.sinh(x),
    "tanh": lambda y, x: libm("cosh")(x) ** -2,
    "asinh": lambda y, x: 1 / math.hypot(1, x),
    "acosh": lambda y, x: 1 / math.sqrt((x - 1) * (x + 1)),
    "atanh": lambda y, x: 1 / ((1 - x) * (1 + x)),
    "exp": lambda y, x: y,
    "exp2": lambda y, x: y * _LN2,
    "exp10": lambda y, x: y * _LN10,
    "expm1": lambda y, x: math.exp(x),
    "log": lambda y, x: 1 / x,
    "log2": lambda y, x: 1 / (x * _LN2),
    "log10": lambda y, x: 1 / (x * _LN10),
    "log1p": lambda y, x: 1 / (1 + x),
    "sqrt": lambda y, x: 0.5 / y,
    "cbrt": lambda y, x: 1 / (3 * y * y),
    "erf": lambda y, x: _GAUSS * math.exp(-x * x),
    "erfc": lambda y, x: -_GAUSS * math.exp(-x * x),
    "lgamma": lambda y, x: _digamma(x),
    "tgamma": lambda y, x: y * _digamma(x),
    "j0": lambda y, x: -libm("j1")(x),
    "y0": lambda y, x: -libm("y1")(x),
    "j1": lambda y, x: libm("j0")(x) - y / x,
    "y1": lambda y, x: libm("y0")(x) - y / x,
}
_CANCELLING = ("tanh", "expm1", "asin", "acos", "acosh", "atanh", "lgamma", "tgamma", "j1", "y1")
_SEVERAL: dict[str, Callable[..., Sequence[float]]] = {
    "pow": _power_slopes,
    "hypot": lambda r, a, b: (a / r, b / r),
    "atan2": lambda r, a, b: (b / math.hypot(a, b) ** 2, -a / math.hypot(a, b) ** 2),
    "fmod": lambda r, a, b: (1.0, -round((a - r) / b)),
    "remainder": lambda r, a, b: (1.0, -round((a - r) / b)),
    "fma": lambda r, a, b, c: (b, a, 1.0),
}
_AT_JUMP: dict[str, Callable[[float, float, float], bool]] = {
    "atan2": lambda r, a, b: a == 0 and b < 0,
    "fmod": lambda r, a, b: r == 0,
    "remainder": lambda r, a, b: 2 * abs(r) == abs(b),
}
# Where each jumps, past a whole number.
_STEPS = dict.fromkeys(("floor", "ceil", "trunc"), 0.0)
_STEPS |= dict.fromkeys(("round", "rint", "nearbyint", "roundeven"), 0.5)
_EXTREMES = {"fmax": "gt", "maxnum": "gt", "maximumnum": "gt", "maximum": "gt"}
_EXTREMES |= {"fmin": "lt", "minnum": "lt", "minimumnum": "lt", "minimum": "lt"}
_ARITHMETIC: dict[str, Callable[[float, float], tuple[float, float, float]]] = {
    "fadd": lambda a, b: (a + b, 1.0, 1.0),
    "fsub": lambda a, b: (a - b, 1.0, -1.0),
    "fmul": lambda a, b: (a * b, b, a),
    "fdiv": lambda a, b: (divide(a, b), divide(1.0, b), -divide(divide(a, b), b)),
}


def is_f32(of: Type) -> bool:
    if of.kind is not Kind.FLOAT:
        raise Declined(f"it does not compute in `{of.name}`")
    return of.bits == 32


def binary(name: str, of: Type) -> Binary:
    compute, narrow = _ARITHMETIC[name], is_f32(of)

    def apply(x: Value, y: Value) -> Value:
        has_x, has_y = type(x) is Node, type(y) is Node
        result, by_x, by_y = compute(x.value if has_x else x, y.value if has_y else y)
        result = to_f32(result) if narrow else result
        if has_x:
            return Node(result, ((x, by_x), (y, by_y)) if has_y else ((x, by_x),), narrow)
        return Node(result, ((y, by_y),), narrow) if has_y else result

    return apply


def scaled(x: Value, factor: float, narrow: bool) -> Value:
    result = plain(x) * factor
    return derived(to_f32(result) if narrow else result, (x, factor), is_f32=narrow)


def comparison(predicate: str) -> Binary:
    relation, if_unordered = predicate[1:], int(predicate[0] in "ut")
    holds = integers.RELATIONS.get(relation)

    def apply(x: Value, y: Value) -> Value:
        a, b = plain(x), plain(y)
        if a != a or b != b:
            return if_unordered
        if holds is None:
            return int(predicate in ("ord", "true"))
        if Node not in (type(x), type(y)) or (a == b and original(x) is original(y)):
            return int(holds(a, b))
        return Test(holds(a, b), relation, (x, y))

    return apply


def to_integer(trace: Trace, x: Value, bits: int, is_signed: bool) -> Value:
    """Saturating, which is also one of the things that an overflowing `fptosi` may do."""
    a, low = plain(x), -(1 << bits - 1) if is_signed else 0
    whole = 0 if a != a else int(min(max(a, low), low + (1 << bits) - 1))
    return _step(trace, whole & ((1 << bits) - 1), x, 0.0)


def from_integer(x: Value, bits: int, is_signed: bool, narrow: bool) -> Value:
    result = float(signed(plain(x), bits) if is_signed else plain(x))
    return derived(to_f32(result) if narrow else result, (integers.number(x), 1.0), is_f32=narrow)


def _step(trace: Trace, result: Value, x: Value, jump: float, narrow: bool = False) -> Value:
    if type(x) is Node and x.value % 1 == jump:
        trace.jumps.append(x)
    return derived(result, (x, 1.0), is_f32=narrow, mark=Mark.STEP)


def function(name: str, of: Type, site: Site) -> Operation | None:
    """libm's or LLVM's function of that name. Like all operations, it takes the trace first."""
    narrow = is_f32(of)
    if name in _UNARY or name in _SEVERAL:
        return _smooth(name, narrow)
    if name in _STEPS:
        rounding = libm("rint" if name == "roundeven" else name)
        return lambda trace, x: _step(trace, rounding(plain(x)), x, _STEPS[name], narrow)
    if name in _EXTREMES:
        return _extreme(_EXTREMES[name], name.endswith("imum"), narrow, site)
    negative, larger = comparison("olt"), _extreme("gt", False, narrow, site)
    add, subtract, multiply = (binary(each, of) for each in ("fadd", "fsub", "fmul"))

    def fabs(trace: Trace, x: Value) -> Value:
        trace.decide(site, negative(x, 0.0))
        if plain(x) == 0:
            return derived(0.0, (x, 0.0), is_f32=narrow, mark=Mark.KINK)
        return scaled(x, math.copysign(1, plain(x)), narrow)

    def copysign(trace: Trace, x: Value, y: Value) -> Value:
        trace.decide(site, negative(y, 0.0))
        return scaled(fabs(trace, x), math.copysign(1, plain(y)), narrow)

    def powi(trace: Trace, x: Value, n: Value) -> Value:
        """By squaring, as compiler-rt rounds it."""
        exponent, square, result = signed(plain(n), 32), plain(x), 1.0
        for digit in reversed(f"{abs(exponent):b}"):
            result = multiply(result, square) if digit == "1" else result
            square = multiply(square, square)
        result = binary("fdiv", of)(1.0, result) if exponent < 0 else result
        return derived(result, (x, _power_slopes(result, plain(x), exponent)[0]), is_f32=narrow)

    def ldexp(trace: Trace, x: Value, n: Value) -> Value:
        return scaled(x, libm("exp2")(signed(plain(n), 32)), narrow)

    others: dict[str, Operation] = {
        "fabs": fabs,
        "copysign": copysign,
        "powi": powi,
        "ldexp": ldexp,
        "scalbn": ldexp,
        "fdim": lambda trace, x, y: larger(trace, subtract(x, y), 0.0),
        "fmuladd": lambda trace, x, y, z: add(multiply(x, y), z),
        "canonicalize": lambda trace, x: x,
    }
    return others.get(name)


def known(name: str, of: Type, site: Site) -> Operation:
    found = function(name, of, site)
    assert found
    return found


def _smooth(name: str, narrow: bool) -> Operation:
    mark = Mark.CANCELS if name in _CANCELLING else None

    def apply(trace: Trace, *operands: Value) -> Value:
        numbers = [plain(x) for x in operands]
        result = libm(name, len(numbers), narrow)(*numbers)
        try:
            rule = _UNARY.get(name)
            slopes = [rule(result, *numbers)] if rule else _SEVERAL[name](result, *numbers)
        except (ArithmeticError, ValueError):
            slopes = [math.nan] * len(numbers)
        value = derived(result, *zip(operands, slopes, strict=True), is_f32=narrow, mark=mark)
        if name in _AT_JUMP and type(value) is Node and _AT_JUMP[name](result, *numbers):
            trace.jumps.append(value)
        return value

    return apply


def _extreme(relation: str, keeps_nan: bool, narrow: bool, site: Site) -> Operation:
    beats = comparison(f"o{relation}")

    def apply(trace: Trace, x: Value, y: Value) -> Value:
        a, b = plain(x), plain(y)
        if a != a or b != b:
            return x if (a != a) == keeps_nan else y
        if a == b and original(x) is not original(y):
            mean = derived(a, (x, 0.5), (y, 0.5), is_f32=narrow, mark=Mark.KINK)
            return trace.select(site, beats(x, y), mean, mean)
        return trace.select(site, beats(x, y), x, y)

    return apply
