"""`harness doctor`: whether a toolchain can differentiate, and if not, why."""

import argparse
from pathlib import Path

from harness.base import limits
from harness.base.errors import Exit
from harness.cli import common


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_toolchain(parser)
    parser.add_argument(
        "--files-only",
        action="store_true",
        help="run nothing, and exit 0 if the files show no fault: for another system's artifact",
    )
    parser.add_argument(
        "--timeout",
        type=common.seconds,
        metavar="SECONDS",
        help=f"for each process (default: {limits.DOCTOR_SECONDS:g} to differentiate, "
        f"{limits.PROBE_SECONDS:g} to link)",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the findings here")


def main(args: argparse.Namespace) -> Exit:
    from harness import doctor
    from harness.base import files
    from harness.model import config

    if args.files_only:
        report = doctor.audit(args.toolchain, config.load())
    else:
        report = doctor.examine(args.toolchain, config.load(), args.timeout)
    print(doctor.render(report), flush=True)
    if args.json:
        files.write_atomically(args.json, doctor.as_json(report))
    sound = not report.faults if args.files_only else report.usable
    return Exit.OK if sound else Exit.TOOLCHAIN
