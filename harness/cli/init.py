import argparse
from pathlib import Path

from harness.base.errors import Exit

_FIRST_TEST = """\
//@ autodiff: Enable
//@ opt-level: 0 3
//@ edition: 2021
//@ execute
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

// `d_wave(x, seed)` returns `wave(x)` and its slope times `seed`.
#[autodiff_reverse(d_wave, Active, Active)]
#[inline(never)]
fn wave(x: f64) -> f64 {
    x * x.sin()
}

// The derivative of a sine is a cosine, which `wave` itself never calls.
// CHECK: call {{.*}}@llvm.{{cos|sincos}}.f64

fn main() {
    let (value, slope) = d_wave(black_box(0.0), 1.0);
    assert_eq!((value, slope), (0.0, 0.0));
}
"""
_FILES = {
    "harness.yaml": """\
# Settings for the tests below this folder.
# default-toolchain: +nightly
checks: [lint-ir]
""",
    "lit.cfg.py": """\
from harness.lit_format import configure

configure(config, lit_config, __file__)  # noqa: F821 (lit defines them)
""",
    "conftest.py": 'pytest_plugins = ["harness.pytest_plugin"]\n',
    "suites/codegen/first.rs": _FIRST_TEST,
}
# What an existing file must hold for its front to work.
_NEEDED = {"lit.cfg.py": "harness.lit_format", "conftest.py": "harness.pytest_plugin"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="default: here"
    )
    parser.epilog = "No existing file is changed."


def main(args: argparse.Namespace) -> Exit:
    import os
    import shlex
    import textwrap

    from harness.base import files
    from harness.base.text import for_log

    for name, content in _FILES.items():
        path = args.folder / name
        if not os.path.lexists(path):
            files.write_atomically(path, content)
            said = f"wrote {path}"
        elif name in _NEEDED and _NEEDED[name] not in files.read_text(path):
            said = f"kept  {path}; add to it:\n{textwrap.indent(content.rstrip(), '    ')}"
        else:
            said = f"kept  {path}"
        print(for_log(said))
    suites = for_log(shlex.quote(str(args.folder / "suites")))
    print(f"\nRun it with any of:\n  harness run {suites}\n  lit {suites}\n  pytest {suites}")
    return Exit.OK
