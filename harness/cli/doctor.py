"""`harness doctor`: whether a toolchain can differentiate, and if not, why."""

import argparse
from pathlib import Path

from harness.cli import common
from harness.errors import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_toolchain(parser)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the findings here")


def main(args: argparse.Namespace) -> Exit:
    from harness import config, files
    from harness.toolchains import doctor

    report = doctor.examine(args.toolchain, config.load())
    print(doctor.render(report), flush=True)
    if args.json:
        files.write_atomically(args.json, doctor.as_json(report))
    return Exit.OK if report.usable else Exit.TOOLCHAIN
