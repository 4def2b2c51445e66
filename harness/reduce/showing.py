"""From what the gradient check saw, to single calls that a plain program can make."""

import math
from collections.abc import Iterator
from itertools import islice

from harness.checks.gradients.axes import Blend
from harness.checks.gradients.compare import Fault, Mismatch, Wrong
from harness.checks.gradients.points import Sampler
from harness.checks.gradients.probes import Lanes, Probes
from harness.checks.gradients.values import RETURN, Leaf, Point
from harness.model.drafts import Argument, Claim, Showing
from harness.model.requests import Request
from harness.model.signatures import Derivative, Function, Mode
from harness.reduce.numbers import Sighting


def of_sighting(seen: Sighting) -> Iterator[Showing]:
    """With a seed of 1, and then with the check's own seeds, which some bugs need."""
    fault, mismatch = seen.problem, seen.mismatch
    if not (isinstance(fault, Fault) and mismatch):
        probes = Probes(seen.derivative, seen.point)
        yield from (_showing(probes, lanes) for lanes in (_unit(probes), _combined(probes)))
        return
    if any(isinstance(leaf, Blend) for leaf in mismatch.entry):
        return
    probes, (output, moved) = fault.witness.probes, mismatch.entry
    is_forward, reading = seen.derivative.mode is Mode.FORWARD, mismatch.reading
    if fault.wrong in (Wrong.JACOBIAN, Wrong.MODES):
        seeded, result = (moved, output) if is_forward else (output, moved)
        lane = reading.lane if reading else 0
        for lanes in (_unit(probes, seeded), *_call_of(fault, mismatch)):
            slopes = {leaf: fault.reference.estimates[leaf, moved].value for leaf in probes.outputs}
            slopes[seeded] = mismatch.expected
            right = sum(seed * slopes[leaf] for leaf, seed in lanes[lane][0].items())
            yield _showing(probes, lanes, _claim(result, lane, right, mismatch))
    elif reading:
        claim = _claim(output, reading.lane, mismatch.expected, mismatch)
        yield from (_showing(probes, lanes, claim) for lanes in _call_of(fault, mismatch))
    else:
        in_shadow = fault.wrong is Wrong.WRITE and fault.witness.measurement.writes[0].in_shadow
        for lanes in (_unit(probes), _combined(probes)):
            right = lanes[0][0].get(output, 0.0) if in_shadow else mismatch.expected
            yield _showing(probes, lanes, _claim(output, 0 if in_shadow else None, right, mismatch))


def of_any_call(function: Function, derivative: Derivative) -> Showing | None:
    """For a derivative that does not compile."""
    point = Sampler(function, Request()).draw()
    plain = {leaf.label: 1.0 for leaves in point.floats.values() for leaf in leaves}
    if point.is_sketch:  # only a driver could say what its constructors make
        return None
    probes = Probes(derivative, Sampler(function, Request()).like(point, plain) or point)
    return _showing(probes, _unit(probes))


def _unit(probes: Probes, seeded: Leaf | None = None) -> Lanes:
    is_forward = probes.derivative.mode is Mode.FORWARD
    leaves = [seeded] if seeded else (probes.inputs if is_forward else probes.outputs)[:1]
    seeds = dict.fromkeys(filter(None, (*leaves, probes.returned)), 1.0)
    return [(seeds, {})] * probes.derivative.width


def _combined(probes: Probes) -> Lanes:
    return max(probes.plan(1.0), key=lambda lanes: len(lanes[0][0]) + len(lanes[0][1]))


def _call_of(fault: Fault, mismatch: Mismatch) -> Iterator[Lanes]:
    measured, probes = fault.witness.measurement, fault.witness.probes
    readings = [*measured.single, *measured.combined, *measured.scaled]
    own = {probes.returned: 1.0} if probes.returned else {}
    for at, reading in enumerate(readings):
        if reading is mismatch.reading:
            call = readings[at - reading.lane :][: probes.derivative.width]
            yield [({**own, **each.seeds}, each.starts) for each in call]


def _claim(leaf: Leaf, lane: int | None, right: float, mismatch: Mismatch) -> Claim:
    roomy = max(10 * mismatch.allowed, 1e-6 * abs(right), 1e-6)
    gap = abs(mismatch.found - mismatch.expected)
    tolerance = min(roomy, gap / 4) if math.isfinite(gap) and gap else roomy
    return Claim(None if leaf.owner == RETURN else leaf.owner, leaf.index, lane, right, tolerance)


def _showing(probes: Probes, lanes: Lanes, claim: Claim | None = None) -> Showing:
    point, derivative, numbers = probes.point, probes.derivative, iter(probes.call(lanes))
    arguments = []
    for at, activity in enumerate(derivative.activities):
        list(islice(numbers, len(point.argument(at))))
        own = lanes if activity.has_shadow else ()
        shadows = [list(islice(numbers, len(point.values[at]))) for _ in own]
        arguments.append(Argument(point.length(at), point.values[at], shadows))
    return Showing(point.function, derivative, arguments, [*numbers] or _returned(point), claim)


def _returned(point: Point) -> list[float]:
    return [*point.returned] or [0.0] * len(point.leaves[RETURN])
