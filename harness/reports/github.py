"""For GitHub Actions: annotations on the log, and a summary on the run's page."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.base import limits
from harness.base.text import count, head_and_tail, one_line, printable
from harness.gate.rules import Ruling
from harness.model.results import Result, Run
from harness.reports import comparison, derivatives, terminal
from harness.reports.markup import Markup, table, tag

# GitHub shows ten of each level for a step, and one is kept for the conclusion.
_MOST_ANNOTATIONS = 9
_MOST_LISTED = 20


@dataclass(frozen=True, slots=True)
class _Entry:
    """Tests that share a cause."""

    title: str
    lines: Sequence[str]
    example: Result | None
    is_error: bool = True


def annotations(run: Run, ruling: Ruling | None = None) -> list[str]:
    """One for each signature. Under a ruling, a failure that does not block has none."""
    errors = [entry for entry in _entries(run, ruling) if entry.is_error]
    lines = [_annotation(entry) for entry in errors[:_MOST_ANNOTATIONS]]
    if ruling:
        lines += [command("warning", warning) for warning in ruling.comparison.warnings]
    if ruling.status if ruling else run.status or run.stopped:
        unshown = len(errors) - _MOST_ANNOTATIONS
        more = f"; {count(unshown, 'more cause')} in the log" if unshown > 0 else ""
        lines.append(command("error", _conclusion(run, ruling) + more))
    return lines


def command(level: str, message: str, **properties: object) -> str:
    listed = ",".join(
        f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
        if value
    )
    return f"::{level}{' ' if listed else ''}{listed}::{_escaped(message)}"


def _escaped(text: str) -> str:
    # `##[` begins a command of the older kind, anywhere in a line.
    return printable(text).replace("%", "%25").replace("\n", "%0A").replace("##[", "##\\[")


def _annotation(entry: _Entry) -> str:
    test = entry.example
    failure = test.failure if test else None
    lines = [*([one_line(failure.summary, 1000)] if failure else []), *_listed(entry.lines)]
    path, line = derivatives.place_of_failure(test) if test else ("", None)
    return command(
        "error",
        "\n".join(lines),
        file=_in_repository(path),
        line=line,
        title=one_line(entry.title),
    )


def _in_repository(path: str) -> str:
    """GitHub counts paths from the repository's root, and the step may run in a folder below."""
    root = os.environ.get("GITHUB_WORKSPACE")
    if path and root and (whole := Path(os.path.abspath(path))).is_relative_to(root):
        return str(whole.relative_to(root))
    return path


def summary(run: Run, ruling: Ruling | None = None) -> str:
    """Markdown made of HTML blocks alone, in which Markdown's own signs mean nothing."""
    blocks = [
        tag("h3", _conclusion(run, ruling)),
        tag("p", tag("code", terminal.describe_toolchain(run.toolchain, run.filecheck))),
    ]
    notes = terminal.remarks(run)
    if ruling:
        notes = [
            terminal.tally(run),
            *(f"warning: {w}" for w in ruling.comparison.warnings),
            *notes,
        ]
        if changed := ruling.comparison.toolchain:
            rows = ([tag("code", cell) for cell in (r.what, r.old, r.new)] for r in changed)
            blocks.append(table(("Toolchain", "Old", "New"), rows))
    blocks.append(tag("ul", (tag("li", tag("code", note)) for note in _listed(notes))))
    room = limits.STEP_SUMMARY_BYTES
    for entry in _entries(run, ruling):
        block = _details(entry)
        if (room := room - len(block.encode())) < 0:
            blocks.append(tag("p", "The rest is in the log."))
            break
        blocks.append(block)
    return "\n\n".join(blocks) + "\n\n"


def trouble(title: str, text: str) -> str:
    """The summary of a step that ended before any test."""
    return f"{tag('h3', title)}\n\n{tag('pre', head_and_tail(text, 100, 100))}\n\n"


def _details(entry: _Entry) -> Markup:
    text = "\n".join(_listed(entry.lines))
    if entry.is_error and entry.example:
        text += "\n\n" + head_and_tail(terminal.details(entry.example), 50, 10)
    heading = tag("code", one_line(entry.title)), f" ({count(len(entry.lines), 'test')})"
    shown = tag("b", heading) if entry.is_error else heading
    return tag("details", tag("summary", shown), tag("pre", text))


def _entries(run: Run, ruling: Ruling | None) -> Iterator[_Entry]:
    if not ruling:
        for title, tests in terminal.group_by_signature(run.tests).items():
            yield _Entry(title, [_line(test.id, test.reason) for test in tests], tests[0])
        return
    blocking = {difference.id for difference in ruling.blocking}
    for change, groups in comparison.grouped(ruling.comparison).items():
        for cause, members in groups.items():
            yield _Entry(
                f"{change}: {cause}" if cause else change,
                [_line(member.id, comparison.remark(member)) for member in members],
                members[0].new,
                any(member.id in blocking for member in members),
            )


def _line(name: str, remark: str) -> str:
    return f"{name} ({remark})" if remark else name


def _listed(lines: Sequence[str]) -> list[str]:
    more = [f"and {len(lines) - _MOST_LISTED} more"] if len(lines) > _MOST_LISTED else []
    return [*(one_line(line, 400) for line in lines[:_MOST_LISTED]), *more]


def _conclusion(run: Run, ruling: Ruling | None) -> str:
    if ruling:
        return ruling.conclusion
    return terminal.tally(run) + (f"; the run was {run.stopped}" if run.stopped else "")


def publish(commands: Sequence[str], markdown: str) -> None:
    for line in commands:
        print(line)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(path, "a", encoding="utf-8") as file:
            file.write(markdown)
