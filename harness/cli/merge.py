import argparse
from pathlib import Path

from harness.base.errors import Exit
from harness.cli import common


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("shards", nargs="+", type=Path, metavar="SHARD.json", help="each shard's --json")
    add("-o", dest="json", type=Path, required=True, metavar="FILE", help="the whole run's results")
    add("--junit", type=Path, metavar="FILE", help="JUnit XML")
    add("--html", type=Path, metavar="FILE", help="a self-contained page")
    common.add_github(parser)


def main(args: argparse.Namespace) -> Exit:
    from harness.model import results
    from harness.running import shards

    run = shards.merge([(path, results.read_run(path)) for path in args.shards])
    common.report(run, args)
    return run.status
