"""The page of a fuzzing campaign: what it found, and what the compiler can be trusted with."""

from collections import Counter

from harness import cases
from harness.base.text import count
from harness.fuzz.batch import State
from harness.fuzz.summary import ALL, Finding, Summary
from harness.reports import fuzz, terminal
from harness.reports.html import page
from harness.reports.markup import Markup, table, tag

_TONES = {State.RIGHT: "pass", State.REFUSED: "skip", State.CRASHED: "xfail", State.WRONG: "fail"}
# So that colour is not all that tells them apart.
_MARKS = {State.RIGHT: "✓", State.REFUSED: "∅", State.CRASHED: "!", State.WRONG: "✗"}
_MOST_REFUSALS = 20
_METHOD = (
    "Each number counts derivatives. A failure counts against the constructs that it was shown to "
    "need, and otherwise against all in its program."
)


def render(summary: Summary) -> str:
    title = fuzz.conclusion(summary)
    facts = [
        terminal.describe_toolchain(summary.toolchain),
        f"seed {summary.seed}: {fuzz.tally(summary)}",
    ]
    families = [row for row in sorted(summary.table) if "." not in row and row != ALL]
    constructs = [row for row in sorted(summary.table) if "." in row]
    chips = ((page.chip(f"{_MARKS[state]} {state}", tone), " ") for state, tone in _TONES.items())
    legend = tag("p", chips, _METHOD)
    known = ((str(cases.shown(path)), str(times)) for path, times in summary.known.items())
    refusals = summary.refusals.most_common(_MOST_REFUSALS)
    sections = {
        "New bugs": [_card(summary, finding) for finding in summary.findings],
        "By family": summary.table and [legend, _grid(summary, [ALL, *families])],
        "By construct": constructs and _grid(summary, constructs),
        "Known bugs that were met": summary.known and table(("Test", "Times"), known),
        "The commonest refusals": refusals
        and table(("Times", "Signature"), ((str(n), tag("code", text)) for text, n in refusals)),
    }
    return page.render(
        title,
        page.header(title, "bad" if summary.status else "good", facts, fuzz.remarks(summary)),
        (page.section(name, content) for name, content in sections.items() if content),
    )


def _card(summary: Summary, finding: Finding) -> Markup:
    times = count(summary.sightings[finding.path], "time")
    heading = (page.chip(finding.state, _TONES[finding.state]), " ", fuzz.describe(finding))
    listing = tag("figure", tag("figcaption", finding.path.name), tag("pre", finding.text))
    return tag(
        "details", tag("summary", heading, tag("small", times)), listing, class_="card urgent"
    )


def _grid(summary: Summary, rows: list[str]) -> Markup:
    cells = ((row, *map(_cell, fuzz.cells(summary, row))) for row in rows)
    return tag("figure", table(("", *fuzz.headings(summary)), cells), class_="tally")


def _cell(seen: Counter[State]) -> list[Markup]:
    return [
        tag("span", f"{_MARKS[state]} {seen[state]}", class_=f"chip {tone}", title=state)
        for state, tone in _TONES.items()
        if seen[state]
    ]
