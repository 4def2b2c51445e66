"""harness.yaml: the settings for the tests below it. The nearest file wins; `checks` add up."""

import os
import re
from pathlib import Path

from harness.base import memo
from harness.base.errors import FileError
from harness.model.registry import Extra, Mode
from harness.model.settings import CHANNELS, MATCHERS, Config, ToolchainEntry

__all__ = [
    "CHANNELS",
    "FILE_NAME",
    "MATCHERS",
    "Config",
    "Extra",
    "Mode",
    "ToolchainEntry",
    "load",
    "read",
]

FILE_NAME = "harness.yaml"
# Another case, a slip in either part, a hidden name, or what an editor adds to a new file.
_NEAR_MISS = re.compile(
    r"(?<=/)[._ ]?(?:autodiff[-_])?([harnes]{6,8}) ?(?:\.y[aml]{2,4}){1,2}(?:\.txt)? ?(?=/)", re.I
)


def read(folder: Path) -> Config | None:
    """The harness.yaml in `folder` itself. Raises FileError for a bad one."""
    path = folder / FILE_NAME
    _refuse_near_misses(folder)
    if not os.path.lexists(path):
        return None

    def parse() -> Config:
        from harness.model import config_file

        return config_file.parse(path)

    # Importing the YAML parser takes longer than the rest of a cached run.
    topic = f"config for {Path.home()} by {memo.harness_fingerprint()}"
    return memo.remember(topic, [path], Config, parse)


def load(*folders: Path) -> Config:
    """The settings that hold in the first of `folders`, with the others' to fall back on."""
    config = Config()
    for start in folders or (Path(),):
        start = Path(os.path.abspath(start))
        for folder in (start, *start.parents):
            if outer := read(folder):
                config = config.under(outer)
    return config


def _refuse_near_misses(folder: Path) -> None:
    """Passing over such a file would drop its checks in silence."""
    try:
        names = os.listdir(folder)
    except OSError:
        return
    for found in _NEAR_MISS.finditer("/".join(["", *names, ""])):
        if found[0] != FILE_NAME and len(set(found[1].lower())) >= 5:
            raise FileError(
                folder / found[0], None, f"settings are read only from `{FILE_NAME}`; rename it"
            )
