"""Naming the frames in libEnzyme that rustc's own backtrace leaves as offsets.

rustc asks the loader, which knows only exported functions. The worker reads the whole symbol
table, and a crash must get one signature from both.
"""

import mmap
import re
import struct
from functools import lru_cache

from harness.base import elf

_UNNAMED = re.compile(r"^(/[^()\n]*/libEnzyme[^()/\n]*)\(\+0x([0-9a-f]{1,16})\)(?= ?\[)", re.M)


def name_frames(output: str) -> str:
    """For output from this machine only: it opens the libraries that the frames name."""

    def named(frame: re.Match[str]) -> str:
        # A return address may lie just past its function.
        name = _function_at(frame[1], int(frame[2], 16) - 1)
        return f"{frame[1]}({name}+0x0)" if name else frame[0]

    return _UNNAMED.sub(named, output)


@lru_cache(maxsize=1024)
def _function_at(library: str, offset: int) -> str:
    try:
        with open(library, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as image:
            for name, start, size in elf.functions(image, elf.SYMBOL_TABLE):
                if start <= offset < start + size:
                    return elf.name_at(image, name).decode()
    except (OSError, ValueError, IndexError, struct.error):
        pass  # the frame stays unnamed
    return ""
