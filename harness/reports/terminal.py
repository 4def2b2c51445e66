"""Results for a person: live on a terminal, and plain lines in a pipe."""

import contextlib
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from harness.base.text import count, for_log, one_line
from harness.model.results import CheckState, Evidence, Result, Run, Style, ToolchainInfo, Verdict
from harness.reports import derivatives

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"
_VERDICT_COLOURS = {
    Verdict.PASS: GREEN,
    Verdict.FAIL: RED,
    Verdict.SKIP: YELLOW,
    Verdict.XFAIL: CYAN,
    Verdict.XPASS: RED,
    Verdict.FLAKY: RED,
}
_DIFF_COLOURS = {"+": GREEN, "-": RED, "@": CYAN}
_MOST_LISTED = 20
_MOST_DERIVATIVES = 40


def wants_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    is_terminal = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    return is_terminal or bool(os.environ.get("FORCE_COLOR"))


def paint(line: str, code: str, colour: bool) -> str:
    """Every line passes through here, so that no text acts on a terminal or on a CI log."""
    line = for_log(line.replace("\n", "\\n"))
    return f"\x1b[{code}m{line}\x1b[0m" if colour and code else line


def describe_toolchain(toolchain: ToolchainInfo, filecheck: str = "") -> str:
    versions = ", ".join(f"{tool} {version}" for tool, version in toolchain.versions.items())
    line = f"toolchain: {toolchain.name} ({versions})" + (f"; {filecheck}" if filecheck else "")
    return paint(line, "", False)


def result_line(result: Result, colour: bool = False) -> str:
    remark = result.reason or (result.failure.summary if result.failure else "")
    if result.failure and not result.reason:
        remark = f"{result.failure.kind}: {remark}"
    timing = "cached" if result.cached else f"{result.seconds:.2f} s" if result.seconds else ""
    parts = (
        paint(f"{result.verdict.upper():5}", _VERDICT_COLOURS[result.verdict], colour),
        paint(result.id, "", colour),
        timing and paint(f"({timing})", DIM, colour),
        remark and paint(f"- {one_line(remark)}", "", colour),
    )
    return " ".join(filter(None, parts))


def details(result: Result, colour: bool = False) -> str:
    """All that is known of why a case did not pass. lit and pytest show this too."""
    lines = [paint(f"  reason: {result.reason}", "", colour)] if result.reason else []
    if failure := result.failure:
        lines.append(paint(f"  {failure.kind}: {failure.summary}", BOLD, colour))
        path, line = derivatives.place_of_failure(result)
        if line and f":{line}:" not in failure.summary:
            lines.append(paint(f"  at {path}:{line}", "", colour))
    lines += _derivative_lines(result, colour)
    lines += [paint(f"  note: {note}", "", colour) for note in result.notes]
    if failure:
        frames = "\n".join(
            f"#{at} {frame}" for at, frame in enumerate(failure.frames[:_MOST_LISTED])
        )
        for evidence in (*([Evidence("backtrace", frames)] if frames else []), *failure.evidence):
            lines += evidence_lines(evidence, colour)
    return "\n".join(lines)


def _derivative_lines(result: Result, colour: bool) -> list[str]:
    """Unless the test's own file has the only one. Of too many, those that passed are left out."""
    is_plain = len(result.derivatives) == 1 and not result.derivatives[0].path
    every = () if is_plain else result.derivatives
    shown = sorted(every, key=lambda judged: judged.state is CheckState.PASSED)[:_MOST_DERIVATIVES]
    lines = [
        f"  {derivatives.state(judged):9} {judged.name} ({derivatives.place(result, judged)}): "
        + one_line(derivatives.remark(judged))
        for judged in shown
    ]
    lines += [f"  and {len(every) - len(shown)} more"] if len(every) > len(shown) else []
    return [paint(line, "", colour) for line in lines]


def evidence_lines(evidence: Evidence, colour: bool = False) -> list[str]:
    rows = evidence.text.rstrip("\n").split("\n")
    if evidence.style is Style.TABLE:
        rows = _aligned([row.split("\t") for row in rows])
    margin = "$" if evidence.style is Style.COMMAND else "|"
    lines = [paint(f"  -- {evidence.title}", DIM, colour)]
    for row in rows:
        code = _DIFF_COLOURS.get(row[:1], "") if evidence.style is Style.DIFF else ""
        lines.append(f"  {paint(margin, DIM, colour)} {paint(row, code, colour)}".rstrip())
    return lines


def _aligned(table: list[list[str]]) -> list[str]:
    columns = range(max(map(len, table)))
    widths = [max(len(row[at]) for row in table if at < len(row)) for at in columns]
    return ["  ".join(map(str.ljust, row, widths)) for row in table]


def summary(run: Run, colour: bool = False) -> str:
    lines = []
    for title, members in group_by_signature(run.tests).items():
        heading = title + (f"  [{count(len(members), 'test')}]" if len(members) > 1 else "")
        lines += ["", paint(f"== {heading}", RED, colour)]
        lines += [paint(f"  in {test.id}", "", colour) for test in members[:_MOST_LISTED]]
        if len(members) > _MOST_LISTED:
            lines.append(f"  and {len(members) - _MOST_LISTED} more")
        lines.append(details(members[0], colour))
    if len(run.tests) == 1 and not run.tests[0].verdict.fails_run:
        lines += _derivative_lines(run.tests[0], colour)
    lines.append("")
    lines += [paint(line, "", colour) for line in remarks(run)]
    lines.append(paint(tally(run), RED if run.status or run.stopped else GREEN, colour))
    return "\n".join(lines)


def group_by_signature(tests: Sequence[Result]) -> dict[str, list[Result]]:
    """The tests that fail the run, the commonest failure first."""
    groups: dict[str, list[Result]] = {}
    for test in tests:
        if test.verdict.fails_run:
            title = test.failure.signature if test.failure else f"{test.verdict}: {test.id}"
            groups.setdefault(title, []).append(test)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def remarks(run: Run) -> list[str]:
    """What a reader of the tally alone would miss."""
    lines = [f"blessed: {path}" for path in dict.fromkeys(p for t in run.tests for p in t.blessed)]
    lines += _level_dependent(run.tests)
    lines += _notes(run.tests)
    skips = Counter(test.reason for test in run.tests if test.verdict is Verdict.SKIP)
    lines += [f"{number} skipped: {one_line(reason)}" for reason, number in skips.most_common(10)]
    idle = Counter(check for test in run.tests for check in test.not_applicable)
    if idle:
        listed = ", ".join(f"{check} {number}" for check, number in sorted(idle.items()))
        lines.append(f"tests with nothing for a check to do: {listed}")
    lines += derivatives.summary(run.tests)
    if run.stopped:
        lines.append(f"the run was {run.stopped}")
    elif all(test.verdict is Verdict.SKIP for test in run.tests):
        lines.append("no test ran")
    return lines


def _notes(tests: Sequence[Result]) -> list[str]:
    """Of the tests whose details are not shown."""
    noted: dict[str, list[str]] = {}
    for test in tests:
        for note in () if test.verdict.fails_run else test.notes:
            noted.setdefault(note, []).append(test.id)
    lines = [
        f"note: {ids[0] if len(ids) == 1 else count(len(ids), 'test')}: {one_line(note)}"
        for note, ids in noted.items()
    ]
    if len(lines) > _MOST_LISTED:
        lines[_MOST_LISTED:] = [f"and {len(lines) - _MOST_LISTED} more notes, which --json has"]
    return lines


def _level_dependent(tests: Sequence[Result]) -> list[str]:
    families: dict[str, list[Result]] = {}
    for test in tests:
        if test.opt_level and test.verdict is not Verdict.SKIP:
            path, _, labels = test.id.rpartition("#")
            others = ",".join(label for label in labels.split(",") if label != f"O{test.opt_level}")
            families.setdefault(f"{path}#{others}".strip("#"), []).append(test)
    lines = []
    for name, members in families.items():
        bad = [f"O{test.opt_level}" for test in members if test.verdict is Verdict.FAIL]
        good = [f"O{test.opt_level}" for test in members if test.verdict is Verdict.PASS]
        if bad and good:
            lines.append(
                f"note: {name} fails only at {', '.join(bad)}; it passes at {', '.join(good)}"
            )
    return lines


def tally(run: Run) -> str:
    seen = Counter(test.verdict for test in run.tests)
    words = {Verdict.PASS: "passed", Verdict.FAIL: "failed", Verdict.SKIP: "skipped"}
    parts = [f"{seen[v]} {words.get(v, v)}" for v in Verdict if seen[v] or v in words]
    cached = sum(test.cached for test in run.tests)
    return ", ".join(parts) + (f" ({cached} cached)" if cached else "") + f" in {run.seconds:.2f} s"


@contextlib.contextmanager
def progress(total: int, *, verbose: bool = False) -> Iterator[Callable[[Result], None]]:
    """Yields the function to call with each result. A terminal lists only what needs a look."""
    colour = wants_colour()
    if total < 2 or not sys.stdout.isatty():
        yield lambda result: print(result_line(result, colour), flush=not result.cached)
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
    from rich.text import Text

    latest = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(24), MofNCompleteColumn(), TimeElapsedColumn(), latest)
    with Progress(*columns, transient=True) as bars:
        task = bars.add_task("", total=total)

        def show(result: Result) -> None:
            if verbose or result.verdict.fails_run:
                bars.console.print(Text.from_ansi(result_line(result, colour)), soft_wrap=True)
            bars.update(task, advance=1, description=paint(one_line(result.id, 40), "", False))

        yield show
