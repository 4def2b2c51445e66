"""`harness toolchain`: install, list or remove what is in the cache."""

import argparse
import contextlib
import os
import re
from pathlib import Path

from harness.base import limits
from harness.base.errors import Exit, UsageError, did_you_mean

_INSTALLABLE = (
    "nightly, nightly-YYYY-MM-DD, ci-COMMIT, a folder of tarballs, bundled, or enzyme-ad==VERSION"
)


def _triple(text: str) -> str:
    if not re.fullmatch(r"\w[\w.]{0,30}(-\w{1,30}){1,3}", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"takes the like of aarch64-apple-darwin, not `{text}`")
    return text


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    install = actions.add_parser("install", help="install into the cache, and print each name")
    install.add_argument("toolchains", nargs="+", metavar="T", help=_INSTALLABLE)
    install.add_argument(
        "--target",
        type=_triple,
        metavar="TRIPLE",
        help="the system that rustc runs on (default: this one); `harness doctor` audits any",
    )
    install.set_defaults(action=_install)
    actions.add_parser("list", help="show what is installed").set_defaults(action=_list)
    remove = actions.add_parser("remove", help="delete from the cache")
    remove.add_argument("names", nargs="*", metavar="NAME", help="as `list` shows it")
    remove.add_argument("--all", action="store_true", help="and the parts that `list` hides")
    remove.set_defaults(action=_remove)


def main(args: argparse.Namespace) -> Exit:
    args.action(args)
    return Exit.OK


def _install(args: argparse.Namespace) -> None:
    from harness import enzyme_env
    from harness.base.errors import ToolchainError
    from harness.model import config
    from harness.toolchains import bundled, dist, store

    for spec in args.toolchains:
        if spec == enzyme_env.BUNDLED or spec.startswith(bundled.ENZYME_PREFIX):
            if args.target:
                raise UsageError(f"--target is for Rust's artifacts; `{spec}` is for this machine")
            if problem := enzyme_env.resolve(spec, config.Config()).problem:
                raise ToolchainError(problem)
            print(spec, flush=True)
            continue
        source = spec if dist.is_name(spec) else os.path.abspath(os.path.expanduser(spec))
        if not dist.accepts(source):
            raise UsageError(f"cannot install `{spec}`. Give {_INSTALLABLE}.")
        sysroot = dist.install(source, args.target)
        store.announce(f"{sysroot.name} is installed in {sysroot}")
        print(sysroot.name, flush=True)


def _listed() -> dict[str, Path]:
    from harness.toolchains import store

    return {folder.name: folder for folder in store.installed() if not folder.name.startswith("_")}


def _list(args: argparse.Namespace) -> None:
    from harness.base.text import for_log
    from harness.toolchains import store

    sizes = {name: (folder, _size(folder)) for name, folder in _listed().items()}
    for name, (folder, size) in sizes.items():
        line = f"{name:<{max(map(len, sizes))}}  {limits.in_units(size):>10}  {_describe(folder)}"
        print(for_log(line.rstrip()))
    total = sum(size for _, size in sizes.values())
    store.announce(f"{limits.in_units(total) if sizes else 'no toolchain'} in {store.root()}")


def _describe(folder: Path) -> str:
    from harness.toolchains import conda, dist

    if receipt := dist.receipt(folder):
        return f"rustc {receipt.version} for {receipt.target}"
    if wheel := re.fullmatch("enzyme-ad-(.*)-py.*", folder.name):
        return f"the Enzyme of --toolchain enzyme-ad=={wheel[1]}"
    if folder.name.startswith("clang-"):
        return "compiles C and C++ tests"
    parts = {
        conda.RUST: "the rustc of --toolchain bundled",
        conda.OPENBLAS: "for IR, C and C++ that call BLAS",
        conda.LLVM: "FileCheck and llvm-reduce",
    }
    return parts.get(folder.name, "")


def _size(folder: Path) -> int:
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                status = os.lstat(os.path.join(parent, name))
                sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def _remove(args: argparse.Namespace) -> None:
    from harness.toolchains import store

    if args.all == bool(args.names):
        raise UsageError("give either the names of toolchains to remove, or --all")
    listed = _listed()
    chosen = [folder.name for folder in store.installed()] if args.all else []
    # Only what `list` shows can match, so no name can reach outside the cache.
    for name in args.names:
        wheels = [one for one in listed if one.startswith(f"{name.replace('==', '-')}-py")]
        if not (matching := [name] if name in listed else wheels):
            raise UsageError(
                f"`{name}` is not installed{did_you_mean(name, listed)}\n"
                "Nothing was removed. `harness toolchain list` shows the names."
            )
        chosen += matching
    for name in dict.fromkeys(chosen):
        store.remove(name)
        if name in listed:
            store.announce(f"removed {name}")
    store.sweep()
