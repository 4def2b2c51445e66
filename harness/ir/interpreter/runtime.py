"""The functions that a module may call without defining: allocators, libc, libm and intrinsics."""

import re
from collections.abc import Sequence

from harness.ir.interpreter import complexes, floats, intrinsics, memory
from harness.ir.interpreter.floats import Operation
from harness.ir.interpreter.syntax import POINTER, Kind, Type
from harness.ir.interpreter.trace import Trace
from harness.ir.interpreter.values import Site, Trapped, Value, plain

# Copying costs a step for this many bytes.
_BYTES_PER_STEP = 64
_INT = Type(Kind.INTEGER, "i32", 4, 4, 32)
_RUST_ALLOCATOR = re.compile(
    r"(?:_R\w+_rustc\d+_)?__(?:rust|rdl)_(alloc|alloc_zeroed|dealloc|realloc)"
)
_WITHOUT_EFFECT = re.compile(
    r"llvm\.(?:lifetime|dbg|assume|experimental\.noalias|invariant|donothing|sideeffect|prefetch"
    r"|stacksave|stackrestore|var\.annotation|fake\.use)\b.*|.*__rust_no_alloc_shim_is_unstable.*"
    r"|printf|fprintf|puts|putchar|fflush|_ZNSt8ios_base4InitC1Ev"
    r"|fwrite|fputs|fputc|_.*3std2io5stdio\d+_+e?print.*"
)
_FATAL = re.compile(r"abort|exit|_exit|__assert_fail|__assert_rtn|llvm\.(?:ubsan|debug)?trap")


def allocate(trace: Trace, size: Value, *_: Value) -> int:
    address = trace.memory.allocate(plain(size))
    trace.spend(plain(size) // _BYTES_PER_STEP)
    return address


def _allocate_zeros(trace: Trace, size: Value, *_: Value) -> Value:
    return _fill(trace, allocate(trace, size), 0, size)


def _free(trace: Trace, address: Value, *_: Value) -> None:
    trace.memory.free(plain(address))


def _reallocate(trace: Trace, old: Value, *sizes: Value) -> int:
    new = allocate(trace, sizes[-1])
    if plain(old):
        copy(trace, new, old, min(plain(sizes[-1]), trace.memory.size(plain(old))))
        _free(trace, old)
    return new


def _allocate_aligned(trace: Trace, place: Value, align: Value, size: Value) -> int:
    trace.memory.write(plain(place), *memory.encode(POINTER, allocate(trace, size)))
    return 0


def copy(trace: Trace, target: Value, source: Value, size: Value, *_: Value) -> Value:
    if plain(size):
        trace.memory.write(plain(target), *trace.memory.read(plain(source), plain(size)))
        trace.spend(plain(size) // _BYTES_PER_STEP)
    return target


def _fill(trace: Trace, target: Value, byte: Value, size: Value, *_: Value) -> Value:
    if count := plain(size):
        trace.memory.read(plain(target), count)  # which refuses a wild size before it is made
        trace.memory.write(plain(target), bytes([plain(byte) & 0xFF]) * count, [None] * count)
        trace.spend(count // _BYTES_PER_STEP)
    return target


def _compare(trace: Trace, one: Value, other: Value, size: Value) -> int:
    a, b = (
        trace.memory.read(plain(at), plain(size))[0] if plain(size) else b"" for at in (one, other)
    )
    trace.spend(plain(size) // _BYTES_PER_STEP)
    return ((a > b) - (a < b)) & 0xFFFFFFFF


def _die(trace: Trace, *_: Value) -> None:
    raise Trapped("it aborts")


_LIBC: dict[str, Operation] = {
    **dict.fromkeys(("malloc", "alloc", "_Znwm", "_Znam"), allocate),
    **dict.fromkeys(("free", "dealloc", "_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm"), _free),
    **dict.fromkeys(("memcpy", "memmove"), copy),
    **dict.fromkeys(("memcmp", "bcmp"), _compare),
    "calloc": lambda trace, count, size: _allocate_zeros(trace, plain(count) * plain(size)),
    "alloc_zeroed": _allocate_zeros,
    "aligned_alloc": lambda trace, align, size: allocate(trace, size),
    "posix_memalign": _allocate_aligned,
    "__cxa_guard_acquire": lambda trace, guard: 1,
    "__cxa_guard_release": lambda trace, guard: _fill(trace, guard, 1, 1),
    "__cxa_atexit": lambda trace, *_: 0,
    "realloc": _reallocate,
    "memset": _fill,
}


def replacement(symbol: str) -> Operation | None:
    """For a function that is not worth running even where the module defines it."""
    if allocator := _RUST_ALLOCATOR.fullmatch(symbol):
        return _LIBC[allocator[1]]
    return (lambda trace, *_: 0) if _WITHOUT_EFFECT.fullmatch(symbol) else None


def external(symbol: str, returns: Type, types: Sequence[Type], site: Site) -> Operation | None:
    words = symbol.split(".")
    if _FATAL.fullmatch(symbol):
        return _die
    if words[0] == "llvm":
        if words[1] in ("memcpy", "memmove", "memset"):
            return _LIBC[words[1]]
        return intrinsics.intrinsic(words[1:], returns, types, site)
    if symbol in ("abs", "labs", "llabs"):
        absolute = intrinsics.intrinsic(["abs"], returns, types, site)
        return absolute and (lambda trace, x: absolute(trace, x, 0))
    if symbol in _LIBC or not types or types[0].kind is not Kind.FLOAT:
        return _LIBC.get(symbol)
    of = types[0]
    name = re.sub(r"^__(\w+)_finite$", r"\1", symbol).removesuffix("f" * floats.is_f32(of))
    if several := intrinsics.with_several_results(name, of, site):
        return _through_pointers(several, returns, _INT if name == "frexp" else of)
    if name == "cabs" and len(types) == 2:
        return floats.known("hypot", of, site)
    if found := complexes.function(symbol):
        return found
    return intrinsics.intrinsic([name], returns, types, site)


def _through_pointers(operation: Operation, returns: Type, written: Type) -> Operation:
    """C returns the first result, unless it returns nothing, and stores the others."""

    def apply(trace: Trace, x: Value, *places: Value) -> Value:
        results = operation(trace, x)
        for place, result in zip(places, results[returns.name != "void" :], strict=True):
            trace.memory.write(plain(place), *memory.encode(written, result))
        return results[0]

    return apply
