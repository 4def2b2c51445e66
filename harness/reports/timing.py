"""A timing, for a terminal."""

from collections.abc import Sequence

from harness.base.text import count, one_line
from harness.gate import ratio
from harness.gate.timing import Timed, Timing
from harness.model.results import Evidence, Style
from harness.reports import terminal
from harness.reports.terminal import BOLD, YELLOW, paint

_MOST_LISTED = 20


def conclusion(timing: Timing) -> str:
    if not (found := timing.ratio):
        return "nothing to time: no test passes on both toolchains"
    spread = "too few rounds to bound it"
    if found.low is not None and found.high is not None:
        spread = f"{ratio.CONFIDENCE:.0%} interval {found.low:.3f} to {found.high:.3f}"
    if found.measurable:
        word = "slower" if found.value > 1 else "faster"
        took = f"{timing.new.name} takes {found.value:.3f} times as long as {timing.old.name}"
        return f"{word}: {took} ({spread})"
    verdict = f"no measurable change (ratio {found.value:.3f}, {spread})"
    apart = sum(test.stands_out for test in timing.tests)
    return f"{verdict} in the total, but see {count(apart, 'marked test')}" if apart else verdict


def method(timing: Timing) -> str:
    old, new = (sum(min(getattr(t, side)) for t in timing.tests) for side in ("old", "new"))
    return (
        f"{count(len(timing.tests), 'test')} timed in {timing.rounds} rounds; "
        f"their minimum times sum to {old:.3f} s (old) and {new:.3f} s (new)"
    )


def most_changed(timing: Timing) -> Sequence[Timed]:
    return sorted(timing.tests, key=lambda t: (not t.stands_out, -abs(min(t.new) - min(t.old))))


def mark(test: Timed) -> str:
    return f"{'slower' if test.ratio > 1 else 'faster'} in every round" if test.stands_out else ""


def render(timing: Timing, *, colour: bool = False, verbose: bool = False) -> str:
    most = None if verbose else _MOST_LISTED
    lines = []
    if tests := most_changed(timing)[:most]:
        rows = ["test\told ms\tnew ms\tratio\t"] + [
            f"{one_line(t.id)}\t{1000 * min(t.old):.1f}\t{1000 * min(t.new):.1f}"
            f"\t{t.ratio:.3f}\t{mark(t)}"
            for t in tests
        ]
        table = Evidence("minimum times, the largest change first", "\n".join(rows), Style.TABLE)
        lines += terminal.evidence_lines(table, colour)
    left_out = list(timing.left_out.items())[:most]
    lines += [paint(f"not timed: {name}: {why}", "", colour) for name, why in left_out]
    if unlisted := len(timing.tests) + len(timing.left_out) - len(tests) - len(left_out):
        lines.append(f"-v lists the other {count(unlisted, 'test')}")
    lines += [paint(f"warning: {warning}", YELLOW, colour) for warning in timing.warnings]
    lines += [method(timing)] if timing.tests else []
    return "\n".join([*lines, paint(conclusion(timing), BOLD, colour)])
