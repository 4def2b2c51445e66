"""A compiletest-style regression harness for compilers that differentiate."""

import sys

from harness import _moved

__version__ = "0.1.0"

sys.meta_path.insert(0, _moved.Finder())
