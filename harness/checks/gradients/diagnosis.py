"""From a wrong number to a Failure: the table of witnesses, the likely cause and a replay."""

import math
from collections.abc import Iterator, Sequence

from harness.checks.gradients.compare import Fault, Mismatch, Witness, Wrong
from harness.checks.gradients.exact.opinion import Blame
from harness.checks.gradients.probes import Entry
from harness.checks.gradients.values import RETURN, Point
from harness.model.requests import Request
from harness.model.results import Evidence, Failure, Kind, Style
from harness.model.signatures import Activity, Derivative

_MOST_ROWS = 16
_MOST_REPLAYED = 2000
_AT_FAULT = {
    Blame.COMPILER: "The compiler is at fault",
    Blame.SOURCE: "The source is at fault",
    Blame.TEST: "The activities are at fault",
}


def failure(fault: Fault, request: Request, comment: str) -> Failure:
    """`comment` starts a directive in the test's language."""
    derivative, first = fault.witness.derivative, fault.mismatches[0]
    point = fault.reference.point
    found, expected = (_number(fault, number) for number in (first.found, first.expected))
    name, leaf = _lane_name(derivative, first), first.entry[0].label
    what = _label(first.entry)
    match fault.wrong:
        case Wrong.JACOBIAN:
            is_measured = first.expected == fault.reference.estimates[first.entry].value
            judge = "differences give" if is_measured else "the function's IR gives"
            summary = f"{name} gives {what} = {found}, but {judge} {expected}"
        case Wrong.MODES:
            summary = f"{name} gives {what} = {found}, but the other mode gives {expected}"
        case Wrong.PRIMAL:
            what = f"the primal value of {leaf}"
            summary = f"{name} gives {found} as {what}, but {point.function.name} gives {expected}"
        case Wrong.SUM:
            what = f"the shadow of {leaf}"
            summary = f"{name} leaves {found} in {what}, where its own Jacobian gives {expected}"
        case Wrong.WRITE:
            in_shadow = fault.witness.measurement.writes[0].in_shadow
            place = f"the shadow of {leaf}" if in_shadow else leaf
            what = f"a write to {place}"
            summary = f"{name} may only read {place}, but changes it from {expected} to {found}"
        case Wrong.DRET:
            what = "with a `dret` other than 1"
            summary = f"{name} is right for dret=1, but for another gives {found}, not {expected}"
    signature = f"{Kind.WRONG_GRADIENT}: {derivative.name}, {what}"
    if fault.wrong is Wrong.DRET and ignores_dret(fault):
        signature = f"{Kind.WRONG_GRADIENT}: the seed of the return value, `dret`, is ignored"
        summary = f"{name} is right for dret=1, but ignores any other seed for its return value"
    table = _witnesses(fault) if fault.wrong in (Wrong.JACOBIAN, Wrong.MODES) else _values(fault)
    title = f"{point.function.name}({point.briefly(400)})"
    evidence = [Evidence(title, "\n".join(map("\t".join, table)), Style.TABLE)]
    if causes := list(_causes(fault)):
        evidence.append(Evidence("the likely cause", "\n".join(causes)))
    replayed = point.function.name if len(fault.witnesses) > 1 else derivative.name
    evidence.append(replay(replayed, point, request, comment))
    return Failure(Kind.WRONG_GRADIENT, signature, summary, (), tuple(evidence), derivative.line)


def blame(fault: Fault) -> Blame | None:
    ruling = fault.mismatches[0].ruling
    return ruling.blame if ruling else None


def replay(name: str, point: Point, request: Request, comment: str) -> Evidence:
    tail = "".join(f" {word}" for word in request.judging)
    if len(point.call) > _MOST_REPLAYED:
        size = f"It holds {len(point.call):,} numbers, too many for a directive."
        return Evidence("the point", f"{size} Each run of the test draws it again.")
    line = f"{comment} gradcheck: {name.rstrip(chr(39))}({point}){tail}"
    return Evidence("a directive that replays it", line)


def _label(entry: Entry) -> str:
    return f"d({entry[0].label})/d({entry[1].label})"


def _lane_name(derivative: Derivative, mismatch: Mismatch) -> str:
    if derivative.width == 1 or mismatch.reading is None:
        return derivative.name
    return f"lane {mismatch.reading.lane} of {derivative.name}"


def _number(fault: Fault, number: float) -> str:
    return f"{number:.{7 if fault.reference.epsilon > 1e-10 else 12}g}"


def _witnesses(fault: Fault) -> list[list[str]]:
    reference, culprit = fault.reference, fault.witness
    wrong = {mismatch.entry: mismatch for mismatch in reversed(fault.mismatches)}
    entries = culprit.probes.entries
    if len(entries) > _MOST_ROWS:
        entries = [entry for entry in entries if entry in wrong]
    columns = [(culprit, lane) for lane in range(culprit.derivative.width)]
    columns += [(witness, 0) for witness in fault.witnesses if witness is not culprit]
    heads = [
        f"{w.derivative.name} ({f'lane {lane}' if w.derivative.width > 1 else w.derivative.mode})"
        for w, lane in columns
    ]
    rows = [["entry", "differences", *heads, "error", "allowed", ""]]
    for entry in entries[:_MOST_ROWS]:
        expected = reference.estimates[entry].value
        slopes = [witness.jacobians[lane].get(entry) for witness, lane in columns]
        cells = ["-" if slope is None else _number(fault, slope) for slope in slopes]
        right = Mismatch(entry, culprit.jacobians[0][entry], expected, reference.allowed(entry))
        verdict = (
            "wrong" if entry in wrong else "" if reference.is_resolved(entry) else "inconclusive"
        )
        shown = _number(fault, expected)
        rows.append([_label(entry), shown, *cells, *_margins(wrong.get(entry, right)), verdict])
    return rows + _left_out(len(entries))


def _values(fault: Fault) -> list[list[str]]:
    derivative = fault.witness.derivative
    is_sum = fault.wrong in (Wrong.SUM, Wrong.DRET)
    heads = ["shadow", "before", "expected"] if is_sum else ["value", "expected"]
    rows = [[*heads, derivative.name, "error", "allowed"]]
    for mismatch in fault.mismatches[:_MOST_ROWS]:
        leaf, numbers = mismatch.entry[0], [mismatch.expected, mismatch.found]
        label = leaf.label
        if reading := mismatch.reading:
            numbers.insert(0, {**reading.seeds, **reading.starts}.get(leaf, 0.0))
            label += f", lane {reading.lane}" if derivative.width > 1 else ""
        rows.append([label, *(_number(fault, number) for number in numbers), *_margins(mismatch)])
    return rows + _left_out(len(fault.mismatches))


def _margins(mismatch: Mismatch) -> list[str]:
    return [f"{abs(mismatch.found - mismatch.expected):.2g}", f"{mismatch.allowed:.2g}"]


def _left_out(rows: int) -> list[list[str]]:
    return [[f"and {rows - _MOST_ROWS} more"]] if rows > _MOST_ROWS else []


def _causes(fault: Fault) -> Iterator[str]:
    mismatches, derivative = fault.mismatches, fault.witness.derivative
    if fault.wrong is Wrong.PRIMAL:
        if derivative.result is Activity.CONST and mismatches[0].entry[0].owner == RETURN:
            yield "With a Const result, rustc promises the value but does not ask Enzyme for it."
    elif fault.wrong is Wrong.WRITE:
        yield (
            "The derivative takes this memory for a shadow. That happens where a pointer may lead "
            "to active or to Const data: give the argument a shadow."
        )
    elif fault.wrong is Wrong.SUM:
        if all(_is_overwritten(mismatch) for mismatch in mismatches):
            yield "The gradient is stored in the shadow, not added to it."
        elif not any(mismatch.reading and mismatch.reading.seeds for mismatch in mismatches):
            yield "With every seed at zero, the derivative should add nothing."
        else:
            yield "Each seed is right alone, but not all together: a sum of terms is overwritten."
    elif fault.wrong is Wrong.DRET and ignores_dret(fault):
        yield "rustc does not pass `dret` on to Enzyme, which then uses 1. All else is right."
    elif fault.wrong is Wrong.JACOBIAN:
        if (ruling := mismatches[0].ruling) and ruling.blame:
            yield f"{_AT_FAULT[ruling.blame]}: {ruling.reason}."
        yield from _pattern(fault)
        lanes = sorted({m.reading.lane for m in mismatches if m.reading})
        if len(lanes) < derivative.width:
            yield f"Only {len(lanes)} of {derivative.width} lanes went wrong: suspect batching."
        yield from _odd_one_out(fault)


def ignores_dret(fault: Fault) -> bool:
    """Whether it gives for any seed what it gives for 1."""
    scaled, jacobians = fault.witness.measurement.scaled, fault.witness.jacobians
    slack = {m.entry[0]: m.allowed for m in reversed(fault.mismatches)}
    return all(
        abs(reading.results[leaf] - jacobians[reading.lane][returned, leaf]) <= allowed
        for reading in scaled
        for returned in reading.seeds
        for leaf, allowed in slack.items()
    )


def _is_overwritten(mismatch: Mismatch) -> bool:
    start = mismatch.reading.starts.get(mismatch.entry[0], 0.0) if mismatch.reading else 0.0
    return abs(mismatch.found + start - mismatch.expected) <= mismatch.allowed


def _all_scaled(mismatches: Sequence[Mismatch], factor: float) -> bool:
    return all(abs(m.found - factor * m.expected) <= abs(factor) * m.allowed for m in mismatches)


def _pattern(fault: Fault) -> Iterator[str]:
    mismatches, witness = fault.mismatches, fault.witness
    buffers = [
        f"`{parameter.name}`"
        for at, parameter in enumerate(fault.reference.point.function.parameters)
        if parameter.mutable and witness.derivative.activities[at] is Activity.CONST
    ]
    first = mismatches[0]
    factor = round(first.found / first.expected, 3) if first.expected else math.nan
    if not all(math.isfinite(mismatch.found) for mismatch in mismatches):
        yield "The function is smooth here, so a step of the derivative overflows or meets a NaN."
    elif _all_scaled(mismatches, -1.0):
        yield "The sign is flipped."
    elif all(_ignores_seed(mismatch) for mismatch in mismatches):
        yield "The seed is ignored: the result is that for a seed of 1."
    elif buffers and blame(fault) is not Blame.SOURCE:
        yield (
            f"Active data may pass through the Const argument {' or '.join(buffers)}, which drops "
            "its derivative. Give it a shadow."
        )
    elif not any(slope for _, slope, _ in witness.slopes()):
        yield "All is zero: nothing was differentiated, or the data passed through inactive memory."
    elif not any(mismatch.found for mismatch in mismatches):
        yield "The wrong entries are zero: a term is dropped, or a value is taken for a constant."
    elif factor and _all_scaled(mismatches, factor):
        yield f"The wrong entries are {factor:g} times what they should be."


def _ignores_seed(mismatch: Mismatch) -> bool:
    (seed,) = mismatch.reading.seeds.values() if mismatch.reading else (1.0,)
    return abs(mismatch.found * seed - mismatch.expected) <= mismatch.allowed


def _odd_one_out(fault: Fault) -> Iterator[str]:
    first, culprit = fault.mismatches[0], fault.witness

    def near(value: float) -> list[Witness]:
        others = (witness for witness in fault.witnesses if witness is not culprit)
        return [
            witness
            for witness in others
            if abs(witness.jacobians[0].get(first.entry, math.nan) - value) <= first.allowed
        ]

    def is_right(witness: Witness) -> bool:
        slopes = witness.jacobians[0].values()
        return witness.derivative not in fault.also_wrong and all(map(math.isfinite, slopes))

    other_mode = [d for d in fault.also_wrong if d.mode is not culprit.derivative.mode]
    if right := list(filter(is_right, near(first.expected))):
        names = " and ".join(witness.derivative.name for witness in right)
        yield f"{culprit.derivative.name} is the odd one out: the differences agree with {names}."
    elif blame(fault) is not Blame.SOURCE and any(
        witness.derivative.mode is not culprit.derivative.mode for witness in near(first.found)
    ):
        yield (
            "Forward and reverse mode agree, and the differences are the odd one out: suspect the "
            "activities, or a rule that both modes share."
        )
    elif other_mode:
        yield f"Both modes are wrong here: so is {other_mode[0].name}."
