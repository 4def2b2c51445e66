"""The work after Enzyme, through the C API of rustc's own LLVM: passes, then IR or an object."""

import ctypes
import os
import sys
from typing import Any

from harness.worker.request import Request
from harness.worker.splitting import Splitter

# In place of passes, this moves the panics' code out of the module, to a file beside the output.
SPLIT, REST_SUFFIX = "split", ".rest.bc"

_TARGETS = ("X86", "AArch64", "RISCV", "PowerPC", "SystemZ", "LoongArch", "ARM")
_TARGET_PARTS = ("TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser")
_TUNING = (
    "MergeFunctions",
    "LoopUnrolling",
    "LoopInterleaving",
    "LoopVectorization",
    "SLPVectorization",
)
_POSITION_INDEPENDENT, _OBJECT_FILE, _RETURN_STATUS = 2, 1, 2


class _Failed(Exception):
    pass


class Backend:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        for target in _TARGETS:
            for part in _TARGET_PARTS:
                if hasattr(library, f"LLVMInitialize{target}{part}"):
                    self._call(f"Initialize{target}{part}")

    def _call(self, name: str, *arguments: Any, result: Any = ctypes.c_size_t) -> Any:
        function = getattr(self._library, f"LLVM{name}")
        function.restype = result
        return function(*(ctypes.c_size_t(a) if isinstance(a, int) else a for a in arguments))

    def _check(self, name: str, *arguments: Any) -> None:
        """For the functions that return true on failure, with a message in their last argument."""
        message = ctypes.c_char_p()
        if self._call(name, *arguments, ctypes.byref(message), result=ctypes.c_int):
            raise _Failed((message.value or b"").decode(errors="replace").rstrip())

    def run(self, request: Request) -> int:
        try:
            self._run(request)
        except _Failed as failure:
            print(f"error: {failure}", file=sys.stderr)
            return 1
        return 0

    def _run(self, request: Request) -> None:
        call = self._call
        call("ParseCommandLineOptions", len(request.llvm_options), request.llvm_options, b"")
        module = self._parse(request)
        self._check("VerifyModule", module, _RETURN_STATUS)

        triple = call("GetTarget", module, result=ctypes.c_char_p)
        if not triple:
            triple = call("GetDefaultTargetTriple", result=ctypes.c_char_p)
        target = ctypes.c_size_t()
        self._check("GetTargetFromTriple", triple, ctypes.byref(target))
        # rustc names the CPU and its features on each function.
        machine = call(
            "CreateTargetMachine", target, triple, b"", b"", request.level, _POSITION_INDEPENDENT, 0
        )
        options = call("CreatePassBuilderOptions")
        for name in _TUNING:
            call(f"PassBuilderOptionsSet{name}", options, int(name in request.tuning))

        def run_passes(module: int, passes: bytes) -> None:
            if error := call("RunPasses", module, passes, machine, options):
                raise _Failed(call("GetErrorMessage", error, result=ctypes.c_char_p).decode())

        output = os.fsencode(request.output)
        if request.passes == SPLIT.encode():
            Splitter(call, run_passes).split(module, rest := self._parse(request))
            if call("WriteBitcodeToFile", rest, output + REST_SUFFIX.encode(), result=ctypes.c_int):
                raise _Failed(f"cannot write {request.output}{REST_SUFFIX}")
        elif request.passes:
            run_passes(module, request.passes)
        if request.wants_object:
            self._check("TargetMachineEmitToFile", machine, module, output, _OBJECT_FILE)
        else:
            self._check("PrintModuleToFile", module, output)

    def _parse(self, request: Request) -> int:
        source, module = request.read(), ctypes.c_size_t()
        path = os.fsencode(request.input)
        buffer = self._call("CreateMemoryBufferWithMemoryRange", source, len(source), path, 1)
        self._check("ParseIRInContext", self._call("ContextCreate"), buffer, ctypes.byref(module))
        return module.value
