"""The worker's command line, which is a subset of `opt`'s and `llc`'s."""

import ctypes
import os
import sys

# With this, Enzyme adds itself to the `default` pipelines, as it does inside clang.
AS_IN_CLANG = "-as-in-clang"
# These ask for what the worker does anyway.
_SWITCHES = ("S", "f", "disable-output")


class Request:
    """`[INPUT] [-o OUTPUT] [-S] [-passes=P] [-filetype=obj] [-O=N] [-tune=A,B] [LLVM OPTION...]`

    In any order, and with one dash or two. `-` stands for standard input and output.
    """

    def __init__(self, arguments: list[str]) -> None:
        self.input = self.output = "-"
        self.passes = b""
        self.wants_object = self.as_in_clang = False
        self.level = 2
        # The pipeline's tuning options to turn on, by their names in LLVM's C API.
        self.tuning: list[str] = []
        # LLVM's and Enzyme's own options.
        self.others: list[str] = []
        words, may_be_value = iter(arguments), False
        for word in words:
            name, has_value, value = word.lstrip("-").partition("=")
            if word == "-" or not word.startswith("-"):
                if may_be_value and word != "-" and not ("." in word and not word[0].isdigit()):
                    self.others[-1] += f"={word}"
                else:
                    self.input = word
                may_be_value = False
                continue
            before = len(self.others)
            if name in ("o", "passes", "p") and not has_value:
                value = next(words, "")
            self._take(word, name, value)
            may_be_value = len(self.others) > before and not has_value

    def _take(self, word: str, name: str, value: str) -> None:
        if name == "o":
            self.output = value
        elif name == "disable-output":
            self.output = os.devnull
        elif name in ("passes", "p"):
            self.passes = os.fsencode(value)
        elif name in ("O0", "O1", "O2", "O3", "Os", "Oz"):
            self.passes = self.passes or f"default<{name}>".encode()
        elif (name, value) == ("filetype", "obj"):
            self.wants_object = True
        elif word == AS_IN_CLANG:
            self.as_in_clang = True
        elif name == "tune":
            self.tuning = value.split(",")
        elif name == "O" and value.isdecimal():
            self.level = int(value)
        elif name not in _SWITCHES:
            self.others.append(word)

    @property
    def llvm_options(self) -> "ctypes.Array[ctypes.c_char_p]":
        options = [b"worker", *map(os.fsencode, self.others)]
        return (ctypes.c_char_p * len(options))(*options)

    def read(self) -> bytes:
        if self.input == "-":
            return sys.stdin.buffer.read()
        with open(self.input, "rb") as file:
            return file.read()
