"""What differs from the baseline."""

from harness.gate.compare import Change, Difference
from harness.gate.rules import Ruling
from harness.model.results import Evidence, Style
from harness.reports import comparison
from harness.reports.html import evidence, failures, page
from harness.reports.markup import Markup, table, tag

_MOST_DIFFS = 200


def section(ruling: Ruling) -> Markup | None:
    found = ruling.comparison
    if not found.old and not found.differences:
        return None
    blocking = {difference.id for difference in ruling.blocking}
    rows = (
        _row(difference, difference.id in blocking, with_diff=at < _MOST_DIFFS)
        for at, difference in enumerate(found.differences)
    )
    toolchain = table(
        ("Toolchain", "Old", "New"), ((r.what, r.old, r.new) for r in found.toolchain)
    )
    return page.section(
        f"Changes since {found.old.toolchain.name}" if found.old else "Changes, with no baseline",
        tag("table", rows, class_="changes") if found.differences else tag("p", "No test changed."),
        tag("div", toolchain, class_="toolchain") if found.toolchain else None,
    )


def _row(difference: Difference, blocks: bool, *, with_diff: bool) -> Markup:
    test = difference.new
    tone = "fail" if blocks else "pass" if difference.change is Change.FIXED else "plain"
    name = tag("code", difference.id)
    if test and failures.is_listed(test):
        name = tag("a", name, href=f"#{failures.anchor(test.id)}")
    cause, remark = comparison.cause(difference), comparison.remark(difference)
    said = [tag("div", tag("code", cause)), tag("small", remark)]
    if with_diff and (diff := difference.ir_diff()):
        shown = evidence.block(Evidence("normalised, old against new", diff, Style.DIFF))
        said.append(tag("details", tag("summary", "The derivative's IR changed"), shown))
    return tag(
        "tr",
        tag("td", page.chip(difference.change, tone)),
        tag("td", name),
        tag("td", said),
        data_find=f"{difference.id} {difference.change} {difference.was} {difference.now}",
        data_verdict=test and test.verdict,
    )
