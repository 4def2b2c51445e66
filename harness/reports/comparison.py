"""A comparison or the gate's ruling, for a terminal and as JSON."""

import json
from collections.abc import Iterator, Sequence

from harness.base import codec
from harness.base.text import count, head_and_tail, one_line
from harness.gate.compare import Change, Comparison, Difference
from harness.gate.rules import Ruling
from harness.model.results import Evidence, Style
from harness.reports import terminal
from harness.reports.terminal import BOLD, GREEN, RED, YELLOW, paint

_MOST_LISTED = 20
_MOST_DIFFS = 3


def grouped(comparison: Comparison) -> dict[Change, dict[str, list[Difference]]]:
    """By change, and within it by the signature that came or went."""
    groups: dict[Change, dict[str, list[Difference]]] = {}
    for difference in comparison.differences:
        groups.setdefault(difference.change, {}).setdefault(cause(difference), []).append(
            difference
        )
    return groups


def cause(difference: Difference) -> str:
    if difference.change is Change.FIXED:
        return f"was {difference.was}" if difference.was else ""
    if difference.change in (Change.NEWLY_FAILING, Change.FAILING_DIFFERENTLY):
        return difference.now
    return ""


def remark(difference: Difference) -> str:
    another = difference.change is Change.FAILING_DIFFERENTLY and difference.was != difference.now
    parts = (
        f"was {difference.was}" if another else "",
        difference.remark,
        "the test was edited" if difference.edited else "",
    )
    return "; ".join(filter(None, parts))


def render(ruling: Ruling, *, colour: bool = False, verbose: bool = False) -> str:
    comparison = ruling.comparison
    lines = [paint(line, "", colour) for line in _toolchain(comparison)]
    blocking = {difference.change for difference in ruling.blocking}
    for change, groups in grouped(comparison).items():
        code = RED if change in blocking else GREEN if change is Change.FIXED else YELLOW
        lines += ["", paint(f"== {change}: {sum(map(len, groups.values()))}", code, colour)]
        for title, members in groups.items():
            lines += [paint(f"  * {title}", BOLD, colour)] if title else []
            lines += _group(members, colour, verbose)
    lines.append("")
    if known := comparison.still_failing:
        lines.append(f"{count(len(known), 'test')} failing as before{':' if verbose else ''}")
        lines += [paint(f"  - {name}", "", colour) for name in known if verbose]
    lines += [paint(f"warning: {warning}", YELLOW, colour) for warning in comparison.warnings]
    lines.append(paint(ruling.conclusion, RED if ruling.status else GREEN, colour))
    return "\n".join(lines)


def _toolchain(comparison: Comparison) -> Iterator[str]:
    if comparison.toolchain:
        yield "the toolchain changed:"
        yield from (f"  - {row.what}: {row.old} -> {row.new}" for row in comparison.toolchain)
    elif comparison.old:
        yield f"the same toolchain in both runs: {comparison.new.toolchain.name}"


def _group(members: Sequence[Difference], colour: bool, verbose: bool) -> Iterator[str]:
    for difference in members if verbose else members[:_MOST_LISTED]:
        said = one_line(remark(difference))
        yield paint(f"  - {difference.id}" + (f" ({said})" if said else ""), "", colour)
    if not verbose and len(members) > _MOST_LISTED:
        yield f"  and {len(members) - _MOST_LISTED} more; -v lists them"
    first = members[0]
    if first.new and first.change in (Change.NEWLY_FAILING, Change.FAILING_DIFFERENTLY):
        yield from filter(None, [terminal.details(first.new, colour)])
    diffs = ((member.id, diff) for member in members if (diff := member.ir_diff()))
    for shown, (name, diff) in enumerate(diffs):
        if shown == _MOST_DIFFS and not verbose:
            yield "  -v shows the other derivatives that changed"
            break
        text = diff if verbose else head_and_tail(diff, 40, 10)
        evidence = Evidence(f"the derivative's IR in {name}", text, Style.DIFF)
        yield from terminal.evidence_lines(evidence, colour)


def as_json(ruling: Ruling) -> str:
    comparison, blocking = ruling.comparison, {difference.id for difference in ruling.blocking}
    differences = [
        {
            "id": difference.id,
            "change": difference.change,
            "blocks": difference.id in blocking,
            "old_signature": difference.was or None,
            "new_signature": difference.now or None,
            "remark": difference.remark,
            "edited": difference.edited,
        }
        for difference in comparison.differences
    ]
    document = {
        "status": ruling.status,
        "conclusion": ruling.conclusion,
        "differences": differences,
        "still_failing": comparison.still_failing,
        "toolchain": codec.encode(comparison.toolchain),
        "warnings": comparison.warnings,
    }
    return json.dumps(document, indent=2) + "\n"
