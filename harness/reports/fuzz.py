"""A fuzzing campaign for a person: live, and as a summary with its table."""

import contextlib
import sys
from collections import Counter
from collections.abc import Callable, Iterator

from harness import cases
from harness.base.errors import Exit
from harness.base.text import count, one_line
from harness.fuzz.batch import State
from harness.fuzz.summary import ALL, Finding, Summary
from harness.model.results import Evidence, Style
from harness.reports import terminal
from harness.reports.terminal import GREEN, RED, paint

STATES = (State.RIGHT, State.REFUSED, State.CRASHED, State.WRONG)
_QUIET_SECONDS = 10


def tally(summary: Summary) -> str:
    totals = summary.totals
    states = ", ".join(f"{totals[state]} {state}" for state in State if totals[state])
    derivatives = f"{count(totals.total(), 'derivative')}{states and ': '}{states}"
    return f"{count(summary.programs, 'program')} in {summary.seconds:.0f} s, {derivatives}"


def conclusion(summary: Summary) -> str:
    if summary.status is Exit.NO_TEST_RAN and not summary.unexamined:
        return "no derivative could be judged"
    new = count(len(summary.findings), "new bug") if summary.findings else "no new bug"
    known = f", and {len(summary.known)} known" * bool(summary.known)
    left = f"; {count(summary.unexamined, 'failure')} not yet examined" * bool(summary.unexamined)
    return new + known + left


def remarks(summary: Summary) -> list[str]:
    lines = [f"the run was {summary.stopped}"] if summary.stopped else []
    if summary.steered:
        lines.append(
            f"left out, for having what a known bug needs: {count(summary.steered, 'derivative')}"
        )
    if summary.unconfirmed:
        lines.append(f"unjudged, for not showing again: {count(summary.unconfirmed, 'failure')}")
    return lines


def headings(summary: Summary) -> list[str]:
    return [f"{mode} O{level}" for mode, level in summary.columns]


def cells(summary: Summary, row: str) -> list[Counter[State]]:
    return [summary.table[row].get(column, Counter()) for column in summary.columns]


def _is_ever_wrong(summary: Summary, row: str) -> bool:
    return any(cell[State.WRONG] for cell in summary.table[row].values())


def describe(finding: Finding) -> str:
    caveat = "" if finding.fails_when_linked else "; not seen in a linked build"
    return f"{one_line(finding.summary, 120)} ({finding.needs}, O{finding.level}{caveat})"


def render(summary: Summary, colour: bool = False) -> str:
    lines = [""]
    if summary.table:
        # Every construct is on the page. Here, those that are never wrong stay in their families.
        shown = [
            r
            for r in sorted(summary.table)
            if r != ALL and ("." not in r or _is_ever_wrong(summary, r))
        ]
        rows = [["", *headings(summary)]]
        for row in (*shown, ALL):
            numbers = (
                "/".join(str(c[s]) for s in STATES) if c else "-" for c in cells(summary, row)
            )
            rows.append([f"  {row}" if "." in row else row, *numbers])
        table = Evidence("/".join(STATES), "\n".join(map("\t".join, rows)), Style.TABLE)
        lines += [*terminal.evidence_lines(table, colour), ""]
    for path, times in summary.known.items():
        lines.append(paint(f"known: {cases.shown(path)} ({count(times, 'time')})", "", colour))
    for finding in summary.findings:
        lines += _finding_lines(
            finding, colour, f" ({count(summary.sightings[finding.path], 'time')})"
        )
    lines += [paint(line, "", colour) for line in (*remarks(summary), tally(summary))]
    lines.append(paint(conclusion(summary), RED if summary.status else GREEN, colour))
    return "\n".join(lines)


def _finding_lines(finding: Finding, colour: bool, tail: str = "") -> list[str]:
    heading = paint(f"new: {cases.shown(finding.path)}{tail}", RED, colour)
    return [heading, paint(f"  {describe(finding)}", "", colour)]


@contextlib.contextmanager
def progress() -> Iterator[Callable[[Summary], None]]:
    """Each finding as it comes. The tally is rewritten on a terminal, and elsewhere is a line."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    colour, on_terminal = terminal.wants_colour(), sys.stdout.isatty()
    listed, due = 0, _QUIET_SECONDS
    live = Live(console=Console(), transient=True)

    def show(summary: Summary) -> None:
        nonlocal listed, due
        for finding in summary.findings[listed:]:
            print("\n".join(_finding_lines(finding, colour)), flush=True)
        listed = len(summary.findings)
        line = f"{tally(summary)}; {listed} new"
        if on_terminal:
            live.update(Text(line))
        elif summary.seconds >= due:
            due += _QUIET_SECONDS
            print(line, flush=True)

    with live if on_terminal else contextlib.nullcontext():
        yield show
