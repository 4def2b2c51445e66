"""Failures, grouped by signature."""

from collections.abc import Mapping, Sequence

from harness.base import memo
from harness.base.text import count
from harness.gate.rules import Ruling
from harness.model.results import Result, Run, Verdict
from harness.reports.html import evidence, page
from harness.reports.markup import Markup, tag

# Beyond these a case has its summary alone, so that the page stays small when everything fails.
_EXPLAINED_IN_A_GROUP = 10
_EXPLAINED_GROUPS = 300
_OPEN_GROUPS = 5


def is_listed(test: Result) -> bool:
    return test.verdict not in (Verdict.PASS, Verdict.SKIP)


def anchor(test_id: str) -> str:
    return f"t{memo.digest(ascii(test_id))[:12]}"


def section(run: Run, ruling: Ruling | None) -> Markup | None:
    if ruling:
        urgent = {difference.id for difference in ruling.blocking}
        labels = {found.id: str(found.change) for found in ruling.comparison.differences}
        labels |= dict.fromkeys(ruling.comparison.still_failing, "as before")
    else:
        urgent, labels = {test.id for test in run.tests if test.verdict.fails_run}, {}
    groups: dict[str, list[Result]] = {}
    for test in sorted(filter(is_listed, run.tests), key=lambda test: test.id not in urgent):
        title = test.failure.signature if test.failure else test.verdict
        groups.setdefault(title, []).append(test)
    if not groups:
        return None
    ordered = sorted(
        groups.items(), key=lambda group: (group[1][0].id not in urgent, -len(group[1]))
    )
    cards = (
        _group(title, tests, labels, rank, is_urgent=tests[0].id in urgent)
        for rank, (title, tests) in enumerate(ordered)
    )
    return page.section("Failures by signature", cards, filtered=True)


def _group(
    title: str, tests: Sequence[Result], labels: Mapping[str, str], rank: int, *, is_urgent: bool
) -> Markup:
    explained = _EXPLAINED_IN_A_GROUP if rank < _EXPLAINED_GROUPS else 0
    changes = dict.fromkeys(labels[test.id] for test in tests if test.id in labels)
    about = ", ".join([count(len(tests), "case"), *changes])
    return tag(
        "details",
        tag("summary", tag("code", title), tag("small", about)),
        (
            _case(test, labels.get(test.id), explain=at < explained, is_open=at == 0)
            for at, test in enumerate(tests)
        ),
        class_=f"holder card {'urgent' if is_urgent else 'known'}",
        open=is_urgent and rank < _OPEN_GROUPS,
    )


def _case(test: Result, label: str | None, *, explain: bool, is_open: bool) -> Markup:
    heading = page.chip(test.verdict, test.verdict), tag("code", test.id)
    brief = test.failure.summary if test.failure else test.reason
    return tag(
        "details",
        tag("summary", heading, tag("small", label) if label else None),
        evidence.of_result(test) if explain else tag("p", brief[:400]),
        id=anchor(test.id),
        open=is_open,
        **findable(test),
    )


def findable(test: Result) -> dict[str, str]:
    """The attributes by which the filter knows a case."""
    signature = f" {test.failure.signature}" if test.failure else ""
    return {"data_find": test.id + signature, "data_verdict": test.verdict}
