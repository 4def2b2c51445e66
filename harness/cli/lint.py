"""`harness lint`: find mistakes in tests without compiling them."""

import argparse
import sys
from pathlib import Path

from harness.base.errors import Exit
from harness.cli import common


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="tests or folders of tests (default: suites/ if there is one, else this folder)",
    )
    common.add_options(parser, "mode")


def main(args: argparse.Namespace) -> Exit:
    from harness.base.text import count, for_log, one_line
    from harness.cases import shown
    from harness.lint.suite import lint

    report = lint(args.paths, args.mode)
    total = sum(map(len, report.findings.values()))
    for path, findings in report.findings.items():
        name = str(shown(path)).replace("\n", "\\n")
        for finding in findings:
            print(for_log(f"{name}:{finding.line}: {one_line(finding.message, 400)}"))
    if not total and not report.test_files:
        print("harness: found no test to lint", file=sys.stderr)
        return Exit.NO_TEST_RAN
    sys.stdout.flush()
    print(f"{count(total, 'finding')} in {count(report.test_files, 'test file')}", file=sys.stderr)
    return Exit.FAILED if total else Exit.OK
