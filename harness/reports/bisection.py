"""The steps and the end of a bisection, for a terminal."""

from harness.base.text import count, one_line
from harness.gate.bisect import Finding, Sighting, Turn
from harness.reports.terminal import BOLD, paint

_VERBS = {Turn.BROKE: "broke", Turn.FIXED: "was fixed", Turn.CHANGED: "began to fail differently"}


def step(sighting: Sighting, test: str = "") -> str:
    return paint(f"tried {_described(sighting)}" + (f" [{test}]" if test else ""), "", False)


def _described(sighting: Sighting) -> str:
    detail = f": {one_line(sighting.detail)}" if sighting.detail else ""
    return f"{sighting.toolchain}: {sighting.seen}{detail}"


def render(finding: Finding, colour: bool = False) -> str:
    before, after = finding.before.toolchain, finding.after.toolchain
    lines = ["", f"signature: {finding.signature}", f"  before: {_described(finding.before)}"]
    lines += [f"  stepped over {_described(sighting)}" for sighting in finding.undecided]
    if finding.untried:
        lines.append(f"  not tried: {count(len(finding.untried), 'toolchain')}")
    lines.append(f"  after:  {_described(finding.after)}")
    if finding.turn is Turn.CHANGED:
        lines.append("note: it passes on neither side, and one failure may hide the other")
    if others := finding.other_cases:
        lines.append(f"note: {one_line(', '.join(others))} changed too; --filter chooses the case")
    where = f"in {after}; the one before is {before}"
    if between := len(finding.undecided) + len(finding.untried):
        where = f"after {before} and no later than {after}: in one of {between + 1} toolchains"
    last = paint(f"result: {finding.test} {_VERBS[finding.turn]} {where}", BOLD, colour)
    return "\n".join([*(paint(line, "", colour) for line in lines), last])
