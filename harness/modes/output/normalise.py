"""Taking out of a compiler's output what differs between machines, as compiletest does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_BACKSLASHED = re.compile(
    r"\$(?:DIR|SRC_DIR|TEST_BUILD_DIR|BUILD_DIR|LIB_DIR)(?:\\[\w.' -]+)+|(?:\\[\w.'-]+)+"
)
_UP_TO_EXTENSION = re.compile(r"\$.*|.*[^\\]\.[^\W\d_]")
_LIBRARY_POSITION = re.compile(r"(SRC_DIR.+):\d+:\d+(?:: \d+:\d+)?")
_LONG_TYPE_FILE = re.compile(r"(\$TEST_BUILD_DIR/[^.]+\.long-type-)\d+\.txt")
_THREAD_ID = re.compile(r"(thread '.*?') \((?:rtid )?\d+\) panicked")
_ANNOTATION = re.compile(r"//(?:\[.*\])?~.*")
_CRATE_HASH = r"Cs[0-9a-zA-Z]+_"
_BACK_REFERENCE = r"B[0-9a-zA-Z]_"
_DRAWN_POINTER = re.compile(
    r"╾─*a(?:lloc)?([0-9]+)((?:\+0x[0-9a-f]+)?(?:<imm>)?)(?: \([0-9]+ ptr bytes\))?─*╼"
)
_ALLOCATION = re.compile(r"\balloc([0-9]+)\b")


@dataclass(frozen=True)
class Normaliser:
    # From a folder to the name that stands for it.
    folders: Mapping[str, str]
    # The output is JSON, in whose strings newlines are to be readable.
    is_json: bool = False
    # Rust 1.99 gave up telling allocations apart.
    numbers_allocations: bool = True

    def __call__(self, text: str) -> str:
        # The longest first: the build folder may lie among the tests, or the other way round.
        for folder in sorted(self.folders, key=len, reverse=True):
            spelt = re.sub(r'[\\"]', r"\\\g<0>", folder) if self.is_json else folder
            text = text.replace(spelt, self.folders[folder])
        if self.is_json:
            text = text.replace("\\n", "\n")
        text = _LIBRARY_POSITION.sub(r"\1:LL:COL", text)
        text = _BACKSLASHED.sub(_with_slashes, text.replace("\\\\", "\\"))
        text = _LONG_TYPE_FILE.sub(r"\1$LONG_TYPE_HASH.txt", text.replace("\r\n", "\n"))
        text = _THREAD_ID.sub(r"\1 ($TID) panicked", text)
        text = _without_annotations(text.replace("\t", "\\t"))
        if re.search(f"(?m)^(?>.*?_R).*?{_CRATE_HASH}", text):
            text = re.sub(_CRATE_HASH, "CsCRATE_HASH_", text)
        if re.search(rf"\(_R.*?{_BACK_REFERENCE}", text):
            text = re.sub(_BACK_REFERENCE, "B<REF>_", text)
        return self._renumber_allocations(text)

    def _renumber_allocations(self, text: str) -> str:
        numbers: dict[str, int] = {}

        def name(found: re.Match[str]) -> str:
            number = numbers.setdefault(found[1], len(numbers))
            return f"ALLOC{number}" if self.numbers_allocations else "ALLOC$ID"

        text = _DRAWN_POINTER.sub(lambda found: f"╾{name(found)}{found[2]}╼", text)
        return _ALLOCATION.sub(name, text)


def _with_slashes(found: re.Match[str]) -> str:
    """It is a Windows path if it starts at a known folder, or as far as it has an extension."""
    end = path.end() if (path := _UP_TO_EXTENSION.match(found[0])) else 0
    return found[0][:end].replace("\\", "/") + found[0][end:]


def _without_annotations(text: str) -> str:
    """Each goes with all the white space before it."""
    *annotated, rest = _ANNOTATION.split(text)
    return "".join(part.rstrip() for part in annotated) + rest
