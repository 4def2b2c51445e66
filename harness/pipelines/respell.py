"""Bridging the small differences in how LLVM's versions, and rustc, spell one module."""

import math
import re
import struct
from pathlib import Path

_TARGET_MEMORY = re.compile(rb"\btarget_mem: (\w+)")
_SCOPE_DOMAIN = re.compile(rb"^(![0-9]+ = distinct !\{![0-9]+), i1 (?:false|true)(?=[,}])", re.M)
_SCOPE = re.compile(rb"^(![0-9]+) = distinct !\{\1, (![0-9]+)(?:, !\".*\")?\}$", re.M)
_OLD_SCOPE_DOMAIN = re.compile(rb"^(![0-9]+) = distinct !\{\1(?=, !\"|\})", re.M)
_CONVERSION_FLAGS = re.compile(
    rb"(= [su]itofp)(?: (?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc))+"
)
_FLOAT_TOKEN = re.compile(
    rb'"[^"]*"|[%@!$][-\w.$]+|;.*|\b(?P<type>half|bfloat|float|double|fp128|x86_fp80)\b'
    rb"|(?P<literal>f0x[0-9A-F]+|-?[0-9]+\.[0-9]+e[+-][0-9]+|[+-](?:inf|qnan|s?nan\(0x\w+\)))"
)
_HEADING = re.compile(rb"(?:; ModuleID = .*\n)?(?:source_filename = .*\n)?")
_SYMBOL = rb'@("[^"]*"|[-\w.$]+)\('
_DEFINITION = rb"((?:; Function Attrs:.*\n)?(?:define|declare) [^@\n]*" + _SYMBOL + rb")"
_CALL = rb"( .*?\b(call|invoke) [^@\n]*" + _SYMBOL + rb")"


def uses_opaque_pointers(ir: bytes) -> bool:
    return any(
        found[1] for found in re.finditer(rb'"[^"\n]*"|;.*|(?<![-\w.$%@!])(ptr)\b(?![.:])', ir)
    )


def forget_folder(path: Path) -> None:
    """LLVM heads a module with its input's path, in which a CHECK line could find a match."""
    ir = path.read_bytes()
    heading = _HEADING.match(ir)
    assert heading
    short = re.sub(rb"""(?<=['"])/.*/""", b"", heading[0])
    if short != heading[0]:
        path.write_bytes(short + ir[heading.end() :])


def for_llvm_22(path: Path) -> None:
    """Rewrites what LLVM 23 or 24 printed as rustc's LLVM 22 would have.

    So rustc's LLVM can read it, and one CHECK line serves every enzyme-ad.
    """
    original = ir = path.read_bytes()
    if b"target_mem: " in ir:
        ir = _TARGET_MEMORY.sub(rb"target_mem0: \1, target_mem1: \1", ir)
    if b"distinct !{" in ir:
        ir = _SCOPE_DOMAIN.sub(rb"\1", ir)
    if b"itofp " in ir:
        ir = _CONVERSION_FLAGS.sub(rb"\1", ir)
    ir = _respell_floats(ir)
    if ir != original:
        path.write_bytes(ir)


def with_domain_flags(ir: bytes) -> bytes:
    """Gives each alias-scope domain the flag without which enzyme-ad 0.0.16 refuses a module."""
    domains = {scope[2] for scope in _SCOPE.finditer(ir)}
    return _OLD_SCOPE_DOMAIN.sub(lambda node: node[0] + b", i1 false" * (node[1] in domains), ir)


def _respell_floats(ir: bytes) -> bytes:
    # A double in decimal is spelt alike by all.
    narrow = rb"[0-9]e[+-][0-9]|" if b"float" in ir or b"half" in ir else b""
    marks = re.finditer(narrow + rb"f0x|[+-](?:inf|qnan|snan|nan)", ir)
    starts = dict.fromkeys(ir.rfind(b"\n", 0, mark.start()) + 1 for mark in marks)
    pieces, done = [], 0
    for start in starts:
        end = ir.find(b"\n", start)
        end = len(ir) if end < 0 else end
        pieces += [ir[done:start], _respell_line(ir[start:end])]
        done = end
    return b"".join([*pieces, ir[done:]])


def _respell_line(line: bytes) -> bytes:
    # A literal's type is always the last floating-point type named before it.
    kind = b""

    def respell(token: re.Match[bytes]) -> bytes:
        nonlocal kind
        kind = token["type"] or kind
        return _literal(kind, token["literal"].decode()) if token["literal"] else token[0]

    return _FLOAT_TOKEN.sub(respell, line)


def _literal(kind: bytes, text: str) -> bytes:
    formats = {b"half": ">e", b"float": ">f", b"double": ">d"}
    if kind not in formats:
        return text.encode()
    if text.startswith("f0x"):
        data = bytes.fromhex(text[3:])
    else:
        data = struct.pack(formats[kind], float(re.sub(r"[qs]?nan.*", "nan", text)))
    if kind == b"half":
        return b"0xH" + data.hex().upper().encode()
    (value,) = struct.unpack(formats[kind], data)
    if math.isfinite(value) and float(f"{value:e}") == value:
        return f"{value:e}".encode()
    return b"0x%X" % int.from_bytes(struct.pack(">d", value))


def carry_comments(from_rustc: Path, path: Path) -> None:
    """Puts rustc's `; crate::function` and `; call crate::function` comments back, by symbol."""
    original = from_rustc.read_bytes()
    named = re.finditer(rb"^; (?!Function Attrs:)(.*)\n" + _DEFINITION, original, re.M)
    names = {found[3]: found[1] for found in named}

    def definition(found: re.Match[bytes]) -> bytes:
        return b"; %s\n%s" % (names[found[2]], found[1]) if found[2] in names else found[0]

    def call(found: re.Match[bytes]) -> bytes:
        if found[3] not in names:
            return found[0]
        return b"; %s %s\n%s" % (found[2], names[found[3]], found[1])

    # The first line names the module, as rustc has it.
    ir = original.partition(b"\n")[0] + b"\n" + path.read_bytes().partition(b"\n")[2]
    ir = re.sub(b"^" + _DEFINITION, definition, ir, flags=re.M)
    path.write_bytes(re.sub(b"^" + _CALL, call, ir, flags=re.M))
