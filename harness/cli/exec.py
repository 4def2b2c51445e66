import argparse
import sys

from harness.base.errors import ToolchainError, UsageError
from harness.cli import common

# As a shell has them.
_NOT_FOUND, _NOT_RUNNABLE = 127, 126


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_toolchain(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND...")
    parser.usage = "harness exec [--toolchain T] -- COMMAND..."
    parser.epilog = (
        "RUSTC, RUSTDOC, CARGO and PATH lead to the toolchain, whose rustc adds -Zautodiff=Enable "
        "and fat LTO. The exit status is the command's."
    )


def main(args: argparse.Namespace) -> int:
    from pathlib import Path

    from harness import enzyme_env
    from harness.base import process
    from harness.base.text import for_log
    from harness.model import config
    from harness.pipelines import shims

    if not (argv := args.command[args.command[:1] == ["--"] :]):
        raise UsageError("no command; for example: harness exec -- cargo test")
    toolchain = enzyme_env.resolve(args.toolchain, config.load(Path()))
    if toolchain.problem or not toolchain.rustc:
        raise ToolchainError(toolchain.problem or f"`{toolchain.name}` has no rustc")
    command = process.Command(tuple(argv), shims.environment(toolchain))
    try:
        process.become(command)
    except OSError as error:
        print(for_log(f"harness: error: cannot run {argv[0]}: {error.strerror}"), file=sys.stderr)
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE
