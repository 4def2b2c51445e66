import argparse
import os
from pathlib import Path

from harness.base.errors import Exit, FileError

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
_FRONTS = {
    "lit.cfg.py": """\
from harness.lit_format import configure

configure(config, lit_config, __file__)  # noqa: F821 (lit defines them)
""",
    "conftest.py": 'pytest_plugins = ["harness.pytest_plugin"]\n',
}
_SETTINGS = "# Settings for the tests below this folder.\n# default-toolchain: +nightly\n"
_FILES = {
    "harness.yaml": f"{_SETTINGS}checks: [lint-ir]\n",
    **_FRONTS,
    "suites/codegen/first.rs": _FIRST_TEST,
}
# With no suites, a bare `harness run` checks the package.
_FOR_A_PACKAGE = {"harness.yaml": _SETTINGS, **_FRONTS}
# What an existing file must hold for its front to work.
_NEEDED = {"lit.cfg.py": "harness.lit_format", "conftest.py": "harness.pytest_plugin"}
_VARIABLE = "${{ vars.HARNESS_SOURCE }}"
_WORKFLOW = Path(__file__).with_name("derivatives.yml")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="default: here")
    add("--workflow", action="store_true", help="for a package, also a nightly GitHub workflow")
    add("--suites", action="store_true", help="a first test in suites/, even in a package")
    parser.epilog = "No existing file is changed."


def main(args: argparse.Namespace) -> Exit:
    import shlex

    from harness.base.text import for_log

    manifest = args.folder / "Cargo.toml"
    if args.workflow and not manifest.is_file():
        raise FileError(manifest, None, "no such file, and --workflow is for a Cargo package")
    is_package = manifest.is_file() and not args.suites
    for name, content in (_FOR_A_PACKAGE if is_package else _FILES).items():
        _write(args.folder / name, content)
    if args.workflow:
        _write_workflow(manifest)
    tests = for_log(shlex.quote(str(manifest if is_package else args.folder / "suites")))
    print(f"\nRun it with any of:\n  harness run {tests}\n  lit {tests}\n  pytest {tests}")
    if is_package:
        print("To use std::autodiff from stable Rust:\n  harness exec -- cargo test")
    return Exit.OK


def _write(path: Path, content: str) -> None:
    import textwrap

    from harness.base import files
    from harness.base.text import for_log

    if not os.path.lexists(path):
        files.write_atomically(path, content)
        said = f"wrote {path}"
    elif path.name in _NEEDED and _NEEDED[path.name] not in files.read_text(path):
        said = f"kept  {path}; add to it:\n{textwrap.indent(content.rstrip(), '    ')}"
    else:
        said = f"kept  {path}"
    print(for_log(said))


def _write_workflow(manifest: Path) -> None:
    """At the top of the repository, which is the only place where GitHub looks."""
    import json

    whole = Path(os.path.abspath(manifest))
    top = next((folder for folder in whole.parents if (folder / ".git").exists()), whole.parent)
    if "${{" in (inside := str(whole.relative_to(top))):
        raise FileError(manifest, None, "GitHub would take the `${{` in its path for an expression")
    source = _own_source()
    text = _WORKFLOW.read_text().replace("%SOURCE%", json.dumps(source or _VARIABLE))
    text = text.replace("%MANIFEST%", json.dumps(f"./{inside}", ensure_ascii=False))
    _write(Path(os.path.relpath(top), ".github/workflows", _WORKFLOW.name), text)
    if not source:
        print("      it needs HARNESS_SOURCE, the URL from which pip is to install the harness")


def _own_source() -> str | None:
    """The repository and commit that pip installed this from, without any password."""
    import json
    from importlib import metadata
    from urllib.parse import urlsplit

    try:
        origin = json.loads(
            metadata.distribution("autodiff-harness").read_text("direct_url.json") or "{}"
        )
    except metadata.PackageNotFoundError:
        return None
    url, control = urlsplit(origin.get("url", "")), origin.get("vcs_info")
    if not control or url.scheme != "https":
        return None
    public = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
    return f"{control['vcs']}+{public}@{control['commit_id']}"
