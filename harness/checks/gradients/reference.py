"""What a function's own values, and its IR, say of its Jacobian at one point."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from harness.checks.gradients.axes import Blend, terms
from harness.checks.gradients.differences import Estimate
from harness.checks.gradients.edges import Kind
from harness.checks.gradients.exact.opinion import Claim, Opinion, Ruling, Verdict
from harness.checks.gradients.probes import Entry, Probes
from harness.checks.gradients.values import RETURN, Leaf, Point
from harness.model.signatures import EPSILONS

# An estimate's error is a typical size, not a bound.
_MARGIN = 8
# For the derivative's own rounding, unless a directive gives a tolerance.
_RELATIVE = {EPSILONS["f32"]: 2e-5, EPSILONS["f64"]: 1e-10}
# An entry says something only if it is known to this share of the Jacobian's largest.
RESOLUTION = 0.01
_LARGE = 600


@dataclass(frozen=True)
class Reference:
    """What the function itself says at a point."""

    point: Point
    values: Mapping[Leaf, float]
    estimates: Mapping[Entry, Estimate]
    tolerance: float | None = None
    # That of the function's IR.
    opinion: Opinion | None = None
    kind: Kind = Kind.ORDINARY

    @cached_property
    def epsilon(self) -> float:
        return self.point.function.epsilon

    @property
    def relative(self) -> float:
        return _RELATIVE[self.epsilon] if self.tolerance is None else self.tolerance

    @cached_property
    def _largest_in_row(self) -> dict[Leaf, float]:
        """Of the entries that stand out from their error."""
        largest: dict[Leaf, float] = defaultdict(float)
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
        coarsest = RESOLUTION * self.largest or self.epsilon ** (1 / 3)
        return bool(_MARGIN * self.estimates[entry].error <= coarsest)

    def could_explain(self, entry: Entry, found: float) -> bool:
        """Whether a value that is not allowed may be right all the same."""
        estimate = self.estimates[entry]
        return abs(found - estimate.value) <= self.allowed(entry) + estimate.doubt or any(
            abs(found - rival) <= _MARGIN * error for rival, error in estimate.rivals
        )

    def size_of_terms(self, output: Leaf) -> float:
        """Roughly, of what is added up to give `output`."""
        return self._sizes_of_terms[output] + self._sizes_of_terms[output.owner]

    @cached_property
    def _sizes_of_terms(self) -> dict[Leaf | int, float]:
        """By output, or for blended ones by owner."""
        sizes: dict[Leaf | int, float] = defaultdict(float)
        for (output, moved), estimate in self.estimates.items():
            is_blend = isinstance(moved, Blend)
            x = len(self.point.call) if is_blend else self.point.values[moved.owner][moved.index]
            if math.isfinite(estimate.value):
                key = output.owner if isinstance(output, Blend) else output
                sizes[key] += abs(estimate.value * x)
        return sizes

    def rule(self, probes: Probes, entry: Entry, found: float, residue: float) -> Ruling:
        """The second opinion on a slope that the differences do not confirm."""
        point, (output, moved) = self.point, entry
        is_refuted = self.is_resolved(entry) and not self.could_explain(entry, found)
        is_blend = isinstance(output, Blend) or isinstance(moved, Blend)
        # At a large point it is dear, so it waits until the fault is narrowed to one entry.
        if self.opinion is None or (is_refuted and is_blend and len(point.call) > _LARGE):
            return Ruling(Verdict.DECLINED)
        row, column = point.output_starts[output.owner], point.starts[moved.owner]
        return self.opinion.rule(
            Claim(
                direction={column + leaf.index: weight for leaf, weight in terms(moved)},
                weights={row + (leaf.shown or 0): weight for leaf, weight in terms(output)},
                found=found,
                measured=self.estimates[entry].value if is_refuted else None,
                residue=residue,
                is_extreme=self.kind in (Kind.LARGE, Kind.EXTREME),
                active=probes.active,
                scratch=probes.scratch,
                tolerance=self.tolerance,
            )
        )
