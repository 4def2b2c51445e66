"""The functions in a 64-bit ELF file.

Read directly: LIEF needs gigabytes and many seconds for the enzyme-ad wheel's million symbols.
"""

import mmap
import struct
from collections.abc import Iterator

SYMBOL_TABLE, DYNAMIC_SYMBOL_TABLE = 2, 11
_FUNCTION = 2


def functions(image: mmap.mmap, table: int) -> Iterator[tuple[int, int, int]]:
    """Where each defined function's name lies in `image`, with its address and its size.

    A damaged file may raise IndexError or struct.error.
    """
    if image[:6] != b"\x7fELF\x02\x01":
        return
    start, count = struct.unpack_from("<Q12xH", image, 0x28)
    sections = list(struct.iter_unpack("<4xI16xQQI20x", image[start : start + 64 * count]))
    for _, offset, length, link in (section for section in sections if section[0] == table):
        names, symbols = sections[link][1], image[offset : offset + length]
        for name, info, section, address, size in struct.iter_unpack("<IBxHQQ", symbols):
            if section and info & 15 == _FUNCTION:
                yield names + name, address, size


def name_at(image: mmap.mmap, at: int) -> bytes:
    return image[at : image.find(b"\0", at)]
