"""Holding what the derivatives gave at one point against the reference, and each other."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from itertools import combinations

from harness.checks.gradients.axes import Blend, overlap
from harness.checks.gradients.edges import Kind
from harness.checks.gradients.exact.opinion import Ruling, Verdict
from harness.checks.gradients.probes import Entry, Measurement, Probes, Reading
from harness.checks.gradients.reference import RESOLUTION
from harness.checks.gradients.reference import Reference as Reference
from harness.model.signatures import Derivative

# Near the ends of f32.
_UNDERFLOW, _OVERFLOW = 1e-36, 1e30


class Wrong(Enum):
    JACOBIAN = auto()
    PRIMAL = auto()
    # With every seed at once or with none, and shadows that do not start at zero.
    SUM = auto()
    # The differences cannot tell, but forward and reverse disagree.
    MODES = auto()
    # All is right until Rust's seed for the return value is other than 1.
    DRET = auto()
    # It changes an input that it may only read.
    WRITE = auto()


@dataclass(frozen=True)
class Mismatch:
    # For all but JACOBIAN and MODES, which have two leaves, the one leaf twice.
    entry: Entry
    found: float
    expected: float
    allowed: float
    reading: Reading | None = None
    # The second opinion, where it agrees that this is wrong.
    ruling: Ruling | None = None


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

    @property
    def is_flat(self) -> bool:
        """Whether no output follows an input, other than by being that input, left as it was."""
        slopes = self.jacobians[0].items()
        return all(math.isclose(slope, overlap(*entry), rel_tol=1e-4) for entry, slope in slopes)


@dataclass(frozen=True)
class Fault:
    wrong: Wrong
    witness: Witness
    mismatches: Sequence[Mismatch]
    reference: Reference
    # All at this point, the wrong one among them.
    witnesses: Sequence[Witness]
    # The others among them whose Jacobians are wrong too.
    also_wrong: Sequence[Derivative] = ()


@dataclass(frozen=True)
class Judgement:
    # The first of `faults`, with one of DRET last.
    fault: Fault | None
    # Why the point says nothing about these derivatives.
    inconclusive: Mapping[Derivative, str]
    faults: Mapping[Derivative, Fault] = field(default_factory=dict)


@dataclass
class _Reviewed:
    """One witness's Jacobian."""

    mismatches: list[Mismatch] = field(default_factory=list)
    # Why it is not shown to be right.
    reason: str = ""
    # The entries on which the second opinion ruled.
    rulings: dict[Entry, Ruling] = field(default_factory=dict)


def judge(reference: Reference, witnesses: Sequence[Witness]) -> Judgement:
    reviews = {witness.derivative: _review(reference, witness) for witness in witnesses}
    inconclusive = {d: review.reason for d, review in reviews.items() if review.reason}
    faults: dict[Derivative, Fault] = {}

    def accuse(wrong: Wrong, witness: Witness, mismatches: Sequence[Mismatch]) -> None:
        if mismatches and (own := witness.derivative) not in faults:
            others = [d for d, review in reviews.items() if review.mismatches and d is not own]
            faults[own] = Fault(wrong, witness, mismatches, reference, witnesses, others)

    for witness in witnesses:
        review, measured = reviews[witness.derivative], witness.measurement
        accuse(Wrong.PRIMAL, witness, _primal(reference, witness))
        accuse(Wrong.JACOBIAN, witness, review.mismatches)
        accuse(Wrong.SUM, witness, _sums(reference, witness, review, measured.combined))
        written = [Mismatch((w.leaf, w.leaf), w.after, w.before, 0.0) for w in measured.writes]
        accuse(Wrong.WRITE, witness, written)
    for one, other in combinations(witnesses, 2) if reference.kind is Kind.ORDINARY else ():
        if other.derivative not in faults:
            ruled = {*reviews[one.derivative].rulings, *reviews[other.derivative].rulings}
            listed = [m for m in _against_other_mode(reference, one, other) if m.entry not in ruled]
            accuse(Wrong.MODES, one, listed)
    for witness in witnesses:
        review, scaled = reviews[witness.derivative], witness.measurement.scaled
        accuse(Wrong.DRET, witness, _sums(reference, witness, review, scaled))
    return Judgement(next(iter(faults.values()), None), inconclusive, faults)


def _review(reference: Reference, witness: Witness) -> _Reviewed:
    review, probes = _Reviewed(), witness.probes
    if not probes.entries:
        review.reason = "an active argument is empty"
    has_gap = any(math.isnan(reference.estimates[entry].value) for entry in probes.entries)
    for entry, found, reading in witness.slopes():
        expected, allowed = reference.estimates[entry].value, reference.allowed(entry)
        if (is_resolved := reference.is_resolved(entry)) and abs(found - expected) <= allowed:
            continue
        own_row = (
            witness.jacobians[reading.lane][probes.returned, entry[1]] if probes.returned else 0
        )
        ruling = reference.rule(probes, entry, found, 64 * reference.epsilon * abs(own_row))
        reason = ""
        if ruling.verdict is not Verdict.DECLINED:
            review.rulings[entry] = ruling
        if ruling.verdict is Verdict.WRONG:
            if not is_resolved or reference.could_explain(entry, found):
                expected, allowed = ruling.expected, ruling.allowed
            review.mismatches.append(Mismatch(entry, found, expected, allowed, reading, ruling))
        elif ruling.verdict is Verdict.RIGHT:
            continue
        elif ruling.verdict is Verdict.EXCUSED:
            reason, has_gap = f"{ruling.reason}, in {entry[1].label}", True
        elif not is_resolved:
            reason, has_gap = _why_unresolved(reference, entry), True
        elif reference.could_explain(entry, found) or reference.kind is Kind.EXTREME:
            reason = f"rounding in the function hides its slope by {entry[1].label}"
        elif _may_have_overflowed(reference, found, expected):
            reason = f"a step of a right derivative by {entry[1].label} may overflow"
        else:
            review.mismatches.append(Mismatch(entry, found, expected, allowed, reading))
        review.reason = review.reason or reason
    # Beside an infinite slope, a zero seed times it is NaN in every entry.
    listed = [m for m in review.mismatches if not (has_gap and math.isnan(m.found))]
    if len(listed) < len(review.mismatches):
        review.reason = review.reason or "a slope is infinite, or the domain ends here"
    order = {entry: at for at, entry in enumerate(probes.entries)} if listed else {}
    listed.sort(key=lambda m: (not reference.is_resolved(m.entry), order[m.entry]))
    return replace(review, mismatches=listed)


def _may_have_overflowed(reference: Reference, found: float, expected: float) -> bool:
    if not math.isfinite(found):
        return reference.kind is not Kind.ORDINARY
    # As in 1 / (1 + exp(-x)), whose derivative squares the divisor.
    return not found and abs(expected) < reference.epsilon**2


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
            allowed += 16 * reference.epsilon * reference.size_of_terms(leaf) * leaf.type.is_float
            if not abs(found - expected) <= allowed:
                mismatches.append(Mismatch((leaf, leaf), found, expected, allowed))
        if mismatches:
            return mismatches
    return []


def _sums(
    reference: Reference, witness: Witness, review: _Reviewed, readings: Sequence[Reading]
) -> list[Mismatch]:
    """Against the derivative's own Jacobian, where that is confirmed."""
    mismatches = []
    is_far_out = reference.kind in (Kind.LARGE, Kind.EXTREME) or reference.largest > _OVERFLOW
    for reading in () if review.reason or review.mismatches or is_far_out else readings:
        jacobian = witness.jacobians[reading.lane]
        for leaf, found in reading.results.items():
            expected = reading.starts.get(leaf, 0.0)
            terms = len(leaf.members) if isinstance(leaf, Blend) else 0
            allowed = (64 * reference.epsilon + 2 * terms * math.ulp(1.0)) * abs(expected)
            allowed += _UNDERFLOW
            for seeded, seed in reading.seeds.items():
                entry = witness.probes.entry(seeded, leaf)
                expected += seed * jacobian[entry]
                if ruling := review.rulings.get(entry):
                    slack = 2 * ruling.allowed + reference.relative * abs(jacobian[entry])
                else:
                    slack = reference.allowed(entry) + reference.estimates[entry].doubt
                allowed += abs(seed) * slack
            if abs(found - expected) <= allowed:
                continue
            # Terms far larger than their sum may have cancelled, which only the IR can tell.
            for seeded, seed in reading.seeds.items() if reading.starts else ():
                entry = witness.probes.entry(seeded, leaf)
                ruling = reference.rule(witness.probes, entry, jacobian[entry], 0.0)
                allowed += abs(seed) * ruling.allowed if ruling.verdict is Verdict.RIGHT else 0.0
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
        share = max(RESOLUTION, 2 * reference.relative)
        allowed = share * max(largest, abs(theirs[entry]), 1.0)
        if abs(ours[entry] - theirs[entry]) > allowed:
            yield Mismatch(entry, ours[entry], theirs[entry], allowed)
