"""Whether a crate's derivatives call code that is not in its own module."""

import re

from harness.ir import text as ir_text

_GROUP = re.compile(r"^attributes (#\d+) = \{.*\bnoreturn\b", re.M)
_DECLARED = re.compile(rf"^declare [^@\n]*@({ir_text.NAME})(.*)", re.M)
_GLOBAL = re.compile(rf"^@({ir_text.NAME}) = (.*)", re.M)
_REQUEST = re.compile(r"^.*\b(?:call|invoke) .*__enzyme_.*", re.M)


def first_foreign(ir: str, *, has_crates: bool, differentiated: bool = False) -> str | None:
    """The first Rust function or static that a derivative may use, and that `ir` only declares.

    A panic does not count, since Enzyme never follows a call that cannot return. With other crates
    than std, any name may be Rust's. In `differentiated` IR, any function may be a derivative.
    """
    functions = ir_text.functions(ir)
    uses = {function.name: function.symbols for function in functions}
    panics = set(_GROUP.findall(ir))
    declared = {
        name.strip('"') for name, rest in _DECLARED.findall(ir) if panics.isdisjoint(rest.split())
    }
    for name, rest in _GLOBAL.findall(ir):
        uses[name.strip('"')] = ir_text.symbols(rest)
        if rest.startswith("external"):
            declared.add(name.strip('"'))
    waiting = [*uses] if differentiated else ir_text.symbols("\n".join(_REQUEST.findall(ir)))
    seen = set(waiting)
    for name in waiting:
        if name in declared and _may_be_rust(name, has_crates):
            return name
        waiting += (
            fresh := [used for used in dict.fromkeys(uses.get(name, ())) if used not in seen]
        )
        seen.update(fresh)
    return None


def _may_be_rust(name: str, has_crates: bool) -> bool:
    if name.startswith(("llvm.", "enzyme_")) or ir_text.is_marker(name):
        return False
    return has_crates or bool(ir_text.MANGLED.match(name))
