"""`harness reduce`: from a failing test to a small one and a bug report."""

import argparse
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base import limits
from harness.base.errors import Exit, FileError, UsageError
from harness.cli import common

if TYPE_CHECKING:
    from harness.cases import Case


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("test", type=Path, metavar="TEST", help="a test or a Cargo.toml that fails")
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="DIR",
        help="for the reduced tests, reproduce.sh and report.md",
    )
    common.add_toolchain(parser)
    add("--filter", type=common.pattern, metavar="REGEX", help="default: the first case that fails")
    add("--derivative", default="", metavar="NAME", help="default: the first one that fails")
    common.add_options(parser, "mode", "execute", "gradcheck", "timeout")
    add("-j", "--jobs", type=common.whole_number(1), metavar="N", help="probes at once")
    add(
        "--budget",
        type=common.seconds,
        default=limits.REDUCE_SECONDS,
        metavar="SECONDS",
        help=f"for shrinking (default: {limits.REDUCE_SECONDS:g})",
    )
    add("--llvm-reduce", type=Path, metavar="FILE", help="default: the toolchain's, or LLVM 22's")
    common.add_package_options(parser)


def main(args: argparse.Namespace) -> Exit:
    import tempfile
    from dataclasses import replace

    from harness import scheduler
    from harness.reduce import catching, session
    from harness.reports import terminal
    from harness.runner import Runner

    cases = _cases(args)
    if args.output.exists() and not args.output.is_dir():
        raise FileError(args.output, None, "not a folder")
    if args.llvm_reduce and not args.llvm_reduce.is_file():
        raise FileError(args.llvm_reduce, None, "no such program")
    with (
        tempfile.TemporaryDirectory(prefix="harness-reduce-") as scratch,
        Runner.for_cases(cases, replace(common.options(args), build_dir=Path(scratch))) as runner,
    ):
        _say(terminal.describe_toolchain(runner.toolchain.info))
        caught = catching.catch(runner, cases, vars(args).get("derivative", ""))
        jobs = vars(args).get("jobs") or scheduler.default_jobs()
        wishes = session.Wishes(args.output, args.budget, jobs, args.llvm_reduce)
        return session.Session(caught, wishes, _Terminal()).run()


def _cases(args: argparse.Namespace) -> "list[Case]":
    from harness.discovery import Finder
    from harness.model.registry import Mode

    test = args.test / "Cargo.toml" if (args.test / "Cargo.toml").is_file() else args.test
    if test.is_dir():
        raise FileError(test, None, "a folder; name one test")
    finder = Finder(common.options(args).mode)
    if not finder.place(test.absolute().parent):
        finder = Finder(Mode.CODEGEN)
    cases = finder.discover([test])
    if chosen := [case for case in cases if not args.filter or args.filter.search(case.id)]:
        return chosen
    ids = ", ".join(case.id for case in cases)
    raise UsageError(f"no id matches `{args.filter.pattern}`: {ids}")


class _Terminal:
    """Progress is one line that is rewritten on a terminal; elsewhere, a new one now and then."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._shown = float("-inf")
        self._on_terminal = sys.stderr.isatty()

    def progress(self, probes: int, size: str) -> None:
        if (now := time.monotonic()) - self._shown >= (0.2 if self._on_terminal else 3):
            self._shown = now
            line = f"{now - self._started:4.0f} s, probe {probes}: {size}"
            self._clear()
            print(line, end="" if self._on_terminal else "\n", file=sys.stderr, flush=True)

    def say(self, line: str) -> None:
        self._clear()
        _say(line)

    def _clear(self) -> None:
        if self._on_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _say(line: str) -> None:
    from harness.base.text import for_log

    print(for_log(line), flush=True)
