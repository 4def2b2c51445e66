import argparse
import datetime
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base.errors import Exit, FileError, UsageError
from harness.cli import common

if TYPE_CHECKING:
    from harness.cases import Case


def _date(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text.removeprefix("nightly-"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"takes a date as YYYY-MM-DD, not `{text}`") from None


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("test", type=Path, metavar="TEST", help="one test file")
    add("--toolchains", nargs="+", metavar="T", help=f"oldest first: {common.TOOLCHAIN_HELP}")
    add("--from", dest="first", type=_date, metavar="DATE", help="the oldest nightly")
    add("--to", dest="last", type=_date, metavar="DATE", help="the newest nightly")
    add(
        "--signature",
        default="",
        metavar="TEXT",
        help="follow the failure whose signature holds this (default: the one at an end)",
    )
    add("--filter", type=common.pattern, metavar="REGEX", help="only cases whose id holds a match")
    add(
        "--repeat",
        type=common.whole_number(1),
        default=1,
        metavar="N",
        help="run each step N times; one failure counts",
    )
    add("--discard", action="store_true", help="remove each nightly that it installs, once tried")
    add("--json", type=Path, metavar="FILE", help="the finding")
    common.add_judging(parser)
    parser.set_defaults(no_cache=True)


def main(args: argparse.Namespace) -> Exit:
    import json

    from harness.base import codec, files
    from harness.gate.bisect import Search, Sighting
    from harness.gate.probe import Prober
    from harness.reports import bisection, terminal

    toolchains, cases = _toolchains(args), _cases(args)
    prober = Prober(cases, common.options(args), args.discard)

    def probe(name: str, ids: Sequence[str]) -> Mapping[str, Sighting]:
        sightings = prober.look(name, ids)
        alike = len(set(sightings.values())) == 1
        for test in ids[:1] if alike else ids:
            print(bisection.step(sightings[test], "" if alike else test), flush=True)
        return sightings

    search = Search(toolchains, [case.id for case in cases], probe, args.signature)
    try:
        while search.step():
            pass
    finally:
        # After Ctrl-C or a fault too: the range so far is where to start again.
        print(bisection.render(search.finding, terminal.wants_colour()))
        if args.json:
            document = json.dumps(codec.encode(search.finding), indent=2)
            files.write_atomically(args.json, document + "\n")
    return Exit.OK


def _toolchains(args: argparse.Namespace) -> list[str]:
    if args.toolchains and not (args.first or args.last):
        if len(args.toolchains) < 2 or not all(args.toolchains):
            raise UsageError("--toolchains takes two names or more, the oldest first")
        return list(args.toolchains)
    if args.toolchains or not (args.first and args.last):
        raise UsageError("give either --toolchains, or both --from and --to")
    if args.first >= args.last:
        raise UsageError(f"--from {args.first} must be earlier than --to {args.last}")
    days = range((args.last - args.first).days + 1)
    return [f"nightly-{args.first + datetime.timedelta(day)}" for day in days]


def _cases(args: argparse.Namespace) -> "list[Case]":
    from harness import discovery

    if args.test.is_dir():
        raise FileError(args.test, None, "a folder; bisect takes one test file")
    cases = discovery.discover([args.test], common.options(args).mode)
    if error := cases[0].error:
        raise error
    if not (chosen := [case for case in cases if not args.filter or args.filter.search(case.id)]):
        ids = ", ".join(case.id for case in cases)
        raise UsageError(f"no id matches `{args.filter.pattern}`; the test has {ids}")
    return chosen
