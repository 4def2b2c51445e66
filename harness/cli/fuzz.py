"""`harness fuzz`: random programs, in search of bugs that no test pins yet."""

import argparse
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base import limits
from harness.base.errors import Exit, FileError, ToolchainError, Unsupported
from harness.cli import common

if TYPE_CHECKING:
    from harness.fuzz.summary import Summary
    from harness.toolchains.model import Toolchain

PAGE = "report.html"
# The reports are written this often, so that a run that is killed leaves them too.
_SAVE_SECONDS = 15


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    where = f"for codegen/NAME.rs and {PAGE}; what it already holds is known"
    add("-o", "--output", type=Path, required=True, metavar="DIR", help=where)
    common.add_toolchain(parser)
    add("--seed", type=common.whole_number(0), metavar="N", help="default: a random one")
    lasting = f"stop drawing after this long (default: {limits.FUZZ_SECONDS:g}, without --programs)"
    add("--seconds", type=common.seconds, metavar="S", help=lasting)
    add("--programs", type=common.whole_number(1), metavar="N", help="stop after this many")
    known = "tests, or folders of them, whose bugs are not new"
    add("--known", type=Path, nargs="+", action="extend", default=[], metavar="PATH", help=known)
    add("-j", "--jobs", type=common.whole_number(1), metavar="N", help="default: cores")
    add("--json", type=Path, metavar="FILE", help="the summary, for scripts")
    common.add_options(parser, "timeout")


def main(args: argparse.Namespace) -> Exit:
    from harness import scheduler
    from harness.fuzz.campaign import Campaign, Plan
    from harness.reports import fuzz, terminal

    if args.output.exists() and not args.output.is_dir():
        raise FileError(args.output, None, "not a folder")
    common.refuse_to_overwrite(args.known, [args.json])
    plan = Plan(
        int.from_bytes(os.urandom(3)) if args.seed is None else args.seed,
        args.output,
        args.known,
        args.seconds or (math.inf if args.programs else limits.FUZZ_SECONDS),
        args.programs or math.inf,
        args.jobs or scheduler.default_jobs(),
        args.timeout or limits.FUZZ_TIMEOUT_SECONDS,
    )
    campaign = Campaign(toolchain := _toolchain(args), plan)
    _save(campaign.summary, args)
    print(f"{terminal.describe_toolchain(toolchain.info)}\nseed: {plan.seed}", flush=True)
    saved = (0, 0.0)

    def on_progress(summary: "Summary") -> None:
        nonlocal saved
        if (now := (len(summary.findings), summary.seconds // _SAVE_SECONDS)) != saved:
            saved = now
            _save(summary, args)
        show(summary)

    try:
        with fuzz.progress() as show:
            campaign.run(on_progress)
    except Unsupported as error:
        raise ToolchainError(str(error)) from None
    finally:
        _save(campaign.summary, args)
        print(fuzz.render(campaign.summary, terminal.wants_colour()))
    return campaign.summary.status


def _toolchain(args: argparse.Namespace) -> "Toolchain":
    from harness import enzyme_env, runner

    toolchain = enzyme_env.resolve(args.toolchain, runner.settings_for([]))
    if toolchain.problem:
        raise ToolchainError(toolchain.problem)
    if toolchain.rustc is None:
        raise ToolchainError(f"`{toolchain.name}` has no rustc, and the programs are Rust")
    if toolchain.backend is None:
        raise ToolchainError(f"to fuzz `{toolchain.name}` takes a shared libLLVM and a C compiler")
    return toolchain


def _save(summary: "Summary", args: argparse.Namespace) -> None:
    from harness.base import files
    from harness.reports.html import fuzz

    files.write_atomically(args.output / PAGE, fuzz.render(summary))
    if args.json:
        files.write_atomically(args.json, summary.as_json())
