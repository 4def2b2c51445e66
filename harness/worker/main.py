"""Loads what a spec names, then does one request or serves many."""

import ctypes
import json
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from harness.base.keeper import START_SECONDS
from harness.base.keeper import serve as serve
from harness.worker.request import Request


def main(spec_path: str, arguments: list[str]) -> NoReturn:
    if arguments == ["serve"]:
        signal.alarm(START_SECONDS)
    with open(spec_path, "rb") as file:
        spec = json.load(file)
    try:
        libraries = [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in spec["libraries"]]
        if spec["backtrace"]:
            ctypes.CDLL(spec["backtrace"]).print_backtrace_on_signals()
    except OSError as error:
        sys.exit(f"error: failed to load our autodiff backend: {error}")
    tool: Callable[[Request], int]
    if spec["functions"]:
        from harness.worker.opt import Opt

        tool = Opt(libraries, spec["functions"]).run
    else:
        from harness.worker.backend import Backend

        tool = Backend(libraries[0]).run
    # Python ignores these, and a write past a full disk or a closed pipe would go unseen.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    if arguments == ["serve"]:
        arguments = serve()
    try:
        status = tool(Request(arguments))
    except OSError as error:
        print(f"error: {error.filename or 'the output'}: {error.strerror}", file=sys.stderr)
        status = 1
    # LLVM's destructors are slow, and were never meant to run inside Python.
    os._exit(status)
