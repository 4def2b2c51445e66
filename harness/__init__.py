"""A compiletest-style regression harness for compilers that differentiate."""

__version__ = "0.1.0"
