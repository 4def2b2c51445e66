"""The worker's command line, which is a subset of `opt`'s and `llc`'s."""

import ctypes
import os


class Request:
    """`INPUT -o OUTPUT [-S] [-passes=P] [-filetype=obj] [-O=N] [-tune=A,B] [LLVM OPTION...]`"""

    def __init__(self, arguments: list[str]) -> None:
        self.input, _, self.output, *rest = arguments
        self.passes = b""
        self.wants_object = False
        self.level = 2
        # The pipeline's tuning options to turn on, by their names in LLVM's C API.
        self.tuning: list[str] = []
        options = [b"worker"]
        for argument in rest:
            name, _, value = argument.partition("=")
            if name == "-passes":
                self.passes = os.fsencode(value)
            elif argument == "-filetype=obj":
                self.wants_object = True
            elif name == "-tune":
                self.tuning = value.split(",")
            elif name == "-O":
                self.level = int(value)
            elif argument != "-S":
                options.append(os.fsencode(argument))
        self.llvm_options = (ctypes.c_char_p * len(options))(*options)

    def read(self) -> bytes:
        with open(self.input, "rb") as file:
            return file.read()
