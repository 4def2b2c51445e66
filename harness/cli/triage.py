"""`harness triage`: name the failures in logs."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base.errors import Exit, FileError

if TYPE_CHECKING:
    from harness.triage.logs import Entry, Triage

_FRAMES_SHOWN = 12
_TESTS_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "logs",
        nargs="+",
        metavar="LOG",
        help="output of a compiler, a debugger, a test runner or a CI job; - reads standard input",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the failures here")


def main(args: argparse.Namespace) -> Exit:
    import json

    from harness.base import files
    from harness.base.text import count, for_log

    read = [(name, _read(name)) for name in args.logs]
    if args.json:
        records = [_record(name, entry) for name, found in read for entry in found.entries]
        files.write_atomically(args.json, json.dumps(records, indent=2) + "\n")
    blocks = []
    for name, found in read:
        blocks += [_render(name, entry) for entry in found.entries] or [f"{name}: no failure found"]
        if found.left_out:
            blocks.append(f"{name}: {count(found.left_out, 'more failure')} left out")
    print(for_log("\n\n".join(blocks)))
    return Exit.OK


def _read(name: str) -> "Triage":
    from harness.triage.logs import triage

    try:
        with open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-") as log:
            if log.peek(4).startswith((b"PK\3\4", b"\x1f\x8b")):
                raise FileError(name, None, "a compressed file; unpack it first")
            return triage(log)
    except OSError as error:
        raise FileError(name, None, f"cannot read it: {error.strerror}") from None


def _record(name: str, entry: "Entry") -> dict[str, object]:
    failure = entry.failure
    return {
        "kind": failure.kind,
        "signature": failure.signature,
        "summary": failure.summary,
        "frames": failure.frames,
        "log": name,
        "line": entry.line,
        "count": entry.count,
        "tests": entry.tests,
    }


def _render(name: str, entry: "Entry") -> str:
    failure = entry.failure
    times = f" ({entry.count} times)" if entry.count > 1 else ""
    # The summary names one test.
    tests = entry.tests[:_TESTS_SHOWN] if len(entry.tests) > 1 else ()
    lines = [
        f"{name}:{entry.line}: {failure.kind}{times}: {failure.summary}",
        f"  signature: {failure.signature}",
        *(f"  in {test}" for test in tests),
        *(f"  #{i:<2} {frame}" for i, frame in enumerate(failure.frames[:_FRAMES_SHOWN])),
    ]
    if len(failure.frames) > _FRAMES_SHOWN:
        lines.append(f"  ... and {len(failure.frames) - _FRAMES_SHOWN} more, which --json keeps")
    return "\n".join(lines)
