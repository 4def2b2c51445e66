"""Judging derivatives at points in the domain, and following a fault down to one entry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

from harness.checks.gradients import compare
from harness.checks.gradients.axes import Axes, Blend
from harness.checks.gradients.compare import Fault, Witness, Wrong
from harness.checks.gradients.edges import Kind
from harness.checks.gradients.measuring import Crash, Meter, Sample
from harness.checks.gradients.probes import Probes
from harness.checks.gradients.values import Leaf, Point, rounded
from harness.model.signatures import Derivative, Mode

_NEIGHBOURS = 32
_RESHAPED = "the derivative changes the length of an argument, or gives another shape"


@dataclass(frozen=True)
class Finding:
    """About one derivative at one point. With neither a problem nor a reason, it is right."""

    derivative: Derivative
    sample: Sample
    problem: Fault | Crash | None = None
    # Why the point says nothing.
    reason: str = ""
    is_flat: bool = True

    @property
    def is_wrong(self) -> bool:
        """Other than in `dret` alone, as rustc is for every function."""
        is_dret = isinstance(self.problem, Fault) and self.problem.wrong is Wrong.DRET
        return bool(self.problem) and not is_dret


@dataclass
class Examiner:
    meter: Meter
    random: Random

    def examine(
        self, samples: Sequence[Sample], derivatives: Sequence[Derivative]
    ) -> Iterator[Finding]:
        """Point by point. A derivative that is found wrong is not heard of again."""
        views = []
        for sample in samples:
            along = Axes.whole(sample.point, derivatives)
            if not (sample.is_drawn and along.is_small):
                along = along.blended(sample.point, sample.answer, self.random)
            views.append((sample, along))
        wrong: set[Derivative] = set()
        for found in self._findings(views, derivatives):
            if found.derivative not in wrong:
                yield (found := self._confirmed(found) if found.is_wrong else found)
                wrong |= {found.derivative} if found.is_wrong else set()

    def _findings(
        self, views: Sequence[tuple[Sample, Axes]], derivatives: Sequence[Derivative]
    ) -> Iterator[Finding]:
        references = self.meter.references(views)
        columns = {}
        for derivative in derivatives if views else ():
            probes = [Probes(derivative, sample.point, along) for sample, along in views]
            columns[derivative] = self.meter.witnesses(probes, references)
        for derivative, column in columns.items():
            if isinstance(crash := column[-1], Crash):
                at = len(column) - 1
                yield Finding(derivative, views[at][0], crash)
        for at, ((sample, _), reference) in enumerate(zip(views, references, strict=True)):
            row = {d: column[at] for d, column in columns.items() if at < len(column)}
            judgement = compare.judge(
                reference, [w for w in row.values() if isinstance(w, Witness)]
            )
            for derivative, witness in row.items():
                reason = judgement.inconclusive.get(derivative, "") if witness else _RESHAPED
                if not isinstance(witness, Crash):
                    fault = judgement.faults.get(derivative)
                    is_flat = bool(reason) or witness is None or witness.is_flat
                    yield Finding(derivative, sample, fault, reason, is_flat)

    def _confirmed(self, found: Finding) -> Finding:
        if deed := self.meter.undefined_behaviour(found.sample):
            return replace(found, problem=None, reason=f"{self.meter.function.name} {deed}")
        found = self._narrowed(found)
        if isinstance(found.problem, Fault) and self._is_at_a_kink(found.problem, found.sample):
            return replace(found, problem=None, reason="there is a kink across several inputs")
        return found

    def _narrowed(self, found: Finding) -> Finding:
        while isinstance(fault := found.problem, Fault) and (along := _closer(fault)):
            others = [witness.derivative for witness in fault.witnesses]
            again = self._findings([(found.sample, along)], others)
            closer = next(each for each in again if each.derivative is found.derivative)
            if closer.is_wrong:
                found = closer
            elif fault.wrong is Wrong.SUM or fault.mismatches[0].ruling:
                break
            else:
                reason = "a random direction is off, but no entry in it is"
                return replace(found, problem=None, reason=reason)
        return found

    def _is_at_a_kink(self, fault: Fault, sample: Sample) -> bool:
        """Differences by one input cannot tell: the median of three equal numbers is flat in each.

        Just off a kink, the slope is another.
        """
        first, point = fault.mismatches[0], sample.point
        if sample.kind is not Kind.TIED or fault.wrong is not Wrong.JACOBIAN or first.ruling:
            return False
        near = [self._beside(point, turn) for turn in range(_NEIGHBOURS)]
        views = []
        for other in self.meter.samples(near, [Kind.ORDINARY] * len(near), is_drawn=False):
            if not isinstance(other, Sample) or len(other.answer) != len(sample.answer):
                return True
            output, moved = (other.point.leaves[x.owner][x.index] for x in first.entry)
            views.append((other, Axes([output], [moved])))
        slopes = (e.value for r in self.meter.references(views) for e in r.estimates.values())
        gap = abs(first.found - first.expected) / 4
        return not all(abs(slope - first.expected) <= gap for slope in slopes)

    def _beside(self, point: Point, turn: int) -> Point:
        signs = ((1,), (-1,), (1, -1))[min(turn // 4, 2)]
        reach = point.function.epsilon ** (1 / 3)
        values = [list(own) for own in point.values]
        for at, own in enumerate(values):
            for leaf in point.floats[at]:
                shift = self.random.choice(signs) * self.random.uniform(0.3, 1) * reach
                own[leaf.index] += shift * (abs(own[leaf.index]) or 1.0)
                own[leaf.index] = rounded(own[leaf.index], leaf.type)
        return Point(point.function, tuple(map(tuple, values)))


def _closer(fault: Fault) -> Axes | None:
    """Axes that split the first wrong entry, if that is a blend."""
    probes, (output, moved) = fault.witness.probes, fault.mismatches[0].entry

    def split(axis: Leaf) -> list[Leaf]:
        return axis.parts() if isinstance(axis, Blend) else [axis]

    if not isinstance(output, Blend) and not isinstance(moved, Blend):
        return None
    if fault.wrong is Wrong.SUM:
        is_forward = probes.derivative.mode is Mode.FORWARD
        outputs, inputs = probes.outputs, probes.inputs
        return Axes(split(output), inputs) if is_forward else Axes(outputs, split(moved))
    # Its seed is 1 in every call in reverse mode, so its row is always needed.
    returned = {w.probes.returned for w in fault.witnesses} - {None, output}
    rows = [*filter(None, returned), *split(output)]
    return Axes(rows, probes.inputs if isinstance(output, Blend) else split(moved))
