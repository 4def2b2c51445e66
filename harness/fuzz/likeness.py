"""Knowing a wrong result again from a test that `fuzz` did not write, by the Rust that it uses."""

import re
from dataclasses import dataclass

from harness.fuzz.programs import Subject
from harness.languages.rust.cfg import text
from harness.languages.rust.files import parse

_MODE = re.compile(r"autodiff_(forward|reverse)\s*\(")
_IN_DEBUG_ALONE = re.compile(r"opt-level: *0\s*$|\[O0\] *xfail", re.M)
# Too many bugs need nothing more.
_PLAIN_FORMS = {"if_expression", "for_expression", "while_expression", "loop_expression"}
_FORMS = _PLAIN_FORMS | {
    *("match_expression", "closure_expression", "function_type", "dynamic_type"),
    *("struct_item", "enum_item"),
}
# A bug seldom needs these, and one stands in for another.
_ARITHMETIC = {"sin", "cos", "exp", "ln", "sqrt", "powi", "powf", "len"}


@dataclass(frozen=True)
class Likeness:
    modes: frozenset[str]
    vocabulary: frozenset[str]
    is_debug: bool

    @staticmethod
    def of(source: str) -> "Likeness":
        modes = frozenset(_MODE.findall(source))
        return Likeness(modes, _vocabulary(source), bool(_IN_DEBUG_ALONE.search(source)))

    def fits(self, smallest: Subject) -> bool:
        """Only the very same words count: a bug that is taken for known is lost."""
        if self.is_debug and smallest.program.level != "0":
            return False
        is_same = self.vocabulary == _vocabulary(smallest.program.definition("f"))
        return is_same and bool(self.vocabulary - _PLAIN_FORMS) and smallest.mode in self.modes


def _vocabulary(source: str) -> frozenset[str]:
    """The forms of control, methods, macros and generic types of all but `main`."""
    words, main_ends = set(), 0
    for node in parse(source.encode()):
        name = node.child_by_field_name("name")
        if node.type == "function_item" and name and text(name) == "main":
            main_ends = node.end_byte
        elif node.start_byte < main_ends:
            continue
        elif node.type in _FORMS:
            words.add(node.type)
        elif node.type in ("generic_type", "macro_invocation"):
            words.add(text(node.named_children[0]))
        elif node.type in ("call_expression", "generic_function"):
            method = node.named_children[0].child_by_field_name("field")
            words.update([text(method)] if method else ())
    return frozenset(words - _ARITHMETIC)
