"""What the linker needs for a module beyond the C library, judged by what that declares."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.base import process
from harness.base.command import Command
from harness.toolchains import conda
from harness.toolchains.model import Toolchain

_CXX_SYMBOL = re.compile(rb"@(?:_Z|__cxa_|__gxx_)")
_CXX_LIBRARY = "-lc++" if sys.platform == "darwin" else "-lstdc++"
_LOCAL_IMPORT = re.compile(rb"^(?:declare|@\S+ = external) dso_local ", re.M)
# Enzyme has rules for these. OpenBLAS has none with 64-bit integers, whose names end in `64_`.
_BLAS_SYMBOL = re.compile(
    rb"^declare [^@\n]*@(?:cblas_[a-z]+2?|[sdcz](?:dot|axpy|scal|copy|nrm2|asum|ger|lacpy|potr[fs]"
    rb"|(?:ge|sy|tr|sp)(?:mv|mm|rk|sm))_)\(",
    re.M,
)


def cxx_library(ir: bytes) -> list[str]:
    return [_CXX_LIBRARY] if _CXX_SYMBOL.search(ir) else []


def position_flags(ir: bytes) -> list[str]:
    """IR that was not compiled to be position-independent takes a library's symbols for its own."""
    return ["-no-pie"] if sys.platform == "linux" and _LOCAL_IMPORT.search(ir) else []


def blas(toolchain: Toolchain, ir: bytes, given: Sequence[str | Path]) -> list[str]:
    """The machine's OpenBLAS, or else conda-forge's. Nothing if the test names a BLAS itself."""
    if not _BLAS_SYMBOL.search(ir) or any(re.search("blas|mkl", Path(w).name) for w in given):
        return []
    if sys.platform == "darwin":
        return ["-framework", "Accelerate"]
    asked = Command((str(toolchain.cc), "-print-file-name=libopenblas.so"))
    if process.run(asked).stdout.startswith("/"):
        return ["-lopenblas"]
    folder = conda.environment(conda.OPENBLAS) / "lib"
    return [str(folder / "libopenblas.so.0"), "-Xlinker", f"-rpath={folder}"]
