"""Timing plots. Each row is a small SVG, so that labels wrap and follow the page's colours."""

from collections.abc import Sequence

from harness.gate.timing import Timed, Timing
from harness.model.results import Run
from harness.reports import timing
from harness.reports.html import failures, page
from harness.reports.markup import Markup, tag

_SLOWEST = 15
_MOST_TIMED = 500


def slowest(run: Run) -> Markup | None:
    fresh = [test for test in run.tests if test.seconds > 0 and not test.cached]
    tests = sorted(fresh, key=lambda test: -test.seconds)[:_SLOWEST]
    rows = (
        tag(
            "tr",
            tag("td", test.id),
            tag("td", f"{test.seconds:.2f} s", class_="number"),
            tag("td", tag("svg", _bar(test.seconds / tests[0].seconds, test.verdict))),
            **failures.findable(test),
        )
        for test in tests
    )
    plot = tag("table", rows, class_="plot")
    return page.section("The slowest cases", plot, filtered=True) if tests else None


def _bar(share: float, tone: str) -> Markup:
    return tag("rect", y=4, height=12, rx=2, width=f"{share:.2%}", class_=tone)


def rounds(measured: Timing) -> Markup | None:
    if not (tests := timing.most_changed(measured)[:_MOST_TIMED]):
        return None
    # One stall must not squeeze every other time against the axis.
    scale = min(
        max(max(*test.old, *test.new) for test in tests),
        2 * max(max(min(test.old), min(test.new)) for test in tests),
    )
    axis = tag("th", tag("span", "0"), tag("span", f"{1000 * scale:.0f} ms"), class_="axis")
    figures = (tag("th", name, class_="number") for name in ("Old ms", "New ms", "Ratio"))
    legend = (
        "A dot for each round: ",
        tag("b", f"{measured.old.name} above", class_="old"),
        ", ",
        tag("b", f"{measured.new.name} below", class_="new"),
        ". The figures are minima, and the largest change is first.",
    )
    rows = (_timed(test, scale) for test in tests)
    plot = tag("table", tag("tr", tag("th", "Test"), figures, axis), rows, class_="plot")
    return page.section("Times", tag("p", legend), plot)


def _timed(test: Timed, scale: float) -> Markup:
    def dots(times: Sequence[float], side: str, height: int) -> list[Markup]:
        shares = (min(seconds / scale, 1) for seconds in times)
        return [tag("circle", cx=f"{share:.2%}", cy=height, r=3.5, class_=side) for share in shares]

    figures = f"{1000 * min(test.old):.1f}", f"{1000 * min(test.new):.1f}", f"{test.ratio:.3f}"
    return tag(
        "tr",
        tag("td", test.id, tag("small", timing.mark(test))),
        (tag("td", figure, class_="number") for figure in figures),
        tag("td", tag("svg", dots(test.old, "old", 5), dots(test.new, "new", 15))),
    )
