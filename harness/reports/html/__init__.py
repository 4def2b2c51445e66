"""A page that needs no other file: of a run, with its comparison if it has one, or of a timing."""

from collections import Counter

from harness.base.text import count
from harness.gate.rules import Ruling
from harness.gate.timing import Timing
from harness.model.results import Run, Verdict
from harness.reports import terminal, timing
from harness.reports.html import changes, checked, failures, grid, page, plots
from harness.reports.markup import Markup, table, tag


def render(run: Run, ruling: Ruling | None = None) -> str:
    notes = terminal.remarks(run)
    if run.shard:
        notes.insert(0, f"only shard {run.shard.index}/{run.shard.count} of a run")
    if ruling:
        notes[:0] = [f"warning: {warning}" for warning in ruling.comparison.warnings]
    title = ruling.conclusion if ruling else terminal.tally(run)
    tone = "bad" if (ruling.status if ruling else run.status or run.stopped) else "good"
    facts = [terminal.describe_toolchain(run.toolchain, run.filecheck)]
    return page.render(
        title,
        page.header(title, tone, facts, notes),
        _filter(run),
        changes.section(ruling) if ruling else None,
        failures.section(run, ruling),
        grid.section(run),
        checked.section(run),
        plots.slowest(run),
    )


def _filter(run: Run) -> Markup:
    seen = Counter(test.verdict for test in run.tests)
    boxes = (
        tag(
            "label",
            tag("input", type="checkbox", value=verdict, checked=True),
            f"{seen[verdict]} {verdict}",
            class_=f"chip {verdict}",
        )
        for verdict in Verdict
        if seen[verdict]
    )
    hint = "Filter by test or signature"
    return tag("nav", tag("input", type="search", placeholder=hint, aria_label=hint), boxes)


def render_timing(measured: Timing) -> str:
    title, ratio = timing.conclusion(measured), measured.ratio
    tone = "bad" if not ratio or (ratio.measurable and ratio.value > 1) else "good"
    sides = {"old": measured.old, "new": measured.new}
    facts = [f"{side} {terminal.describe_toolchain(info)}" for side, info in sides.items()]
    warnings = [f"warning: {warning}" for warning in measured.warnings]
    left_out = table(("Test", "Why"), measured.left_out.items())
    return page.render(
        title,
        page.header(title, tone, [*facts, timing.method(measured)], warnings),
        plots.rounds(measured),
        page.section(f"Not timed: {count(len(measured.left_out), 'test')}", left_out)
        if measured.left_out
        else None,
    )
