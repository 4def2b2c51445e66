import argparse
from pathlib import Path

from harness.base.errors import Exit
from harness.cli import common


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", type=Path, metavar="OLD.json", help="the --json of the earlier run")
    add("new", type=Path, metavar="NEW.json", help="the --json of the later one")
    add("-v", "--verbose", action="store_true", help="list every test, and show every diff whole")
    add("--json", type=Path, metavar="FILE", help="the differences")
    add("--html", type=Path, metavar="FILE", help="a self-contained page")


def main(args: argparse.Namespace) -> Exit:
    from harness.base import files
    from harness.gate import compare, rules
    from harness.reports import comparison, terminal

    common.refuse_to_overwrite([args.old, args.new], [args.json, args.html])
    old, new = compare.read_whole(args.old), compare.read_whole(args.new)
    ruling = rules.of_comparison(compare.compare(old, new))
    print(comparison.render(ruling, colour=terminal.wants_colour(), verbose=args.verbose))
    if args.json:
        files.write_atomically(args.json, comparison.as_json(ruling))
    if args.html:
        from harness.reports import html

        files.write_atomically(args.html, html.render(new, ruling))
    return ruling.status
