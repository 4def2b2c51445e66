"""harness.yaml: the settings for the tests below it. The nearest file wins; `checks` add up."""

import os
from pathlib import Path

from harness.base import memo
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


def read(folder: Path) -> Config | None:
    """The harness.yaml in `folder` itself. Raises FileError for a bad one."""
    path = folder / FILE_NAME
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
