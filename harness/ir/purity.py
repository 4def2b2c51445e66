"""Whether a program's result can depend on anything but its own code.

It is sure only of calls that it knows, so it errs towards saying that it can.
"""

import re

from harness.ir import text as ir_text

_ROOTS = ("main", "gradcheck_dispatch", "llvm.global_ctors", "llvm.global_dtors", "llvm.used")
_GLOBAL = re.compile(rf"^@({ir_text.NAME}) = (.*)", re.M)
_ASSEMBLY = re.compile(r'\basm (?:\w+ )*"[^"]')
# A quoted symbol, or else a comment or a string, in which `Float@double` names nothing.
_TEXT = re.compile(r'(@"[^"\n]*")|"[^"\n]*"|^;.*', re.M)
_MATHS = """a?(?:sin|cos|tan)h?|atan2|sincos|cbrt|sqrt|hypot|pow|exp(?:2|10|m1)?|log(?:2|10|1p|b)?
|erfc?|[lt]gamma|lgammaf?_r|f(?:abs|dim|ma|max|min|mod)|fm(?:ax|in)imum(?:_num)?|ceil|floor|trunc
|l{0,2}r(?:ound|int)|nearbyint|roundeven|copysign|remainder|modf|frexp|ldexp|scalbn|nextafter|[jy][01n]"""
_PURE_C = re.compile(
    rf"""llvm\..*|gradcheck_\w+|enzyme_\w+|(?:{_MATHS})[fl]?
    |mem(?:cpy|move|set|cmp|chr)|bcmp|str(?:len|cmp)|[cm]alloc|realloc|free|posix_memalign
    |aligned_alloc|(?:__)?(?:f|sn?)?printf(?:_chk)?|f?puts|f?putc(?:har)?|fwrite|fflush|stdout|stderr
    |abort|_?exit|__assert_fail|__stack_chk_fail|__errno_location|__dso_handle|__cxa_\w+|_Unwind_\w+
    |__gxx_personality_v0|rust_eh_personality|__(?:pow[is]\w+|(?:mul|div)[sd]c3)
    |_Z(?:n[wa]m|d[la]Pv)\w*|_ZSt\d+(?:__throw_\w+|terminatev|cout|cerr|__ostream_insert\w+)
    |_ZNSo\w+|_ZNSt8ios_base4Init\w+|_ZSt21ios_base_library_initv""",
    re.X,
)
# Of std, whatever their bodies call: they only print, allocate, compute or end the program.
_PURE_STD = re.compile(
    r"core::(?:panicking|option::\w+_failed|result::unwrap_failed|slice::index::\w+_fail)"
    r"|std::(?:panicking|rt::lang_start_internal|io::stdio::_e?print|process::(?:exit|abort))"
    r"|alloc::(?:alloc::handle_alloc_error|raw_vec::(?:handle_error|capacity_overflow))|__rustc::"
)
_CRATE = re.compile(r"(?<![\w:])(\w+)::")


def outside_calls(ir: str) -> list[str]:
    """What the module's program may call that could read a file, a variable or the clock."""
    bodies = {name.strip('"'): value for name, value in _GLOBAL.findall(ir)}
    bodies = {name: value for name, value in bodies.items() if not value.startswith("extern")}
    bodies |= {function.name: function.body for function in ir_text.functions(ir)}
    pending = [name for name in _ROOTS if name in bodies]
    seen, found = set(pending), ["assembly"] if "\nmodule asm " in ir else []
    while pending:
        name = pending.pop()
        if name not in bodies:
            found += [] if _is_pure(name) else [name]
        elif not (_may_be_pure_std(name) and _PURE_STD.match(_path(name))):
            found += ["assembly"] * bool(_ASSEMBLY.search(bodies[name]))
            fresh = set(ir_text.symbols(_TEXT.sub(r"\1", bodies[name]))) - seen
            seen |= fresh
            pending += fresh
    return found


def _may_be_pure_std(name: str) -> bool:
    """Demangling every function of a large module would be slow."""
    return bool(
        re.search("panicking|_fail|start_internal|print|process|error|overflow|rustc", name)
    )


def _path(name: str) -> str:
    return ir_text.readable(name).strip("()")


def _is_pure(name: str) -> bool:
    if _PURE_C.fullmatch(name):
        return True
    crates = set(_CRATE.findall(path := _path(name)))
    return bool(_PURE_STD.match(path) or (crates and crates <= {"core", "alloc"}))
