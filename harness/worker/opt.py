"""`opt` with Enzyme, made of LLVM's C++ functions called by address.

The C API cannot register a plugin's passes, and the enzyme-ad wheel exports nothing. So this
leans on the Itanium C++ ABI and on the signatures of LLVM 22 to 24. Objects live in zeroed
buffers that are larger than any of them, and are never destroyed.
"""

import ctypes
import os
import sys
from typing import Any

from harness.worker.request import Request

# The start of each function's mangled name. The rest varies with LLVM's version.
PREFIXES = {
    "parse_options": "_ZN4llvm2cl23ParseCommandLineOptionsE",
    "new_context": "_ZN4llvm11LLVMContextC1Ev",
    "on_diagnostic": "_ZN4llvm11LLVMContext28setDiagnosticHandlerCallBackE",
    "diagnose": "_ZN4llvm11LLVMContext8diagnoseE",
    "parse_ir": "_ZN4llvm7parseIRE",
    "print_parse_error": "_ZNK4llvm12SMDiagnostic5printE",
    "verify": "_ZN4llvm12verifyModuleE",
    "new_tuning": "_ZN4llvm21PipelineTuningOptionsC1Ev",
    "file_system": "_ZN4llvm3vfs17getRealFileSystemEv",
    "new_builder": "_ZN4llvm11PassBuilderC1E",
    "register_enzyme": "registerEnzymeAndPassPipeline",
    "loop_analyses": "_ZN4llvm11PassBuilder20registerLoopAnalysesE",
    "function_analyses": "_ZN4llvm11PassBuilder24registerFunctionAnalysesE",
    "cgscc_analyses": "_ZN4llvm11PassBuilder21registerCGSCCAnalysesE",
    "module_analyses": "_ZN4llvm11PassBuilder22registerModuleAnalysesE",
    "link_analyses": "_ZN4llvm11PassBuilder20crossRegisterProxiesE",
    "parse_passes": "_ZN4llvm11PassBuilder17parsePassPipelineERNS_11PassManagerINS_6ModuleE",
    "error_text": "_ZN4llvm8toStringB5cxx11ENS_5ErrorE",
    "run_passes": "_ZN4llvm11PassManagerINS_6ModuleENS_15AnalysisManagerIS1_JEEEJEE3runE",
    "stdout": "_ZN4llvm4outsEv",
    "stderr": "_ZN4llvm4errsEv",
    "print_module": "_ZNK4llvm6Module5printE",
    "flush": "_ZN4llvm11raw_ostream14flush_nonemptyEv",
}
_ANALYSES = ("loop_analyses", "function_analyses", "cgscc_analyses", "module_analyses")
_OBJECT_BYTES = 16384
_SEVERITY_OFFSET, _ERROR = 12, 0
_DIAGNOSTIC_STRING_OFFSETS = (16, 64, 96)


class _StringRef(ctypes.Structure):
    _fields_ = (("data", ctypes.c_char_p), ("size", ctypes.c_size_t))


class _BufferRef(ctypes.Structure):
    _fields_ = (("content", _StringRef), ("name", _StringRef))


class _Tuning(ctypes.Structure):
    _fields_ = (("opaque", ctypes.c_uint64 * 8),)


class _Returned(ctypes.Structure):
    """A C++ object as a result. It is too large for registers, so each ABI passes its address."""

    _fields_ = (("words", ctypes.c_size_t * 64),)


def _string(data: bytes) -> _StringRef:
    return _StringRef(data, len(data))


def _blank() -> "ctypes.Array[ctypes.c_char]":
    return ctypes.create_string_buffer(_OBJECT_BYTES)


def _blank_diagnostic() -> "ctypes.Array[ctypes.c_char]":
    """An SMDiagnostic, whose constructor is inline. Each empty string points into itself."""
    blank = _blank()
    for offset in _DIAGNOSTIC_STRING_OFFSETS:
        ctypes.c_size_t.from_buffer(blank, offset).value = ctypes.addressof(blank) + offset + 16
    return blank


class Opt:
    def __init__(self, libraries: list[ctypes.CDLL], functions: dict[str, Any]) -> None:
        """Each function is given as a library, a symbol that it exports, and a distance from it."""
        self._addresses = {}
        for key, place in functions.items():
            anchor = ctypes.cast(libraries[place["library"]][place["anchor"]], ctypes.c_void_p)
            self._addresses[key] = (anchor.value or 0) + place["distance"]
        # Done before any fork: none of it reads an option.
        self._context = _blank()
        self._call("new_context", self._context)
        handler_type = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
        self._handler = handler_type(self._on_diagnostic)
        self._call("on_diagnostic", self._context, self._handler, 0, 1)

    def _call(self, key: str, *arguments: Any, result: Any = ctypes.c_size_t) -> Any:
        values = [
            ctypes.c_size_t(value) if isinstance(value, int) else value for value in arguments
        ]
        function = ctypes.CFUNCTYPE(result)(self._addresses[key])
        function.argtypes = [type(value) for value in values]
        return function(*values)

    def _on_diagnostic(self, diagnostic: int, _: int) -> None:
        # LLVM 23 goes on after an error, and would print a module. Stop, as rustc and opt do.
        self._call("on_diagnostic", self._context, 0, 0, 1)
        self._call("diagnose", self._context, diagnostic)
        if ctypes.c_uint8.from_address(diagnostic + _SEVERITY_OFFSET).value == _ERROR:
            os._exit(1)
        self._call("on_diagnostic", self._context, self._handler, 0, 1)

    def run(self, request: Request) -> int:
        call, stderr = self._call, self._call("stderr")
        options = request.llvm_options
        call("parse_options", len(options), options, _string(b""), 0, 0, 0, 0)

        source = _BufferRef(_string(request.read()), _string(os.fsencode(request.input)))
        complaint = _blank_diagnostic()
        parsed = call("parse_ir", source, complaint, self._context, _blank(), 0, result=_Returned)
        if not (module := parsed.words[0]):
            call("print_parse_error", complaint, 0, stderr, 0, 1, 1)
            return 1
        if call("verify", module, stderr, 0, result=ctypes.c_bool):
            print(f"{request.input}: error: input module is broken!", file=sys.stderr)
            return 1

        tuning, builder = _Tuning(), _blank()
        call("new_tuning", ctypes.pointer(tuning))
        file_system = ctypes.pointer(call("file_system", result=_Returned))
        call("new_builder", builder, 0, tuning, _blank(), 0, file_system)
        call("register_enzyme", builder, int(request.as_in_clang))
        managers = [_blank() for _ in _ANALYSES]
        for key, manager in zip(_ANALYSES, managers, strict=True):
            call(key, builder, manager)
        call("link_analyses", builder, *managers, 0)

        passes, pipeline = _blank(), request.passes or b"verify"
        error = call("parse_passes", builder, passes, _string(pipeline), result=_Returned)
        if error.words[0] & ~1:
            text = call("error_text", ctypes.pointer(error), result=_Returned)
            cause = ctypes.string_at(text.words[0], text.words[1]).decode(errors="replace")
            print(f"error: {cause}", file=sys.stderr)
            return 1
        call("run_passes", passes, module, managers[-1], result=_Returned)
        if call("verify", module, stderr, 0, result=ctypes.c_bool):
            print("LLVM ERROR: Broken module found, compilation aborted!", file=sys.stderr)
            return 1
        self._print(module, request.output)
        return 0

    def _print(self, module: int, path: str) -> None:
        stdout = self._call("stdout")
        self._call("flush", stdout)
        if path != "-":
            os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666), 1)
        self._call("print_module", module, stdout, 0, 0, 0)
        self._call("flush", stdout)
        if path == "-" or not os.path.isfile(path):
            return
        # LLVM keeps a failed write to itself until exit. This one fails aloud on a full disk.
        size = os.lseek(1, 0, os.SEEK_CUR)
        os.write(1, b"\n")
        os.ftruncate(1, size)
