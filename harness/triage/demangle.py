"""Readable names for C++ and Rust symbols."""

import re
from collections.abc import Callable
from functools import cache, lru_cache

from harness.triage import rust_symbols

# Demanglers recurse, and expand back-references, so a name from a log needs a bound.
_LONGEST_SYMBOL = 2048
_CXX_LIBRARIES = ("libstdc++.so.6", "libc++abi.so.1", "libc++abi.dylib")
_SYMBOL = re.compile(r"_?(_[RZ][\w$.]+)", re.ASCII)
_OPERATOR = re.compile(r"\boperator ?(\(\)|\[\]|[-<>=!+*/%&|^~]+|new\b|delete\b)")
_NOISE = re.compile(
    r"\(anonymous namespace\)::|\[[0-9a-f]{8,16}\]|\[abi:\w+\]|::h[0-9a-f]{16}\b| \[clone [^\]]*\]"
    r"|\.(?:cold|part|isra|constprop|llvm)\b[.\d]*"
)


@lru_cache(maxsize=4096)
def demangle(name: str) -> str:
    """`name` as its source spells it, without hashes; unchanged when it is not a mangled name."""
    found = _SYMBOL.fullmatch(name) if len(name) <= _LONGEST_SYMBOL else None
    if not found:
        return name
    symbol = found[1]
    return rust_symbols.demangle(symbol) or _cxx_demangler()(symbol.partition(".")[0]) or name


@lru_cache(maxsize=1024)
def bare_name(name: str) -> str:
    """A demangled function's path alone: no result type, parameters or generic arguments."""
    name = _NOISE.sub("", name).strip()
    kept: list[str] = []
    depth = position = 0
    # Rust's `<Type as Trait>::method` becomes `Type::method`.
    if name.startswith("<"):
        owner, _, rest = _split_qualified(name)
        name = f"{owner}{rest}"
    while position < len(name):
        char = name[position]
        if char == "o" and (operator := _OPERATOR.match(name, position)):
            if not depth:
                kept.append(operator[0].replace(" ", "\0"))
            position = operator.end()
            continue
        if char in "<(":
            depth += 1
        elif char in ">)" and name[position - 1 : position + 1] != "->":
            depth = max(0, depth - 1)
        elif not depth:
            kept.append(char)
        position += 1
    text = re.sub(r" \[(?:with )?\w+ = .*|\s(?:const|volatile)\b| &+$", "", "".join(kept))
    path = (text.split() or [name])[-1].lstrip("*&")
    return re.sub(r":{3,}", "::", path).strip(":").replace("\0", " ")


def _split_qualified(name: str) -> tuple[str, str, str]:
    depth, trait = 0, None
    for position, char in enumerate(name):
        depth += (char == "<") - (char == ">" and name[position - 1] != "-")
        if depth == 1 and trait is None and name.startswith(" as ", position):
            trait = position
        if not depth:
            owner = name[1 : trait or position]
            if owner.startswith("<"):
                owner = owner.lstrip("<").partition("<")[0].partition(">")[0].partition(" as ")[0]
            return owner, name[trait or position : position], name[position + 1 :]
    return name.lstrip("<"), "", ""


@cache
def _cxx_demangler() -> Callable[[str], str | None]:
    import ctypes

    for name in _CXX_LIBRARIES:
        try:
            function = ctypes.CDLL(name)["__cxa_demangle"]
            break
        except (OSError, AttributeError):
            continue
    else:
        return _qualified_name_only
    function.argtypes = [ctypes.c_char_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p]
    function.restype = ctypes.c_void_p
    free = ctypes.CDLL(None).free
    free.argtypes = [ctypes.c_void_p]

    def call(symbol: str) -> str | None:
        if not (address := function(symbol.encode(), None, None, None)):
            return _qualified_name_only(symbol)
        try:
            return ctypes.string_at(address).decode(errors="replace")
        finally:
            free(address)

    return call


def _qualified_name_only(symbol: str) -> str | None:
    """Enough for a signature, where the C++ library is missing or older than the mangling."""
    start = re.match(r"_Z(?:NK?|L)?(?=\d)", symbol)
    parts = rust_symbols.counted_names(symbol, start.end())[0] if start else []
    parts = parts if symbol.startswith("_ZN") else parts[:1]
    return "::".join(part for part in parts if part != "_GLOBAL__N_1") or None
