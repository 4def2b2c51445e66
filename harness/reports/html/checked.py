"""Every derivative that was found, and what was checked of it."""

from harness.model.results import Judged, Result, Run
from harness.reports import derivatives
from harness.reports.html import failures, page
from harness.reports.markup import Markup, tag

_TONES = {"passed": "pass", "failed": "fail", "unchecked": "skip", "waived": "plain"}
_MOST_ROWS = 5000
_WIDEST = 400


def section(run: Run) -> Markup | None:
    every = [(test, judged) for test in run.tests for judged in test.derivatives]
    if not every:
        return None
    heading = tag("tr", (tag("th", cell) for cell in ("Derivative", "Test", "", "Checked")))
    rest = len(every) - _MOST_ROWS
    return page.section(
        "Derivatives",
        tag("table", heading, (_row(*each) for each in every[:_MOST_ROWS]), class_="derivatives"),
        tag("p", f"and {rest} more, which --json has") if rest > 0 else None,
        filtered=True,
    )


def _row(test: Result, judged: Judged) -> Markup:
    state, findable = derivatives.state(judged), failures.findable(test)
    missed = f"not reached: {', '.join(judged.unreached)}"
    return tag(
        "tr",
        tag("td", tag("code", judged.name, title=derivatives.place(test, judged))),
        tag("td", tag("code", test.id)),
        tag("td", page.chip(state, _TONES[state])),
        tag(
            "td",
            derivatives.remark(judged)[:_WIDEST],
            tag("div", missed[:_WIDEST]) if judged.unreached else None,
        ),
        **findable | {"data_find": f"{judged.name} {findable['data_find']}"},
    )
