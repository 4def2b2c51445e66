"""Every case: a row for each test and revision, and a column for each opt level."""

import re

from harness.model.results import Result, Run
from harness.reports.html import failures, page
from harness.reports.markup import Markup, tag

_NO_LEVEL = "other"
# A browser lays out only the tables that are in view.
_ROWS_IN_A_TABLE = 100


def section(run: Run) -> Markup | None:
    rows: dict[str, dict[str, list[Result]]] = {}
    for test in run.tests:
        name, level = place(test)
        rows.setdefault(name, {}).setdefault(level, []).append(test)
    levels = sorted({level for row in rows.values() for level in row})
    heading = tag("tr", tag("th", "Test"), (tag("th", level) for level in levels))
    lines = [
        tag(
            "tr",
            tag("td", name),
            (tag("td", map(_cell, row.get(level, ()))) for level in levels),
            class_="holder",
        )
        for name, row in rows.items()
    ]
    tables = (
        tag("div", tag("table", heading, lines[at : at + _ROWS_IN_A_TABLE]), class_="holder grid")
        for at in range(0, len(lines), _ROWS_IN_A_TABLE)
    )
    return page.section("Tests by opt level", tables, filtered=True) if rows else None


def place(test: Result) -> tuple[str, str]:
    """The row and the column."""
    file, has_labels, labels = test.id.rpartition("#")
    others = labels.split(",")
    named = [label for label in others if re.fullmatch("O[0-3sz]", label)]
    if not (has_labels and named):
        return test.id, f"O{test.opt_level}" if test.opt_level else _NO_LEVEL
    others.remove(named[-1])
    return f"{file}#{','.join(others)}" if others else file, named[-1]


def _cell(test: Result) -> Markup:
    checks = ", ".join(f"{name} {state}" for name, state in test.checks.items())
    linked = failures.is_listed(test)
    return tag(
        "a" if linked else "span",
        test.verdict,
        href=f"#{failures.anchor(test.id)}" if linked else None,
        title=test.reason or checks or None,
        class_=f"chip {test.verdict}",
        **failures.findable(test),
    )
