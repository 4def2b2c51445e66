import argparse
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base.errors import Exit, ToolchainError, UsageError
from harness.base.text import count
from harness.cli import common

if TYPE_CHECKING:
    from harness.gate.rules import Ruling
    from harness.model.results import Run


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_toolchain(parser)
    add = parser.add_argument
    add("--baseline", type=Path, metavar="FILE", help="the results of the last accepted toolchain")
    add("--update-baseline", action="store_true", help="accept this run, and make it the baseline")
    add(
        "--results",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="run nothing, and judge these results: one whole run, or all its shards",
    )
    common.add_selection(parser).add_argument(
        "--partial", action="store_true", help="do not miss tests that PATH or --filter leaves out"
    )
    common.add_options(common.add_judging(parser), "deny-skips")
    common.add_running(parser)
    common.add_reports(parser)
    parser.set_defaults(no_cache=True)


def main(args: argparse.Namespace) -> Exit:
    from harness.gate import baseline
    from harness.reports import comparison, terminal

    _check_usage(args)
    old = baseline.read(args.baseline, may_be_missing=args.update_baseline)
    run = baseline.read_results(args.results) if args.results else _run(args)
    run = replace(run, deny_skips=run.deny_skips or args.deny_skips)
    if args.shard:
        common.write_reports(run, args)
        print(
            f"{terminal.tally(run)}\nnot judged yet: give every shard to `harness gate --results`"
        )
        return Exit.OK

    ruling = _rule(old, run, args)
    if args.update_baseline:
        try:
            ruling = _update(ruling, old, args)
        except (UsageError, OSError):
            common.write_reports(run, args, ruling)
            raise
    print(comparison.render(ruling, colour=terminal.wants_colour(), verbose=args.verbose))
    common.write_reports(run, args, ruling)
    common.tell_github(run, args, ruling)
    return ruling.status


def _check_usage(args: argparse.Namespace) -> None:
    named = args.toolchain or os.environ.get("HARNESS_TOOLCHAIN")
    faults = {
        "give --toolchain: the gate does not fall back on a default": not (named or args.results),
        "--update-baseline needs --baseline FILE": args.update_baseline and not args.baseline,
        "--partial judges a part, which cannot become the baseline": (
            args.partial and args.update_baseline
        ),
        "--results runs nothing, so it takes no PATH, --toolchain, --filter or --shard": (
            args.results and (args.paths or args.toolchain or args.filter or args.shard)
        ),
        "a shard is not judged alone: give --json FILE here, and --baseline to "
        "`harness gate --results` with all the shards": (
            args.shard and (args.baseline or not args.json)
        ),
    }
    for message, at_fault in faults.items():
        if at_fault:
            raise UsageError(message)
    common.refuse_to_overwrite([args.baseline], [args.json, args.junit, args.html])


def _run(args: argparse.Namespace) -> "Run":
    from harness import doctor
    from harness.reports import github
    from harness.runner import Runner, settings_for

    selected, shard = common.select(args)
    try:
        report = doctor.examine(args.toolchain, settings_for(selected))
        print(examined := doctor.render(report), end="\n\n")
    except ToolchainError as error:
        examined, unusable = str(error), error
    else:
        if report.usable and report.toolchain:
            runner = Runner(report.toolchain, common.options(args))
            runner.prepare(selected)
            return common.run_with_progress(runner, selected, args, shard)
        unusable = ToolchainError(f"gate failed: `{report.name}` cannot differentiate")
    if common.on_github(args):
        title = "gate failed: the toolchain cannot be used"
        github.publish(
            [github.command("error", examined, title=title)], github.trouble(title, examined)
        )
    raise unusable


def _rule(old: "Run | None", run: "Run", args: argparse.Namespace) -> "Ruling":
    from harness.gate import baseline, compare, rules

    unselected = baseline.left_out(old, run, args.filter) if old else set()
    found = compare.compare(baseline.without(old, unselected) if old and args.partial else old, run)
    if unselected:
        advice = "" if args.partial else "; --partial judges the rest alone"
        found = replace(found, warnings=(*found.warnings, _leaves_out(unselected) + advice))
    return rules.of_gate(found)


def _update(ruling: "Ruling", old: "Run | None", args: argparse.Namespace) -> "Ruling":
    from harness.gate import baseline, rules
    from harness.model import results

    run = ruling.comparison.new
    if not rules.exercised_enzyme(run):
        return replace(ruling, conclusion=f"{ruling.conclusion}; the baseline is not updated")
    if old and (unselected := baseline.left_out(old, run, args.filter)):
        remedy = f"run them too, or delete {args.baseline} to start afresh"
        raise UsageError(f"the baseline is not updated: {_leaves_out(unselected)}; {remedy}")
    results.write_run(run, args.baseline)
    return rules.accepted(ruling)


def _leaves_out(ids: set[str]) -> str:
    return f"the selection leaves out {count(len(ids), 'test')} of the baseline"
