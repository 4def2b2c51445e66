"""Cutting a whole program in two at its panics.

Nine tenths of a Rust program after fat LTO is std's code for printing a backtrace. Enzyme never
looks into a call that cannot return, so that part needs neither Enzyme nor a second optimisation.
"""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

# LLVMLinkage, and LLVMVisibility.
_EXTERNAL, _AVAILABLE_EXTERNALLY, _APPENDING, _INTERNAL, _PRIVATE = 0, 1, 7, 8, 9
_HIDDEN = 1
_FUNCTION_ITSELF = 0xFFFFFFFF
_DROP_THE_UNUSED = b"elim-avail-extern,globaldce"


class Splitter:
    def __init__(self, call: Callable[..., Any], run: Callable[[int, bytes], None]) -> None:
        """`call` calls a function of LLVM's C API, and `run` runs passes on a module."""
        self._call, self._run = call, run

    def split(self, kept: int, rest: int) -> None:
        """Of two copies of a module, leaves what runs without a panic in `kept`.

        Each symbol is then defined in one of them, and they link to the same program.
        """
        for module in (kept, rest):
            self._run(module, b"name-anon-globals")
            for alias in self._each(module, "GlobalAlias"):
                self._call("ReplaceAllUsesWith", alias, self._call("AliasGetAliasee", alias))
        self._keep_the_main_part(kept)
        symbols = self._symbols(kept)
        defined = {name for name, value in symbols.items() if not self._is("Declaration", value)}
        self._keep_the_rest(rest, defined, wanted=symbols.keys() - defined)
        for name in defined.intersection(self._symbols(rest)):
            self._export(symbols[name])

    def _keep_the_main_part(self, module: int) -> None:
        callers = {caller: self._linkage(caller) for caller in self._callers_of_enzyme(module)}
        for function in self._each(module, "Function"):
            if function in callers:
                self._call("SetLinkage", function, _EXTERNAL)
            elif self._has(function, b"noreturn") and self._has(function, b"cold"):
                self._leave_to_the_other(function)
        self._run(module, _DROP_THE_UNUSED + b",strip-dead-debug-info")
        for caller, linkage in callers.items():
            self._call("SetLinkage", caller, linkage)

    def _keep_the_rest(self, module: int, defined: set[bytes], wanted: set[bytes]) -> None:
        self._call("SetModuleInlineAsm2", module, b"", 0)
        for alias in self._each(module, "GlobalAlias"):
            self._call("SetLinkage", alias, _INTERNAL)
        for name, value in self._symbols(module).items():
            if self._linkage(value) == _APPENDING:
                self._call("DeleteGlobal", value)
            elif name in defined:
                self._leave_to_the_other(value)
            elif name in wanted:
                self._export(value)
        self._run(module, _DROP_THE_UNUSED)

    def _leave_to_the_other(self, value: int) -> None:
        if not self._is("Declaration", value):
            self._export(value)
            self._call("SetComdat", value, 0)
            self._call("SetLinkage", value, _AVAILABLE_EXTERNALLY)

    def _export(self, value: int) -> None:
        if self._linkage(value) in (_INTERNAL, _PRIVATE):
            self._call("SetLinkage", value, _EXTERNAL)
            self._call("SetVisibility", value, _HIDDEN)

    def _callers_of_enzyme(self, module: int) -> Iterator[int]:
        for name, value in self._symbols(module).items():
            use = self._call("GetFirstUse", value) if b"__enzyme_" in name else 0
            while use:
                if instruction := self._call("IsAInstruction", self._call("GetUser", use)):
                    block = self._call("GetInstructionParent", instruction)
                    yield self._call("GetBasicBlockParent", block)
                use = self._call("GetNextUse", use)

    def _symbols(self, module: int) -> dict[bytes, int]:
        values = (*self._each(module, "Function"), *self._each(module, "Global"))
        return {self._call("GetValueName", v, result=ctypes.c_char_p): v for v in values}

    def _each(self, module: int, kind: str) -> Iterator[int]:
        value = self._call(f"GetFirst{kind}", module)
        while value:
            yield value
            value = self._call(f"GetNext{kind}", value)

    def _has(self, function: int, attribute: bytes) -> bool:
        kind = self._call(
            "GetEnumAttributeKindForName", attribute, len(attribute), result=ctypes.c_uint
        )
        return bool(self._call("GetEnumAttributeAtIndex", function, _FUNCTION_ITSELF, kind))

    def _is(self, quality: str, value: int) -> bool:
        return bool(self._call(f"Is{quality}", value, result=ctypes.c_int))

    def _linkage(self, value: int) -> int:
        return int(self._call("GetLinkage", value, result=ctypes.c_int))
