import argparse
import math
from pathlib import Path

from harness.base.errors import Exit, UsageError
from harness.cli import common


def _ratio(text: str) -> float:
    try:
        if 1 <= (ratio := float(text)) < math.inf:
            return ratio
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"takes a ratio from 1, such as 1.2, not `{text}`")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--toolchains",
        nargs=2,
        required=True,
        metavar=("OLD", "NEW"),
        help=f"each is {common.TOOLCHAIN_HELP}",
    )
    add(
        "--rounds",
        type=common.whole_number(2),
        default=10,
        metavar="N",
        help="times of each case on each, after a warm-up (default: 10)",
    )
    add("--fail-above", type=_ratio, metavar="RATIO", help="exit 1 if the whole interval is above")
    add("-v", "--verbose", action="store_true", help="list every case")
    add("--json", type=Path, metavar="FILE", help="every time, and the ratio")
    add("--html", type=Path, metavar="FILE", help="a self-contained page with a plot")
    common.add_selection(parser, shard=False)
    common.add_judging(parser)
    parser.set_defaults(no_cache=True)


def main(args: argparse.Namespace) -> Exit:
    import json
    from dataclasses import replace

    from harness.base import codec, files
    from harness.gate.timing import measure
    from harness.reports import html, terminal, timing
    from harness.runner import Runner
    from harness.toolchains.store import announce

    def on_round(number: int) -> None:
        announce(f"round {number} of {args.rounds}" if number else "warming up")

    if not all(args.toolchains):
        raise UsageError("--toolchains: a name is empty")
    selected, _ = common.select(args)
    options = common.options(args)
    old, new = (Runner.for_cases(selected, replace(options, toolchain=t)) for t in args.toolchains)
    for side, runner in (("old", old), ("new", new)):
        print(side, terminal.describe_toolchain(runner.toolchain.info), flush=True)
    with old, new:
        measured = measure(old, new, selected, args.rounds, on_round)
    print(timing.render(measured, colour=terminal.wants_colour(), verbose=args.verbose))
    if args.json:
        files.write_atomically(args.json, json.dumps(codec.encode(measured), indent=2) + "\n")
    if args.html:
        files.write_atomically(args.html, html.render_timing(measured))
    if not measured.ratio:
        return Exit.NO_TEST_RAN
    if args.fail_above and measured.ratio.low is None:
        raise UsageError("--fail-above cannot be judged from so few times; raise --rounds")
    too_slow = args.fail_above and measured.ratio.low > args.fail_above
    return Exit.FAILED if too_slow else Exit.OK
