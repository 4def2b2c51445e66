"""Which files a suite's lit configuration takes for tests, as far as reading it can tell.

A lit.cfg.py is never run: most need a build folder's lit.site.cfg.py first.
"""

import contextlib
import re
from functools import cache
from pathlib import Path

from harness.base import files, limits
from harness.base.errors import FileError

_ROOTS = ("lit.cfg.py", "lit.cfg")
_NEVER = ("Inputs", "Output")
_LITERAL = re.compile(r"(?m)^config\.(suffixes|excludes) *= *[\[{(]([^\]})]*)[\]})] *(?:#.*)?$")


def admits(path: Path) -> bool:
    settings: dict[str, list[str]] = {}
    for folder in path.parents:
        own, is_root = _read(folder)
        settings = own | settings
        name = path.parts[len(folder.parts)]
        if name in _NEVER or name in own.get("excludes", ()):
            return False
        if is_root:
            break
    return path.name.endswith(tuple(settings.get("suffixes", [""])))


@cache
def _read(folder: Path) -> tuple[dict[str, list[str]], bool]:
    """The lists that its configuration assigns, and whether it is the top of a suite."""
    for name in (*_ROOTS, "lit.local.cfg"):
        with contextlib.suppress(FileError):
            text = files.read_text(folder / name, limits.CONFIG_BYTES)
            lists = {
                key: re.findall(r"""["'](.*?)["']""", items)
                for key, items in _LITERAL.findall(text)
                # It is mentioned again where it is added to.
                if text.count(f"config.{key}") == 1
            }
            return lists, name in _ROOTS
    return {}, False
