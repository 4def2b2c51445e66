"""The options and the steps that several subcommands share."""

import argparse
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from harness.base import limits
from harness.base.errors import FileError
from harness.model import front_options
from harness.model.registry import Extra

if TYPE_CHECKING:
    from harness.cases import Case
    from harness.gate.rules import Ruling
    from harness.model.options import Options
    from harness.model.results import Run, Shard
    from harness.runner import Runner

T = TypeVar("T")

TOOLCHAIN_HELP = front_options.TABLE["toolchain"].help


def _for_argparse(read: Callable[[str], T]) -> Callable[[str], T]:
    def parse(text: str) -> T:
        try:
            return read(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse


def whole_number(least: int) -> Callable[[str], int]:
    return _for_argparse(front_options.whole_number(least))


def seconds(text: str) -> float:
    return _for_argparse(limits.parse_seconds)(text)


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"`{text}` is no regular expression: {error}") from None


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch("([0-9]{1,9})/([0-9]{1,9})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"takes I/N with I from 1 to N, not `{text}`")
    return int(found[1]), int(found[2])


def add_toolchain(parser: argparse.ArgumentParser) -> None:
    add_options(parser, "toolchain")


def add_options(parser: "argparse._ActionsContainer", *names: str) -> None:
    """Those of a run's options that are named, from the table."""
    for name in names:
        option = front_options.TABLE[name]
        if option.metavar:
            read = _for_argparse(option.read)
            action = "extend" if option.adds else "store"
            parser.add_argument(
                f"--{name}", action=action, type=read, metavar=option.metavar, help=option.help
            )
        else:
            parser.add_argument(f"--{name}", action="store_true", help=option.help)


def add_selection(
    parser: argparse.ArgumentParser, *, shard: bool = True
) -> "argparse._ArgumentGroup":
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="tests or folders (default: suites, or .)",
    )
    group = parser.add_argument_group("which tests")
    group.add_argument("--filter", type=pattern, metavar="REGEX", help="only ids that hold a match")
    if shard:
        group.add_argument("--shard", type=_shard, metavar="I/N", help="only part I of N")
    return group


def add_judging(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("how they are judged")
    add_options(group, "mode", *Extra, "strict", "filecheck", "channel", "timeout")
    add_package_options(parser)
    return group


def add_package_options(parser: argparse.ArgumentParser) -> None:
    add_options(parser.add_argument_group("for a Cargo package"), *front_options.FOR_PACKAGES)


def add_running(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("how they are run")
    add = group.add_argument
    add("-j", "--jobs", type=whole_number(1), metavar="N", help="cases at once (default: cores)")
    add_options(group, "retries", "repeat", "build-dir")
    add("-v", "--verbose", action="store_true", help="on a terminal too, list every case")
    return group


def add_reports(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reports")
    add = group.add_argument
    add("--json", type=Path, metavar="FILE", help="the results, for compare, merge and gate")
    add("--junit", type=Path, metavar="FILE", help="JUnit XML")
    add("--html", type=Path, metavar="FILE", help="a self-contained page")
    add_github(group)


def add_github(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument(
        "--github",
        action=argparse.BooleanOptionalAction,
        help="annotations and a step summary (default: on under GitHub Actions)",
    )


def options(args: argparse.Namespace) -> "Options":
    """From whichever of the shared options the subcommand has."""
    given = vars(args).get
    return front_options.assemble(
        {name: given(name.replace("-", "_")) for name in front_options.TABLE}
    )


def select(args: argparse.Namespace) -> "tuple[list[Case], Shard | None]":
    from harness import cases, discovery
    from harness.base.text import count
    from harness.running import shards
    from harness.running.history import History
    from harness.toolchains.store import announce

    finder = discovery.Finder(options(args).mode)
    selected = finder.discover(args.paths)
    if passed_over := finder.without_mode:
        first = cases.shown(passed_over[0])
        announce(f"passed over {count(len(passed_over), 'file')} with no mode, such as {first}")
    if args.filter:
        selected = [case for case in selected if args.filter.search(case.id)]
    if vars(args).get("failed"):
        selected = History(selected).failed()
    if vars(args).get("shard"):
        return shards.take(selected, *args.shard, options=options(args))
    return selected, None


def run_with_progress(
    runner: "Runner", selected: "Sequence[Case]", args: argparse.Namespace, shard: "Shard | None"
) -> "Run":
    """A run that is cut short is reported here, as far as it got, before its cause is raised."""
    from harness import scheduler
    from harness.reports import terminal

    print(terminal.describe_toolchain(runner.toolchain.info, runner.filecheck_label), flush=True)
    try:
        with runner, terminal.progress(len(selected), verbose=args.verbose) as show:
            return scheduler.run_all(
                runner,
                selected,
                jobs=args.jobs,
                on_result=show,
                fail_fast=vars(args).get("fail_fast", False),
                shard=shard,
            )
    except scheduler.CutShort as cut:
        report(cut.run, args)
        raise cut.cause from None


def report(run: "Run", args: argparse.Namespace) -> None:
    from harness.reports import terminal

    try:
        write_reports(run, args)
    finally:
        print(terminal.summary(run, terminal.wants_colour()))
    if run.denied_skips:
        print(f"the run fails: --deny-skips, and {run.denied_skips} skipped")
    tell_github(run, args)


def write_reports(run: "Run", args: argparse.Namespace, ruling: "Ruling | None" = None) -> None:
    from harness.base import files
    from harness.model import results

    if args.json:
        results.write_run(run, args.json)
    if args.junit:
        from harness.reports import junit

        files.write_atomically(args.junit, junit.render(run, ruling))
    if args.html:
        from harness.reports import html

        files.write_atomically(args.html, html.render(run, ruling))


def on_github(args: argparse.Namespace) -> bool:
    chosen: bool | None = vars(args).get("github")
    return os.environ.get("GITHUB_ACTIONS") == "true" if chosen is None else chosen


def tell_github(run: "Run", args: argparse.Namespace, ruling: "Ruling | None" = None) -> None:
    if on_github(args):
        from harness.reports import github

        github.publish(github.annotations(run, ruling), github.summary(run, ruling))


def refuse_to_overwrite(inputs: Sequence[Path | None], reports: Sequence[Path | None]) -> None:
    read = {os.path.realpath(path) for path in inputs if path}
    for path in filter(None, reports):
        if os.path.realpath(path) in read:
            raise FileError(path, None, "a report would overwrite this input; give it another name")
