"""The functions of complex doubles that C and C++ call, which take each as two numbers."""

import cmath
from collections.abc import Callable

from harness.ir.interpreter.floats import Operation
from harness.ir.interpreter.trace import Trace
from harness.ir.interpreter.values import Value, derived, plain

# The result, and its derivative by each argument.
_HOLOMORPHIC: dict[str, Callable[..., tuple[complex, ...]]] = {
    "__muldc3": lambda a, b: (a * b, b, a),
    "__divdc3": lambda a, b: (a / b, 1 / b, -a / b / b),
    "cexp": lambda z: (cmath.exp(z), cmath.exp(z)),
    "csin": lambda z: (cmath.sin(z), cmath.cos(z)),
    "ccos": lambda z: (cmath.cos(z), -cmath.sin(z)),
}


def function(symbol: str) -> Operation | None:
    def apply(trace: Trace, *parts: Value) -> Value:
        pairs = list(zip(parts[::2], parts[1::2], strict=True))
        result, *slopes = _HOLOMORPHIC[symbol](*(complex(plain(x), plain(y)) for x, y in pairs))
        real, imaginary = [], []
        for (x, y), slope in zip(pairs, slopes, strict=True):
            real += [(x, slope.real), (y, -slope.imag)]
            imaginary += [(x, slope.imag), (y, slope.real)]
        return [derived(result.real, *real), derived(result.imag, *imaginary)]

    return apply if symbol in _HOLOMORPHIC else None
