"""Finding code that LLVM was told cannot be reached, though it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from harness.ir import derivative_ir
from harness.ir import text as ir_text
from harness.ir.text import NAME, Function

_GROUP = re.compile(r"^attributes (#\d+) = \{(.*)\}$", re.M)
_DECLARATION = re.compile(r"^declare .*", re.M)
_STRING = re.compile(r'"[^"\n]*"')
_CALL = re.compile(rf" *(?:%{NAME} = )?(?:\w*tail )?(call|invoke) (?:[^@]*@({NAME})\()?")
_TARGET = re.compile(rf"label %({NAME})")
# Hand-written IR often declares these without the attribute.
_C_EXITS = ("exit", "_exit", "_Exit", "abort", "longjmp", "__assert_fail")


@dataclass(frozen=True)
class Fault:
    # The same for every function with this fault.
    signature: str
    cause: str
    function: Function


class Module:
    """`ir` is as LLVM prints it, and has passed the verifier."""

    def __init__(self, ir: str, test: str) -> None:
        self.functions = {function.name: function for function in ir_text.functions(ir)}
        self._test = test
        self._groups = {
            group for group, words in _GROUP.findall(ir) if "noreturn" in _unquoted(words).split()
        }
        self._declared = {ir_text.symbols(line)[0]: line for line in _DECLARATION.findall(ir)}
        self._blocks: dict[str, dict[str, list[str]]] = {}
        self._returning: set[str] | None = None

    def marker_calls(self) -> Iterator[tuple[Function, str, str]]:
        """Each call that asks Enzyme for something: its function, its callee and its line."""
        for function in self.functions.values():
            for line in function.body.split("\n") if ir_text.is_marker(function.body) else ():
                if self._is_marker(callee := _callee(line)):
                    yield function, callee, line.strip()

    def faults(self) -> Iterator[Fault]:
        for function in self.functions.values():
            if self._is_marked(function.header) and self._returns(function.name):
                cause = f"`{ir_text.readable(function.name)}` is marked `noreturn`, but it returns"
                yield Fault("a `noreturn` function returns", cause, function)
        for function in self.functions.values():
            for call in self._calls_before_unreachable(function):
                if self._is_returning_derivative(call):
                    caller, callee = map(ir_text.readable, (function.name, _callee(call)))
                    cause = (
                        f"`unreachable` follows the call to `{callee}` in `{caller}`, which a "
                        "wrong `noreturn` attribute would cause"
                    )
                    yield Fault("`unreachable` follows a derivative's call", cause, function)

    def _is_marker(self, name: str) -> bool:
        # Enzyme also defines helpers with such names.
        return ir_text.is_marker(name) and name not in self.functions

    def _is_marked(self, line: str) -> bool:
        return not self._groups.isdisjoint(re.findall(r"#\d+", _unquoted(line)))

    def _blocks_of(self, function: Function) -> dict[str, list[str]]:
        """By label, the entry first. Each is a list of instructions."""
        if (blocks := self._blocks.get(function.name)) is None:
            blocks = self._blocks[function.name] = {}
            current: list[str] | None = None
            for line in filter(None, derivative_ir.lines(function)):
                label = derivative_ir.LABEL.match(line)
                if label or current is None:
                    current = blocks[label[1] if label else ""] = []
                if line.startswith("    ") and current:  # the rest of a switch or an invoke
                    current[-1] += line
                elif not label:
                    current.append(line)
        return blocks

    def _calls_before_unreachable(self, function: Function) -> Iterator[str]:
        blocks = self._blocks_of(function) if "  unreachable" in function.body else {}
        for block in blocks.values():
            for line, following in pairwise([*block, ""]):
                if not (call := _CALL.match(line)):
                    continue
                if call[1] == "invoke":
                    following = blocks[_TARGET.findall(line)[-2]][0]
                if following.startswith("  unreachable"):
                    yield line

    def _is_returning_derivative(self, call: str) -> bool:
        callee = _callee(call)
        if self._is_marker(callee):
            primals = [name for name in ir_text.symbols(call) if name in self.functions]
            return bool(primals) and self._returns(primals[0])
        if callee not in self.functions:
            return False
        # What a Rust program calls is a wrapper around Enzyme's function.
        names = (callee, *self.functions[callee].symbols)
        return any(map(self._is_derivative, names)) and self._returns(callee)

    def _is_derivative(self, name: str) -> bool:
        function = self.functions.get(name)
        return ir_text.is_derivative(function, self._test) if function else self._is_marker(name)

    def _returns(self, name: str) -> bool:
        """Whether some path through a defined function reaches a `ret`."""
        if "  ret " not in self.functions[name].body:
            return False
        if self._returning is None:
            self._returning = set()
            waiting = [f for f in self.functions.values() if "  ret " in f.body]
            while found := {f.name for f in waiting if self._reaches_ret(f, self._returning)}:
                self._returning |= found
                waiting = [f for f in waiting if f.name not in found]
        return name in self._returning

    def _reaches_ret(self, function: Function, returning: set[str]) -> bool:
        blocks = self._blocks_of(function)
        pending = [next(iter(blocks))]
        seen = set(pending)
        while pending:
            for line in blocks[pending.pop()]:
                if line.startswith("  ret "):
                    return True
                targets = _TARGET.findall(line)
                stops = bool(_CALL.match(line)) and not self._comes_back(line, returning)
                # An invoke that never comes back may still unwind.
                fresh = set(targets[-1:] if stops else targets) - seen
                seen |= fresh
                pending += fresh
                if stops:
                    break
        return False

    def _comes_back(self, call: str, returning: set[str]) -> bool:
        if (callee := _callee(call)) in self.functions:
            return callee in returning
        if self._is_marker(callee):
            return True
        return not (callee in _C_EXITS or self._is_marked(f"{call} {self._declared.get(callee)}"))


def _callee(line: str) -> str:
    """Empty unless the line is a direct call."""
    call = _CALL.match(line)
    return (call[2] or "").strip('"') if call else ""


def _unquoted(text: str) -> str:
    return _STRING.sub("", text)
