"""The `harness` command.

Each subcommand is a module here with `configure(parser)` and `main(args) -> Exit`. Only the one
that was named is imported, and it imports the rest of the harness late, to keep start-up fast.
"""

import argparse
import io
import os
import signal
import sys
from importlib import import_module

from harness import __version__
from harness.base.errors import Exit, HarnessError, did_you_mean

COMMANDS = {
    "run": "run tests",
    "exec": "run a command, such as `cargo test`, with a rustc that differentiates",
    "init": "set up a Cargo package, or give a project its first test",
    "lint": "find mistakes in tests without compiling them",
    "doctor": "say whether a toolchain can differentiate, and if not, why",
    "toolchain": "install, list or remove toolchains",
    "triage": "name the failure in a log",
    "reduce": "shrink a failure into a test and a bug report",
    "fuzz": "find compiler bugs with random programs",
    "compare": "compare two results files, test by test",
    "timing": "compare the speed of two toolchains",
    "merge": "join the results of shards",
    "gate": "judge a toolchain against a baseline",
    "bisect": "find the toolchain that broke or fixed a test",
}

_EPILOG = """\
exit status: 0 all as expected, 1 a test failed or regressed, 2 bad usage or configuration,
3 unusable toolchain, 4 no test ran, 130 interrupted"""


def main(argv: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(
        prog="harness",
        description="Test compilers that differentiate: rustc -Zautodiff and the Enzyme plugin.",
        epilog=_EPILOG,
    )
    parser.add_argument("--version", action="version", version=f"harness {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    named = arguments[0] if arguments else "-"
    if named not in COMMANDS and not named.startswith("-"):
        parser.error(f"unknown command `{named}`{did_you_mean(named, COMMANDS)}")
    for name in [named] if named in COMMANDS else COMMANDS:
        summary = COMMANDS[name]
        description = f"{summary[0].upper()}{summary[1:]}."
        subparser = subparsers.add_parser(name, help=summary, description=description)
        if name == named:
            import_module(f"{__name__}.{name}").configure(subparser)
    args = parser.parse_args(arguments)

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        status = import_module(f"{__name__}.{named}").main(args)
        sys.stdout.flush()
        return int(status)
    except KeyboardInterrupt:
        return _complain("interrupted", Exit.INTERRUPTED)
    except HarnessError as error:
        return _complain(f"error: {error}", error.status)
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.INTERRUPTED
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _complain(f"error: {place}{error.strerror or error}", Exit.USAGE)


def _complain(message: str, status: Exit) -> int:
    from harness.base.text import for_log

    print(f"harness: {for_log(message)}", file=sys.stderr)
    return status
