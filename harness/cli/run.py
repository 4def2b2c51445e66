import argparse

from harness.base.errors import Exit, HarnessError
from harness.cli import common


class _NothingToRun(HarnessError):
    status = Exit.NO_TEST_RAN


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_toolchain(parser)
    which = common.add_selection(parser)
    which.add_argument("--failed", action="store_true", help="only those that failed last time")
    judging = common.add_judging(parser)
    common.add_options(judging, "deny-skips", "bless")
    running = common.add_running(parser)
    running.add_argument("--fail-fast", action="store_true", help="stop at the first failure")
    common.add_options(running, "no-cache")
    common.add_reports(parser)


def main(args: argparse.Namespace) -> Exit:
    from harness.runner import Runner

    selected, shard = common.select(args)
    # An empty shard still writes its results, or the merge would miss it.
    if not selected and not shard:
        raise _NothingToRun(f"no test ran: {_why_none(args)}")
    runner = Runner.for_cases(selected, common.options(args))
    run = common.run_with_progress(runner, selected, args, shard)
    common.report(run, args)
    return run.status


def _why_none(args: argparse.Namespace) -> str:
    if args.failed:
        return "none of these failed last time"
    if args.filter:
        return f"no id matches `{args.filter.pattern}`"
    return f"no test file in {', '.join(map(str, args.paths)) or 'this folder'}"
