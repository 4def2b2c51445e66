"""Holding what the derivatives gave at one point against the differences, and each other."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from harness.checks.gradients.differences import Estimate
from harness.checks.gradients.points import RETURN, Leaf, Point
from harness.checks.gradients.probes import Entry, Measurement, Probes, Reading
from harness.model.signatures import EPSILONS, Derivative

# An estimate's error is a typical size, not a bound.
_MARGIN = 8
# For the derivative's own rounding, unless a directive gives a tolerance.
_RELATIVE = {EPSILONS["f32"]: 2e-5, EPSILONS["f64"]: 1e-10}
# An entry says something only if it is known to this share of the Jacobian's largest.
_RESOLUTION = 0.01


class Wrong(Enum):
    JACOBIAN = auto()
    PRIMAL = auto()
    # With every seed at once, and shadows that do not start at zero.
    SUM = auto()
    # The differences cannot tell, but forward and reverse disagree.
    MODES = auto()
    # All is right until Rust's seed for the return value is other than 1.
    DRET = auto()


@dataclass(frozen=True)
class Mismatch:
    # For PRIMAL, SUM and DRET, which have one leaf, that leaf twice.
    entry: Entry
    found: float
    expected: float
    allowed: float
    reading: Reading | None = None


@dataclass(frozen=True)
class Reference:
    """What the function itself says at a point."""

    point: Point
    values: Mapping[Leaf, float]
    estimates: Mapping[Entry, Estimate]
    tolerance: float | None = None

    @cached_property
    def epsilon(self) -> float:
        return self.point.function.epsilon

    @property
    def relative(self) -> float:
        return _RELATIVE[self.epsilon] if self.tolerance is None else self.tolerance

    @cached_property
    def _largest_in_row(self) -> dict[Leaf, float]:
        """Of the entries that stand out from their error."""
        largest = dict.fromkeys(self.values, 0.0)
        for (output, _), estimate in self.estimates.items():
            if abs(estimate.value) > _MARGIN * estimate.error:
                largest[output] = max(largest[output], abs(estimate.value))
        return largest

    @cached_property
    def largest(self) -> float:
        return max(self._largest_in_row.values(), default=0.0)

    @cached_property
    def _largest_returned(self) -> float:
        returned = self.point.leaves[RETURN]
        return self._largest_in_row[returned[0]] if len(returned) == 1 else 0.0

    def allowed(self, entry: Entry) -> float:
        estimate = self.estimates[entry]
        # What should be zero may be left over from its row's terms, or from the returned one's.
        residue = 64 * self.epsilon * max(self._largest_in_row[entry[0]], self._largest_returned)
        return _MARGIN * estimate.error + self.relative * abs(estimate.value) + residue

    def is_resolved(self, entry: Entry) -> bool:
        coarsest = _RESOLUTION * self.largest or self.epsilon ** (1 / 3)
        return bool(_MARGIN * self.estimates[entry].error <= coarsest)

    def could_explain(self, entry: Entry, found: float) -> bool:
        """Whether a value that is not allowed may be right all the same."""
        estimate = self.estimates[entry]
        return abs(found - estimate.value) <= self.allowed(entry) + estimate.doubt or any(
            abs(found - rival) <= _MARGIN * error for rival, error in estimate.rivals
        )


@dataclass(frozen=True)
class Witness:
    """One derivative at one point."""

    probes: Probes
    measurement: Measurement

    @property
    def derivative(self) -> Derivative:
        return self.probes.derivative

    def slopes(self) -> Iterator[tuple[Entry, float, Reading]]:
        for reading in self.measurement.single:
            ((seeded, seed),) = reading.seeds.items()
            for leaf, result in reading.results.items():
                yield self.probes.entry(seeded, leaf), result / seed + 0.0, reading

    @cached_property
    def jacobians(self) -> list[dict[Entry, float]]:
        """By lane."""
        lanes: list[dict[Entry, float]] = [{} for _ in range(self.derivative.width)]
        for entry, slope, reading in self.slopes():
            lanes[reading.lane][entry] = slope
        return lanes


@dataclass(frozen=True)
class Fault:
    wrong: Wrong
    witness: Witness
    mismatches: Sequence[Mismatch]
    reference: Reference
    # All at this point, the wrong one among them.
    witnesses: Sequence[Witness]


@dataclass(frozen=True)
class Judgement:
    fault: Fault | None
    # Why the point says nothing about these derivatives.
    inconclusive: Mapping[Derivative, str]


def judge(reference: Reference, witnesses: Sequence[Witness]) -> Judgement:
    inconclusive = {}
    for witness in witnesses:
        mismatches, reason = _against_differences(reference, witness)
        found = {
            Wrong.PRIMAL: _primal(reference, witness),
            Wrong.JACOBIAN: mismatches,
            Wrong.SUM: []
            if reason or mismatches
            else _sums(reference, witness, witness.measurement.combined),
        }
        for wrong, listed in found.items():
            if listed:
                return Judgement(Fault(wrong, witness, listed, reference, witnesses), {})
        if reason:
            inconclusive[witness.derivative] = reason
    for at, witness in enumerate(witnesses):
        for other in witnesses[at + 1 :]:
            if listed := list(_against_other_mode(reference, witness, other)):
                return Judgement(Fault(Wrong.MODES, witness, listed, reference, witnesses), {})
    for witness in witnesses:
        scaled = () if witness.derivative in inconclusive else witness.measurement.scaled
        if listed := _sums(reference, witness, scaled):
            return Judgement(Fault(Wrong.DRET, witness, listed, reference, witnesses), inconclusive)
    return Judgement(None, inconclusive)


def _against_differences(reference: Reference, witness: Witness) -> tuple[list[Mismatch], str]:
    unresolved = [entry for entry in witness.probes.entries if not reference.is_resolved(entry)]
    reason = _why_unresolved(reference, unresolved[0]) if unresolved else ""
    skipped = set(unresolved)
    mismatches = []
    for entry, found, reading in witness.slopes():
        expected, allowed = reference.estimates[entry].value, reference.allowed(entry)
        # Beside an infinite slope, a zero seed times it is NaN in every entry.
        if entry in skipped or abs(found - expected) <= allowed or (skipped and math.isnan(found)):
            continue
        if reference.could_explain(entry, found):
            reason = reason or f"rounding in the function hides its slope by {entry[1].label}"
        else:
            mismatches.append(Mismatch(entry, found, expected, allowed, reading))
    order = {entry: at for at, entry in enumerate(witness.probes.entries)}
    return sorted(mismatches, key=lambda mismatch: order[mismatch.entry]), reason


def _why_unresolved(reference: Reference, entry: Entry) -> str:
    estimate, name = reference.estimates[entry], entry[1].label
    if math.isnan(estimate.value):
        return f"{name} is at the edge of the domain, or the step is too short for it"
    if estimate.at_kink:
        return f"there is a kink or a jump in {name}"
    return f"the differences by {name} are too noisy"


def _primal(reference: Reference, witness: Witness) -> list[Mismatch]:
    for primals in witness.measurement.primals:
        mismatches = []
        for leaf, found in primals.items():
            if found == (expected := reference.values[leaf]):
                continue
            allowed = reference.relative * abs(expected) if leaf.type.is_float else 0.0
            # Fast-math may round the two copies of the function differently.
            allowed += 16 * reference.epsilon * _size_of_terms(reference, leaf)
            if not abs(found - expected) <= allowed:
                mismatches.append(Mismatch((leaf, leaf), found, expected, allowed))
        if mismatches:
            return mismatches
    return []


def _size_of_terms(reference: Reference, output: Leaf) -> float:
    return sum(
        abs(estimate.value * reference.point.values[moved.owner][moved.index])
        for (leaf, moved), estimate in reference.estimates.items()
        if leaf == output and math.isfinite(estimate.value)
    )


def _sums(reference: Reference, witness: Witness, readings: Sequence[Reading]) -> list[Mismatch]:
    """Against the derivative's own Jacobian, which the differences have confirmed."""
    mismatches = []
    for reading in readings:
        jacobian = witness.jacobians[reading.lane]
        for leaf, found in reading.results.items():
            expected = reading.starts.get(leaf, 0.0)
            allowed = 64 * reference.epsilon * abs(expected)
            for seeded, seed in reading.seeds.items():
                entry = witness.probes.entry(seeded, leaf)
                expected += seed * jacobian[entry]
                allowed += abs(seed) * (reference.allowed(entry) + reference.estimates[entry].doubt)
            if not abs(found - expected) <= allowed:
                mismatches.append(Mismatch((leaf, leaf), found, expected, allowed, reading))
    return mismatches


def _against_other_mode(reference: Reference, one: Witness, other: Witness) -> Iterator[Mismatch]:
    """This sees what the differences cannot, as where a large constant swamps them."""
    if one.derivative.mode is other.derivative.mode:
        return
    ours, theirs = one.jacobians[0], other.jacobians[0]
    shared = [entry for entry in ours if entry in theirs]
    largest = max((abs(ours[e]) for e in shared if math.isfinite(ours[e])), default=0.0)
    for entry in shared:
        estimate = reference.estimates[entry]
        # Each mode may pick its own side of a kink.
        if reference.is_resolved(entry) or estimate.at_kink or math.isnan(estimate.value):
            continue
        share = max(_RESOLUTION, 2 * reference.relative)
        allowed = share * max(largest, abs(theirs[entry]), 1.0)
        if abs(ours[entry] - theirs[entry]) > allowed:
            yield Mismatch(entry, ours[entry], theirs[entry], allowed)
