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
    from harness.reduce.crash import Crash, Replay
    from harness.reduce.shrink import Shrinker


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("test", type=Path, metavar="TEST", help="a test that crashes or is refused")
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="DIR",
        help="for reduced.ll, reproduce.sh and report.md",
    )
    common.add_toolchain(parser)
    add("--filter", type=common.pattern, metavar="REGEX", help="default: the first case that fails")
    common.add_options(parser, "mode", "timeout")
    add(
        "--budget",
        type=common.seconds,
        default=limits.REDUCE_SECONDS,
        metavar="SECONDS",
        help=f"for shrinking (default: {limits.REDUCE_SECONDS:g})",
    )
    add("--llvm-reduce", type=Path, metavar="FILE", help="default: the toolchain's, or LLVM 22's")


def main(args: argparse.Namespace) -> Exit:
    import tempfile
    from dataclasses import replace

    from harness.reduce import crash, report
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
        caught = crash.catch(runner, cases)
        _say(f"{caught.job.case.id}: {caught.failure.summary}")
        _say(f"signature: {caught.failure.signature}")
        try:
            replay, ir = crash.replay(caught)
        except crash.NoReplay as why:
            _say(f"no module to reduce: {why}")
            _list(report.write_source(caught, str(why), args.output))
            return Exit.OK if isinstance(why, crash.BeforeEnzyme) else Exit.FAILED
        return _reduce(args, caught, replay, ir)


def _cases(args: argparse.Namespace) -> "list[Case]":
    from harness.discovery import Finder
    from harness.model.registry import Mode

    if args.test.is_dir():
        raise FileError(args.test, None, "a folder; name one test")
    finder = Finder(common.options(args).mode)
    if not finder.place(args.test.absolute().parent):
        finder = Finder(Mode.CODEGEN)
    cases = finder.discover([args.test])
    if chosen := [case for case in cases if not args.filter or args.filter.search(case.id)]:
        return chosen
    ids = ", ".join(case.id for case in cases)
    raise UsageError(f"no id matches `{args.filter.pattern}`: {ids}")


def _reduce(args: argparse.Namespace, caught: "Crash", replay: "Replay", ir: bytes) -> Exit:
    from harness.base.text import count
    from harness.reduce import crash, report, shrink

    progress = _Progress()
    shrinker = shrink.Shrinker(replay, ir, progress.show)

    def save(remark: str) -> str:
        sizes = f"{shrink.lines_of(ir)} lines of IR to {shrink.lines_of(shrinker.best)}"
        sentence = f"Reduced from {sizes} in {count(shrinker.probes, 'probe')}. {remark}"
        reduction = report.Reduction(caught, replay, shrinker.best, sentence)
        report.write_reduction(reduction, args.output.absolute())
        return sentence

    # From here on there is a reproducer, whatever becomes of the reduction.
    save("The reduction did not finish.")
    _say(f"the module alone fails in the same way; shrinking it for up to {args.budget:g} s")
    status = Exit.OK
    try:
        reducer = args.llvm_reduce or shrink.find_reducer(replay.toolchain)
        stopped = shrinker.shrink(reducer.absolute(), args.budget)
        remark = f"It stopped early: {stopped}. " if stopped else ""
        if shrinker.finish(lambda ir: report.as_test(replay, ir)):
            remark += "The result failed in the same way each time it was run afresh."
        else:
            remark += f"The result does not always fail: it did not in all of {crash.TRIES} runs."
        if shrinker.reducer_failed:
            status = Exit.FAILED
    except KeyboardInterrupt:
        remark, status = "It was interrupted; this is the best so far.", Exit.INTERRUPTED
    progress.clear()
    _say(save(remark))
    _list([args.output / name for name in (report.TEST, report.SCRIPT, report.REPORT)])
    return status


class _Progress:
    """One line that is rewritten on a terminal; elsewhere, a new one now and then."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._shown = float("-inf")
        self._on_terminal = sys.stderr.isatty()

    def show(self, shrinker: "Shrinker") -> None:
        from harness.reduce.shrink import lines_of

        if (now := time.monotonic()) - self._shown >= (0.2 if self._on_terminal else 3):
            self._shown = now
            line = f"{now - self._started:4.0f} s, probe {shrinker.probes}: "
            line += f"{lines_of(shrinker.best)} lines"
            self.clear()
            print(line, end="" if self._on_terminal else "\n", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._on_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _say(line: str) -> None:
    from harness.base.text import for_log

    print(for_log(line), flush=True)


def _list(paths: list[Path]) -> None:
    for path in paths:
        _say(f"wrote {path}")
