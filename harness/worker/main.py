"""Loads what a spec names, then does one request or serves many."""

import ctypes
import json
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from harness.worker.request import Request

_NUMBER_BYTES = 12


def main(spec_path: str, arguments: list[str]) -> NoReturn:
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


def serve() -> list[str]:
    """Returns only in a fork, with its arguments. `base.children` has the other end."""
    import socket

    channel = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    while True:
        size, pipes, _, _ = socket.recv_fds(channel, _NUMBER_BYTES, 2)
        if not size:
            os._exit(0)
        request = channel.recv(int(size), socket.MSG_WAITALL)
        if (pid := os.fork()) == 0:
            break
        os.setpgid(pid, pid)
        for pipe in pipes:
            os.close(pipe)
        channel.sendall(b"%*d" % (_NUMBER_BYTES, pid))
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        channel.sendall(b"%*d" % (_NUMBER_BYTES, status))
    channel.close()
    for standard, pipe in enumerate(pipes, 1):
        os.dup2(pipe, standard)
        os.close(pipe)
    folder, *fields = os.fsdecode(request).split("\0")[:-1]
    os.chdir(folder)
    while change := fields.pop(0):
        name, is_set, value = change.partition("=")
        if is_set:
            os.putenv(name, value)
        else:
            os.unsetenv(name)
    return fields
