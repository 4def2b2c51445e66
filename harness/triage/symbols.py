"""Naming the frames in libEnzyme that rustc's own backtrace leaves as offsets.

rustc asks the loader, which knows only exported functions. The worker reads the whole symbol
table, and a crash must get one signature from both.
"""

import mmap
import re
import struct
from collections.abc import Iterator
from functools import lru_cache

_UNNAMED = re.compile(r"^(/[^()\n]*/libEnzyme[^()/\n]*)\(\+0x([0-9a-f]{1,16})\)(?= ?\[)", re.M)
_SYMBOL_TABLE, _FUNCTION = 2, 2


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
            for name, start, size in _functions(image):
                if start <= offset < start + size:
                    return image[name : image.find(b"\0", name)].decode()
    except (OSError, ValueError, IndexError, struct.error):
        pass  # the frame stays unnamed
    return ""


def _functions(image: mmap.mmap) -> Iterator[tuple[int, int, int]]:
    """Where each function's name lies in a 64-bit ELF file, with its address and its size."""
    if image[:6] != b"\x7fELF\x02\x01":
        return
    headers, count = struct.unpack_from("<Q12xH", image, 0x28)
    sections = [struct.unpack_from("<4xI16xQQI", image, headers + 64 * i) for i in range(count)]
    for kind, start, length, strings in sections:
        if kind == _SYMBOL_TABLE:
            for name, info, *extent in struct.iter_unpack("<IB3xQQ", image[start : start + length]):
                if info & 15 == _FUNCTION:
                    yield sections[strings][1] + name, extent[0], extent[1]
