"""The files that Rust code may name, in a string or with `mod`."""

import os
import re
from pathlib import Path

_STRING = re.compile(r'(?="([^"\n]{1,300})")')
_MODULE = re.compile(r"\bmod\s+(?:r#)?(\w+)\s*([;{])")


def in_code(path: Path, text: str) -> set[str]:
    folder = str(path.parent)
    words = set(_STRING.findall(text))
    names = {os.path.join(folder, word) for word in words}
    if modules := _MODULE.findall(text):
        # A module may be declared inside inline ones; each adds a folder to its path.
        bases = {folder, f"{folder}/{path.stem}"}
        for name, mark in modules:
            if mark == "{":
                bases |= {f"{base}/{name}" for base in bases if os.path.isdir(f"{base}/{name}")}
            else:
                names |= {f"{base}/{name}{end}" for base in bases for end in (".rs", "/mod.rs")}
        names |= {f"{base}/{word}" for base in bases for word in words if word.endswith(".rs")}
    return names
